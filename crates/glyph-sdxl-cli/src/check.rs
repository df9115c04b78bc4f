use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use crate::designs::{DesignFlags, about, warn};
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
        let checker = self.model.builder().checker()?;
        let (mut reports, mut status) = (Vec::new(), ExitCode::SUCCESS);
        for path in self.designs.paths() {
            let name = path.map(|path| path.display().to_string());
            let warnings = self.designs.read(path, &checker, self.model.is_given()).and_then(|source| {
                let more = about(path, checker.check(&source.design, &source.options))?;
                Ok(warn(path, &[source.warnings, more].concat()))
            });
            match warnings {
                Ok(warnings) if json => reports.push(json!({"design": name, "ok": true, "warnings": warnings})),
                Ok(warnings) => {
                    let verdict = if warnings.is_empty() { "ok" } else { "can be drawn, with warnings" };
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
