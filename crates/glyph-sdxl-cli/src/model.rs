//! The flags that choose a model.

use std::path::PathBuf;

use clap::Args;
use glyph_sdxl::{Pipeline, PipelineBuilder};

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// SDXL as a diffusers folder, or a model that `train` wrote [default: the embedded model]
    #[arg(long, value_name = "DIR|FILE")]
    model: Option<PathBuf>,
    /// The authors' Glyph-SDXL-v2 folder, with assets/ and checkpoints/, or a run of `train diffusion` on SDXL
    #[arg(long, value_name = "DIR")]
    glyph: Option<PathBuf>,
}

impl ModelFlags {
    pub fn builder(&self) -> PipelineBuilder {
        self.glyph
            .iter()
            .fold(self.model.iter().fold(Pipeline::builder(), PipelineBuilder::model), PipelineBuilder::glyph)
    }

    pub fn name(&self) -> String {
        self.model.as_ref().map_or("the embedded model".into(), |path| path.display().to_string())
    }
}
