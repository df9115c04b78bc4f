use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Args;
use glyph_sdxl::data::Dataset;
use glyph_sdxl::pixel::{PixelModel, Sampling};
use glyph_sdxl::{save_png, write_whole};
use serde_json::json;

use crate::device::DeviceFlags;
use crate::{Usage, output, terminal};

/// So many are drawn between one move of the bar and the next.
const BATCH: usize = 96;

#[derive(Args)]
#[command(mut_arg("dtype", |dtype| dtype.help("f32, bf16, f16 or int8 [default: f32]")))]
pub struct Pixel {
    /// What the picture shows
    #[arg(required_unless_present = "captions", conflicts_with = "captions")]
    prompt: Option<String>,
    /// Draw each picture of a dataset from its first caption, and save its captions beside it for `eval images`
    #[arg(long, value_name = "CAPTIONS.json|DIR")]
    captions: Option<PathBuf>,
    /// A run of `train pixel`, or the model in it
    #[arg(long, value_name = "DIR|FILE")]
    model: PathBuf,
    /// A .png or, with --captions, a new folder
    #[arg(short, long)]
    out: PathBuf,
    /// Chooses among the pictures that fit. With --captions, each has the next
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Divides the logits; 0 always takes the likeliest colour
    #[arg(long, value_name = "T", default_value_t = Sampling::default().temperature)]
    temperature: f32,
    /// Only so many of the likeliest colours can be taken
    #[arg(long, value_name = "K", default_value_t = Sampling::default().top_k)]
    top_k: usize,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Pixel {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let model = PixelModel::open(&self.model, &self.device.open()?)?;
        let sampling = Sampling { temperature: self.temperature, top_k: self.top_k };
        let (path, report) = match (&self.prompt, &self.captions) {
            (_, Some(dataset)) => (self.out.clone(), self.draw_dataset(&model, dataset, sampling)?),
            (prompt, None) => {
                let prompt = prompt.as_deref().unwrap_or_default();
                let path =
                    output::destinations(&self.out, &[(None, None)], [self.model.as_path()].into_iter())?.remove(0);
                let warnings = model.vocabulary.warnings(prompt);
                warnings.iter().for_each(|warning| terminal::note(format_args!("warning: {warning}")));
                save_png(&model.draw(&[(prompt, self.seed)], sampling)?[0], &path)?;
                (path.clone(), json!({"file": path.to_string_lossy(), "warnings": warnings}))
            }
        };
        terminal::result(if json { report.to_string() } else { path.display().to_string() })?;
        Ok(ExitCode::SUCCESS)
    }

    fn draw_dataset(
        &self,
        model: &PixelModel,
        dataset: &Path,
        sampling: Sampling,
    ) -> anyhow::Result<serde_json::Value> {
        if output::is_png(&self.out) || self.out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            bail!(Usage("with --captions, -o must be a new or empty folder".into()));
        }
        let dataset = Dataset::open_captioned(dataset)?;
        dataset.require_captions()?;
        let prompt =
            |index: usize| (dataset.captions(index).next().unwrap_or_default(), self.seed.wrapping_add(index as u64));
        let prompts: Vec<_> = (0..dataset.len()).map(prompt).collect();
        let doubtful: Vec<_> =
            prompts.iter().filter_map(|(caption, _)| model.vocabulary.warnings(caption).pop()).collect();
        if let Some(first) = doubtful.first() {
            terminal::note(format_args!(
                "warning: {} captions are not read whole; in the first, {first}",
                doubtful.len()
            ));
        }
        let bar = terminal::progress_bar("pictures");
        bar.set_length(prompts.len() as u64);
        for (some, first) in prompts.chunks(BATCH).zip((0..).step_by(BATCH)) {
            for (picture, index) in model.draw(some, sampling)?.iter().zip(first..) {
                let (path, captions) =
                    (self.out.join(format!("{index:06}.txt")), Vec::from_iter(dataset.captions(index)));
                write_whole(&path, captions.join("\n").as_bytes()).with_context(|| path.display().to_string())?;
                save_png(picture, &path.with_extension("png"))?;
                bar.inc(1);
            }
        }
        Ok(json!({"folder": self.out.to_string_lossy(), "pictures": prompts.len()}))
    }
}
