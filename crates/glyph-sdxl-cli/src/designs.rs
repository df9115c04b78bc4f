//! The flags that give designs, and the check that comes before anything else.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use glyph_sdxl::{Checker, Design, Options, Size, TextBox};

use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = None)]
pub struct DesignFlags {
    /// Design files
    #[arg(value_name = "DESIGN.json", required_unless_present_any = ["text", "prompt"], conflicts_with_all = ["text", "prompt"])]
    files: Vec<PathBuf>,
    /// The background's caption, in place of a design file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A box of text, in place of a design file; repeat it for more boxes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    text: Vec<String>,
    /// In pixels [default: the design's, or 512x512 for the embedded model and 1024x1024 for SDXL]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Grow boxes so thin that most of SDXL's attention would miss them
    #[arg(long)]
    grow_boxes: bool,
}

/// A design that the model can draw.
pub struct Checked {
    pub design: Design,
    pub warnings: Vec<String>,
}

impl DesignFlags {
    pub fn options(&self) -> Options {
        Options { size: self.size, grow_boxes: self.grow_boxes, ..Options::default() }
    }

    /// Each file, or `None` for the one design that the flags describe.
    pub fn sources(&self) -> Vec<Option<&PathBuf>> {
        if self.files.is_empty() { vec![None] } else { self.files.iter().map(Some).collect() }
    }

    /// Reads and checks a design, and prints its warnings.
    pub fn check(&self, source: Option<&PathBuf>, checker: &Checker, options: &Options) -> anyhow::Result<Checked> {
        let checked = || {
            let described = || {
                self.text
                    .iter()
                    .map(TextBox::new)
                    .fold(Design::new(self.prompt.clone().unwrap_or_default()), Design::text)
            };
            let (design, mut warnings) = source.map_or_else(|| Ok((described(), Vec::new())), Design::open)?;
            warnings.extend(checker.check(&design, options)?);
            Ok::<_, glyph_sdxl::Error>(Checked { design, warnings: warnings.iter().map(ToString::to_string).collect() })
        };
        let checked = match source {
            Some(path) => checked().with_context(|| path.display().to_string())?,
            None => checked()?,
        };
        let file = source.map(|path| format!("{}: ", path.display())).unwrap_or_default();
        checked.warnings.iter().for_each(|warning| terminal::note(format_args!("warning: {file}{warning}")));
        Ok(checked)
    }
}
