//! The flags that give designs, and the check that comes before anything else.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use glyph_sdxl::{Checker, Design, Error, Options, Picture, Precision, Record, Size, TextBox, Warning};

use crate::{output, terminal};

#[derive(Args)]
#[command(next_help_heading = None)]
pub struct DesignFlags {
    /// Design files, or PNGs that this program made
    #[arg(value_name = "DESIGN.json|POSTER.png", required_unless_present_any = ["text", "prompt"], conflicts_with_all = ["text", "prompt"])]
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

/// A design, and what came with it.
pub struct Source {
    pub design: Design,
    /// If it came from a PNG.
    pub record: Option<Record>,
    pub options: Options,
    pub precision: Option<Precision>,
    pub warnings: Vec<Warning>,
}

impl Source {
    pub fn of_design((design, warnings): (Design, Vec<Warning>)) -> Self {
        Self { design, record: None, options: Options::default(), precision: None, warnings }
    }

    /// A record's settings suit only the network that they were made for.
    pub fn of_record(record: Record, checker: &Checker, any_model: bool) -> Result<Self, Error> {
        let suited = Some(&record).filter(|record| record.model().kind == checker.kind());
        if suited.is_none() && !any_model {
            return Err(Error::OtherModel(record.model().clone()));
        }
        let options = Options { any_model, ..suited.map(Record::options).unwrap_or_default() };
        let (design, precision) = (record.design().clone(), suited.map(Record::precision));
        Ok(Self { design, record: Some(record), options, precision, warnings: Vec::new() })
    }
}

impl DesignFlags {
    /// Each file, or `None` for the one design that the flags describe.
    pub fn paths(&self) -> Vec<Option<&Path>> {
        if self.files.is_empty() { vec![None] } else { self.files.iter().map(|path| Some(path.as_path())).collect() }
    }

    pub fn read(&self, path: Option<&Path>, checker: &Checker, any_model: bool) -> anyhow::Result<Source> {
        let mut source = match path {
            Some(path) if output::is_png(path) => {
                let record = Picture::open(path)?.record();
                about(Some(path), record.and_then(|record| Source::of_record(record, checker, any_model)))?
            }
            Some(path) => Source::of_design(about(Some(path), Design::open(path).map_err(Error::from))?),
            None => {
                let blank = Design::new(self.prompt.clone().unwrap_or_default());
                Source::of_design((self.text.iter().map(TextBox::new).fold(blank, Design::text), Vec::new()))
            }
        };
        source.options.size = self.size;
        source.options.grow_boxes |= self.grow_boxes;
        Ok(source)
    }
}

/// Puts a file's name before an error.
pub fn about<T>(path: Option<&Path>, result: Result<T, Error>) -> anyhow::Result<T> {
    match path {
        Some(path) => result.with_context(|| path.display().to_string()),
        None => Ok(result?),
    }
}

/// Prints warnings after a file's name, and returns their texts.
pub fn warn(path: Option<&Path>, warnings: &[Warning]) -> Vec<String> {
    let file = path.map(|path| format!("{}: ", path.display())).unwrap_or_default();
    warnings.iter().for_each(|warning| terminal::note(format_args!("warning: {file}{warning}")));
    warnings.iter().map(ToString::to_string).collect()
}
