//! The flags that have posters read back, and what is said of the result.

use std::path::Path;

use clap::Args;
use glyph_sdxl::{Reader, Reading, Verdict, Verifier};

use crate::terminal;

/// The exit status when a box could not be confirmed.
pub const UNCONFIRMED: u8 = 3;

#[derive(Args)]
#[command(next_help_heading = "Spelling")]
pub struct VerifyFlags {
    /// Read the text back with Tesseract, and redraw the boxes that are wrong
    #[arg(long)]
    verify: bool,
    /// How often a box may be drawn, from 1 to 20
    #[arg(long, value_name = "N", default_value_t = Verifier::ATTEMPTS, requires = "verify")]
    attempts: usize,
}

impl VerifyFlags {
    pub fn verifier(&self) -> anyhow::Result<Option<Verifier>> {
        Ok(self.verify.then(|| Verifier::new(Reader::tesseract()?, self.attempts)).transpose()?)
    }
}

pub fn report(path: &Path, readings: &[Reading]) {
    for (Reading { wanted, read, attempts, verdict, .. }, number) in readings.iter().zip(1..) {
        let verdict = match verdict {
            Verdict::Correct => "correct",
            Verdict::Wrong => "wrong",
            Verdict::Unverifiable => "unverifiable (the judge misreads it typeset too)",
        };
        let plural = if *attempts == 1 { "" } else { "s" };
        terminal::note(format_args!(
            "{}: box {number}: {verdict} after {attempts} attempt{plural}; wanted “{wanted}”, read “{read}”",
            path.display()
        ));
    }
}
