use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use glyph_sdxl::{Change, Color, Design, Error, Picture};
use serde_json::json;

use crate::designs::{Source, about, warn};
use crate::model::PipelineFlags;
use crate::sampling::SamplingFlags;
use crate::{output, terminal};

#[derive(Args)]
#[command(group(ArgGroup::new("what").args(["number", "design"]).required(true)))]
#[command(group(ArgGroup::new("change").args(["text", "color", "font", "seed"]).multiple(true)))]
pub struct Edit {
    /// A PNG that this program made or, with --design, any PNG or JPEG
    image: PathBuf,
    /// A .png, other than the image
    #[arg(short, long)]
    out: PathBuf,
    /// The box to change, counted from 1
    #[arg(long = "box", value_name = "N", requires = "change")]
    number: Option<usize>,
    /// Its new text
    #[arg(long, allow_hyphen_values = true, conflicts_with = "design")]
    text: Option<String>,
    /// Its new colour
    #[arg(long, conflicts_with = "design")]
    color: Option<Color>,
    /// Its new font
    #[arg(long, conflicts_with = "design")]
    font: Option<String>,
    /// Write all of this design's text into the image
    #[arg(long, value_name = "DESIGN.json")]
    design: Option<PathBuf>,
    /// Leave the design, the settings and the model's hash out of the PNG
    #[arg(long)]
    no_metadata: bool,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

impl Edit {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        self.pipeline.device.threads.start()?;
        let inputs = self.pipeline.inputs().chain(self.design.as_deref());
        let path = output::destinations(&self.out, &[(Some(&self.image), None)], inputs)?.remove(0);
        let (picture, checker) = (Picture::open(&self.image)?, self.pipeline.builder().checker()?);
        let origin = Some(self.design.as_ref().unwrap_or(&self.image).as_path());
        let source = match &self.design {
            Some(design) => Design::open(design).map(Source::of_design).map_err(Error::from),
            None => picture.record().and_then(|record| Source::of_record(record, &checker, self.pipeline.is_given())),
        };
        let Source { design, options, precision, warnings, .. } = about(origin, source)?;
        let (change, options) =
            (Change { text: self.text, color: self.color, font: self.font }, self.sampling.over(options));
        let (pipeline, bar) = (self.pipeline.load(precision)?, terminal::progress_bar("steps"));
        let edited = match self.number {
            Some(number) => pipeline.edit(picture, (number, &change), &options, terminal::show_steps(&bar)),
            None => pipeline.write_into(picture, &design, &options, terminal::show_steps(&bar)),
        };
        bar.finish_and_clear();
        let edited = about(origin, edited)?;
        let (size, warnings) = (edited.size(), warn(origin, &[&warnings[..], &edited.warnings].concat()));
        if self.no_metadata { edited.without_record() } else { edited }.save(&path)?;
        let report = json!({"file": path.to_string_lossy(), "size": [size.width, size.height], "warnings": warnings});
        terminal::result(if json { report.to_string() } else { path.display().to_string() })?;
        Ok(ExitCode::SUCCESS)
    }
}
