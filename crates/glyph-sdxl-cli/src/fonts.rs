use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use crate::model::ModelFlags;
use crate::terminal;

#[derive(Args)]
pub struct Fonts {
    #[command(flatten)]
    model: ModelFlags,
}

impl Fonts {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let checker = self.model.builder().checker()?;
        terminal::result(if json { json!(checker.fonts()).to_string() } else { checker.fonts().join("\n") })?;
        Ok(ExitCode::SUCCESS)
    }
}
