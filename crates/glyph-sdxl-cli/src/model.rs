//! The flags that choose a model.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use clap::Args;
use glyph_sdxl::{Pipeline, PipelineBuilder, Precision};

use crate::device::{DeviceFlags, announce};

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// SDXL as a diffusers folder, a model that `train` wrote, or `embedded` [default: embedded]
    #[arg(long, value_name = "DIR|FILE")]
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
    /// Another VAE for SDXL: a diffusers folder, or its weights
    #[arg(long, value_name = "PATH", help_heading = "Model")]
    vae: Option<PathBuf>,
    /// One more LoRA for SDXL's UNet; repeat it for more
    #[arg(long, value_name = "FILE[:SCALE]", value_parser = lora, help_heading = "Model")]
    lora: Vec<(PathBuf, f32)>,
    #[command(flatten)]
    pub device: DeviceFlags,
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

    pub fn builder(&self) -> PipelineBuilder {
        let builder = self.vae.iter().fold(self.model.builder(), PipelineBuilder::vae);
        let builder = self.lora.iter().fold(builder, |builder, (path, scale)| builder.lora(path, *scale));
        self.device.device.into_iter().fold(builder, PipelineBuilder::device)
    }

    /// In the precision that the flags give, or else in `usual`, or else in the model's own.
    pub fn load(&self, usual: Option<Precision>) -> anyhow::Result<Pipeline> {
        let pipeline =
            self.device.dtype.or(usual).into_iter().fold(self.builder(), PipelineBuilder::precision).load()?;
        let name = self.model.path().map_or("the embedded model".into(), |path| path.display().to_string());
        announce(&format!("drawing with {name}"), pipeline.compute());
        Ok(pipeline)
    }
}
