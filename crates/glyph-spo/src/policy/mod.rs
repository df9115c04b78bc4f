//! A model as SPO sees it: a denoiser with something to tune, and a way between its latents and pictures.

mod nano;
mod sdxl;

use std::path::{Path, PathBuf};

use burn::Tensor;
use glyph_design::{Design, DesignError, Size, Warning};
use glyph_diffusion::{Denoiser, Level, NoiseTable, SdxlPaths, to_picture};
use glyph_nano::NanoFile;
use glyph_nn::{Compute, Named, Parameters, TensorFile, Weights};
use glyph_train::{Step, TrainError, require};
use image::RgbImage;
use serde::{Deserialize, Serialize};

/// A recipe's `[model]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelRecipe {
    /// `embedded`, a run of its network, or SDXL as a diffusers folder.
    #[serde(skip_serializing)]
    pub base: PathBuf,
    /// For SDXL: the authors' folder, or a run of `train diffusion`.
    #[serde(skip_serializing)]
    pub glyph: Option<PathBuf>,
    /// For SDXL: another VAE.
    #[serde(skip_serializing)]
    pub vae: Option<PathBuf>,
    /// For SDXL; 5 by default.
    pub guidance: Option<f64>,
    /// For SDXL: that of the new LoRA; 64 by default.
    pub rank: Option<usize>,
    /// For SDXL: whether the UNet's activations are computed twice, and not kept; by default they are.
    #[serde(skip_serializing)]
    pub checkpointing: Option<bool>,
}

impl ModelRecipe {
    pub(crate) fn anchor(&mut self, folder: &Path) {
        let base = Some(&mut self.base).filter(|base| **base != Path::new(NanoFile::EMBEDDED));
        base.into_iter().chain(&mut self.vae).for_each(|path| *path = glyph_nn::anchor_model(path, folder));
        self.glyph.iter_mut().for_each(|path| *path = folder.join(&path));
    }

    /// Opens the model.
    pub fn open(&self, compute: &Compute) -> Result<Box<dyn Policy>, TrainError> {
        let Self { base, glyph, vae, guidance, rank, checkpointing } = self.clone();
        let Some(glyph) = glyph else {
            require([
                (!base.join("unet").exists(), "SDXL needs its glyph weights too, as `model.glyph`"),
                (
                    vae.is_none() && guidance.is_none() && rank.is_none() && checkpointing.is_none(),
                    "of `[model]`, only `base` is for the embedded model",
                ),
            ])?;
            return Ok(Box::new(nano::NanoPolicy::open(&base, compute)?));
        };
        let (guidance, rank) = (guidance.unwrap_or(5.0), rank.unwrap_or(64));
        require([
            ((1.0..=100.0).contains(&guidance), "`model.guidance` must be from 1 to 100"),
            ((1..=1024).contains(&rank), "`model.rank` must be from 1 to 1024"),
        ])?;
        Ok(Box::new(sdxl::SdxlPolicy::open(
            SdxlPaths { base, glyph: Some(glyph), vae, loras: Vec::new() },
            guidance,
            rank,
            checkpointing.unwrap_or(true),
            compute,
        )?))
    }
}

/// A model that can be tuned.
pub trait Policy {
    /// The levels that it knows.
    fn noise_table(&self) -> &NoiseTable;

    /// Says what it cannot draw as asked.
    fn check(&self, design: &Design) -> Result<Vec<Warning>, DesignError>;

    /// Does the work that no tuning changes.
    fn prompt(&self, design: &Design) -> Result<Box<dyn Prompted + '_>, TrainError>;

    /// Runs the constructor of what is tuned.
    fn survey(&self, weights: &Weights);

    /// Where that starts, if not afresh.
    fn earlier(&self) -> Vec<TensorFile>;

    /// Of all its weights.
    fn digest(&self) -> Result<u64, TrainError>;

    /// Writes what `generate` takes.
    fn save(&self, path: &Path, tensors: Vec<Named>) -> Result<(), TrainError>;
}

/// A model with one design.
pub trait Prompted {
    /// That of one latent.
    fn shape(&self) -> [usize; 4];

    /// Lends a denoiser of batches to `run`. Without `parameters` it is the reference: the model before it was tuned.
    fn with_denoiser(
        &self,
        parameters: Option<&Parameters>,
        run: &mut dyn FnMut(&dyn Denoiser) -> Result<(), TrainError>,
    ) -> Result<(), TrainError>;

    /// Adds a loss's gradient to the step, given its `slope` along the denoiser's estimates of a `noisy` batch.
    fn backward(&self, step: &Step, noisy: Tensor<4>, level: Level, slope: Tensor<4>);

    /// A picture for each latent of a batch.
    fn decode(&self, latents: Tensor<4>) -> Result<Vec<RgbImage>, TrainError>;

    /// The other way, for pictures of the design's size, unless the model has no encoder.
    fn encode(&self, pictures: &[RgbImage]) -> Result<Option<Tensor<4>>, TrainError>;
}

impl dyn Prompted + '_ {
    /// What `run` makes of the denoiser.
    pub fn denoising<T>(
        &self,
        parameters: Option<&Parameters>,
        mut run: impl FnMut(&dyn Denoiser) -> Result<T, TrainError>,
    ) -> Result<T, TrainError> {
        let mut result = None;
        self.with_denoiser(parameters, &mut |denoiser| run(denoiser).map(|it| result = Some(it)))?;
        Ok(result.expect("it has been run"))
    }
}

fn picture(pixels: Tensor<4>, size: Size) -> Result<RgbImage, TrainError> {
    let overflow = "the model drew values that are not finite; if it is being tuned, lower `learning_rate`";
    to_picture(pixels, size)?.ok_or_else(|| TrainError::Task(overflow.into()))
}
