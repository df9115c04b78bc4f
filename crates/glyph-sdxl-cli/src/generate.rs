use std::convert::Infallible;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use glyph_sdxl::{Noise, Options, PipelineBuilder, Sampler};
use serde_json::json;

use crate::designs::DesignFlags;
use crate::device::{self, DeviceFlags};
use crate::model::ModelFlags;
use crate::{output, terminal};

#[derive(Args)]
pub struct Generate {
    /// A .png, or a folder for several designs
    #[arg(short, long)]
    out: PathBuf,
    #[command(flatten)]
    designs: DesignFlags,
    #[command(flatten)]
    model: ModelFlags,
    /// Another VAE for SDXL: a diffusers folder, or its weights
    #[arg(long, value_name = "PATH", help_heading = "Model")]
    vae: Option<PathBuf>,
    /// One more LoRA for SDXL's UNet; repeat it for more
    #[arg(long, value_name = "FILE[:SCALE]", value_parser = lora, help_heading = "Model")]
    lora: Vec<(PathBuf, f32)>,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Sampling")]
struct SamplingFlags {
    /// Chooses among the pictures that fit [default: the design's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Denoising steps [default: 1 for the embedded model, 50 for SDXL]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// How closely SDXL follows the design; 1 or less is no guidance [default: 5]
    #[arg(long, value_name = "G", allow_negative_numbers = true)]
    guidance: Option<f64>,
    /// What SDXL's background should not show
    #[arg(long, value_name = "TEXT")]
    negative: Option<String>,
    /// dpmpp-2m-karras or euler
    #[arg(long, default_value_t)]
    sampler: Sampler,
    /// Start from this file's tensor `noise`, not from the seed
    #[arg(long, value_name = "FILE.safetensors")]
    noise: Option<PathBuf>,
}

/// What follows the last colon is a scale only if it is a number, so paths may have colons of their own.
fn lora(text: &str) -> Result<(PathBuf, f32), Infallible> {
    let scaled = text.rsplit_once(':').and_then(|(path, scale)| Some((path.into(), scale.parse().ok()?)));
    Ok(scaled.unwrap_or((text.into(), 1.0)))
}

impl Generate {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        self.device.threads.start()?;
        let (builder, options, sources) = (self.builder(), self.options()?, self.designs.sources());
        let (paths, checker) = (output::destinations(&self.out, &sources)?, builder.checker()?);
        let designs: Vec<_> =
            sources.iter().map(|&source| self.designs.check(source, &checker, &options)).collect::<Result<_, _>>()?;
        let pipeline = builder.load()?;
        device::announce(&format!("drawing with {}", self.model.name()), pipeline.compute());

        // A new file is saved at once. One that would replace another waits until the whole run has succeeded.
        let (mut replacements, mut reports) = (Vec::new(), Vec::new());
        for (checked, path) in designs.iter().zip(&paths) {
            let bar = terminal::progress_bar("steps").with_message(path.display().to_string());
            let poster = pipeline.generate_with(&checked.design, &options, |progress| {
                bar.set_length(progress.steps as u64);
                bar.set_position(progress.step as u64);
                ControlFlow::Continue(())
            })?;
            let (size, seed) = (poster.image.dimensions(), options.seed.unwrap_or(checked.design.seed));
            reports.push(
                json!({"file": path.to_string_lossy(), "size": size, "seed": seed, "warnings": checked.warnings}),
            );
            if path.exists() { replacements.push((poster, path)) } else { poster.save(path)? }
        }
        replacements.into_iter().try_for_each(|(poster, path)| poster.save(path))?;
        match json {
            true => terminal::result(json!(reports))?,
            false => paths.iter().try_for_each(|path| terminal::result(path.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn builder(&self) -> PipelineBuilder {
        let builder = self.vae.iter().fold(self.model.builder(), PipelineBuilder::vae);
        let builder = self.lora.iter().fold(builder, |builder, (path, scale)| builder.lora(path, *scale));
        let builder = self.device.device.into_iter().fold(builder, PipelineBuilder::device);
        self.device.dtype.into_iter().fold(builder, PipelineBuilder::precision)
    }

    fn options(&self) -> anyhow::Result<Options> {
        let SamplingFlags { seed, steps, guidance, sampler, .. } = self.sampling;
        let (negative, noise) =
            (self.sampling.negative.clone(), self.sampling.noise.as_ref().map(Noise::open).transpose()?);
        Ok(Options { seed, steps, guidance, sampler, negative, noise, ..self.designs.options() })
    }
}
