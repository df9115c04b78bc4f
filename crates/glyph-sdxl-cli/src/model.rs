//! The flags that choose a model.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use glyph_sdxl::{Pipeline, PipelineBuilder, Precision};

use crate::device::{DeviceFlags, announce};

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// SDXL as a single file, a diffusers folder or a name on Hugging Face; a model that `train` wrote; or `embedded` [default: embedded]
    #[arg(long, value_name = "FILE|DIR|NAME", value_hint = ValueHint::AnyPath)]
    model: Option<PathBuf>,
    /// The authors' Glyph-SDXL-v2 folder, with assets/ and checkpoints/, or a run of `train diffusion` on SDXL
    #[arg(long, value_name = "DIR")]
    glyph: Option<PathBuf>,
}

/// Those, and all else that it takes to load it.
#[derive(Args)]
pub struct PipelineFlags {
    #[command(flatten)]
    model: ModelFlags,
    /// Another VAE for SDXL: a file, a diffusers folder or a name on Hugging Face
    #[arg(long, value_name = "PATH", help_heading = "Model")]
    vae: Option<PathBuf>,
    /// A LoRA for SDXL, from kohya, PEFT or diffusers; repeat it for more
    #[arg(long, value_name = "FILE[:SCALE]", value_parser = lora, help_heading = "Model")]
    lora: Vec<(PathBuf, f32)>,
    #[command(flatten)]
    pub device: DeviceFlags,
    /// Keep SDXL within so many gigabytes of the device's memory [default: most of a GPU's; no limit on the CPU]
    #[arg(long, value_name = "GB", value_parser = gigabytes, help_heading = "Device")]
    memory: Option<u64>,
}

fn gigabytes(text: &str) -> Result<u64, &'static str> {
    let number = text.to_lowercase().trim_end_matches(['g', 'b', ' ']).parse::<f64>().ok().filter(|&it| it > 0.0);
    number.map(|it| (it * 1e9) as u64).ok_or("write a number of gigabytes, such as 8")
}

/// What follows the last colon is a scale only if it is a number, so paths may have colons of their own.
fn lora(text: &str) -> Result<(PathBuf, f32), Infallible> {
    let scaled = text.rsplit_once(':').and_then(|(path, scale)| Some((path.into(), scale.parse().ok()?)));
    Ok(scaled.unwrap_or((text.into(), 1.0)))
}

impl ModelFlags {
    fn path(&self) -> Option<&PathBuf> {
        self.model.as_ref().filter(|path| *path != Path::new("embedded"))
    }

    pub fn builder(&self) -> PipelineBuilder {
        let builder = self.path().into_iter().fold(Pipeline::builder(), PipelineBuilder::model);
        self.glyph.iter().fold(builder, PipelineBuilder::glyph)
    }

    /// Whether the user has chosen a model, which may then take the place of the one that a PNG names.
    pub fn is_given(&self) -> bool {
        self.model.is_some() || self.glyph.is_some()
    }
}

impl PipelineFlags {
    pub fn is_given(&self) -> bool {
        self.model.is_given()
    }

    /// The files that they name.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let named = [&self.model.model, &self.model.glyph, &self.vae].into_iter().flatten();
        named.chain(self.lora.iter().map(|(path, _)| path)).map(PathBuf::as_path)
    }

    pub fn builder(&self) -> PipelineBuilder {
        let builder = self.vae.iter().fold(self.model.builder(), PipelineBuilder::vae);
        let builder = self.lora.iter().fold(builder, |builder, (path, scale)| builder.lora(path, *scale));
        let builder = self.memory.into_iter().fold(builder, PipelineBuilder::memory);
        self.device.device.into_iter().fold(builder, PipelineBuilder::device)
    }

    /// In the precision that the flags give, or else in `usual`, or else in the model's own.
    pub fn load(&self, usual: Option<Precision>) -> anyhow::Result<Pipeline> {
        let pipeline =
            self.device.dtype.or(usual).into_iter().fold(self.builder(), PipelineBuilder::precision).load()?;
        let name = self.model.path().map_or("the embedded model".into(), |path| path.display().to_string());
        pipeline.notes().iter().for_each(crate::terminal::note);
        announce(&format!("drawing with {name}"), pipeline.compute());
        Ok(pipeline)
    }
}
