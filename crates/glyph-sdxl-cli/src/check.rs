use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use crate::designs::DesignFlags;
use crate::model::ModelFlags;
use crate::terminal;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    designs: DesignFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Check {
    /// Goes through every design, whatever is wrong with the ones before it.
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let (checker, options) = (self.model.builder().checker()?, self.designs.options());
        let (mut reports, mut status) = (Vec::new(), ExitCode::SUCCESS);
        for source in self.designs.sources() {
            let name = source.map(|path| path.display().to_string());
            match self.designs.check(source, &checker, &options) {
                Ok(checked) if json => reports.push(json!({"design": name, "ok": true, "warnings": checked.warnings})),
                Ok(checked) => {
                    let verdict = if checked.warnings.is_empty() { "ok" } else { "can be drawn, with warnings" };
                    terminal::result(name.map_or(verdict.into(), |name| format!("{name}: {verdict}")))?;
                }
                Err(error) => {
                    terminal::error(&error);
                    reports.push(json!({"design": name, "ok": false, "error": error.root_cause().to_string()}));
                    status = ExitCode::FAILURE;
                }
            }
        }
        if json {
            terminal::result(json!(reports))?;
        }
        Ok(status)
    }
}
