//! The recipe of `train diffusion` for SDXL.

use std::path::{Path, PathBuf};

use glyph_byt5::EncoderRecipe;
use glyph_data::DataRecipe;
use glyph_train::{Adam, Anchored, Plan, Schedule, TrainError, Validation, require};
use serde::{Deserialize, Serialize};

/// A recipe with `model = "sdxl"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SdxlRecipe {
    /// `sdxl`
    pub model: String,
    /// Pictures in a step, over all processes. Each works on one at a time, and adds up their gradients.
    pub batch: usize,
    /// What stays frozen, and what is trained on it.
    pub sdxl: SdxlSettings,
    /// Where ByT5 starts. Its rate, decay and dropout are also the mapper's.
    pub encoder: EncoderRecipe,
    /// The pictures.
    #[serde(default)]
    pub data: DataRecipe,
    /// Steps, and the LoRA's rates.
    pub schedule: Schedule,
    /// The loss on held-out pictures, and a few of them drawn.
    pub validation: Option<Validation>,
}

/// A recipe's `[sdxl]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SdxlSettings {
    /// A single file, a diffusers folder, or a name on Hugging Face.
    #[serde(skip_serializing)]
    pub base: PathBuf,
    /// Another VAE.
    #[serde(skip_serializing)]
    pub vae: Option<PathBuf>,
    /// The LoRA's; by default that of `encoder.start`, or 128.
    pub rank: Option<usize>,
    /// By default those of `encoder.start`, or 4.
    pub mapper_blocks: Option<usize>,
    /// Whether ByT5 is trained too.
    #[serde(default)]
    pub train_byt5: bool,
    /// The share of pictures that get neither their caption nor their boxes, which guidance needs.
    #[serde(default = "a_tenth")]
    pub condition_dropout: f64,
    /// The deviation of noise that is the same all over a channel.
    #[serde(default)]
    pub offset_noise: f32,
    /// Whether the UNet's activations are computed twice, and not kept.
    #[serde(default = "yes", skip_serializing)]
    pub checkpointing: bool,
    /// A folder that keeps each picture's latent and encoded caption.
    #[serde(skip_serializing)]
    pub cache: Option<PathBuf>,
}

fn a_tenth() -> f64 {
    0.1
}

fn yes() -> bool {
    true
}

impl Anchored for SdxlRecipe {
    fn anchor(&mut self, folder: &Path) {
        let SdxlSettings { base, vae, cache, .. } = &mut self.sdxl;
        [base].into_iter().chain(vae).for_each(|path| *path = glyph_nn::anchor_model(path, folder));
        cache.iter_mut().for_each(|path| *path = folder.join(&path));
        self.encoder.anchor(folder);
        self.data.anchor(folder);
        self.validation.iter_mut().for_each(|validation| validation.anchor(folder));
    }
}

impl SdxlRecipe {
    pub(super) fn plan(&self) -> Plan<'_> {
        let (validation, adam) = (self.validation.as_ref(), Adam { betas: [0.9, 0.999], epsilon: 1e-8 });
        Plan { schedule: &self.schedule, validation, batch: self.batch, together: 1, adam }
    }

    pub(super) fn check(&self) -> Result<(), TrainError> {
        let (sdxl, repeats) = (&self.sdxl, self.data.dataset.is_some() || self.data.count.is_some());
        self.plan().check()?;
        require([
            (sdxl.rank.is_none_or(|rank| (1..=1024).contains(&rank)), "`sdxl.rank` must be from 1 to 1024"),
            (sdxl.mapper_blocks.is_none_or(|it| (1..=64).contains(&it)), "`sdxl.mapper_blocks` must be from 1 to 64"),
            ((0.0..1.0).contains(&sdxl.condition_dropout), "`sdxl.condition_dropout` must be at least 0 and below 1"),
            ((0.0..=1.0).contains(&sdxl.offset_noise), "`sdxl.offset_noise` must be from 0 to 1"),
            (
                sdxl.cache.is_none() || repeats,
                "no sample comes twice, so `sdxl.cache` needs `data.count` or `data.dataset`",
            ),
            (self.validation.as_ref().is_none_or(|it| !it.ocr), "`validation.ocr` is for the small models"),
        ])
    }
}
