//! The recipe of `train align`.

use std::path::{Path, PathBuf};

use glyph_byt5::EncoderRecipe;
use glyph_data::DataRecipe;
use glyph_train::{Adam, Anchored, Plan, Schedule, Validation};
use serde::{Deserialize, Serialize};

/// A recipe for `glyph-sdxl train align`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlignRecipe {
    /// DINOv2, as a folder or a name on Hugging Face.
    #[serde(skip_serializing)]
    pub vision: PathBuf,
    /// Samples in a step, over all processes.
    pub batch: usize,
    /// How many of them are in memory at once; by default all. Fewer give the same gradient for a second forward pass.
    #[serde(skip_serializing)]
    pub together: Option<usize>,
    /// Hard negatives of each sample.
    pub negatives: usize,
    /// The weight of their loss, beside that over all boxes.
    #[serde(default = "equal")]
    pub negative_weight: f64,
    /// What is trained.
    pub encoder: EncoderRecipe,
    /// On what.
    #[serde(default)]
    pub data: DataRecipe,
    /// Steps and rates.
    pub schedule: Schedule,
    /// Each held-out sample has 15 negatives.
    pub validation: Option<Validation>,
}

fn equal() -> f64 {
    1.0
}

impl Anchored for AlignRecipe {
    fn anchor(&mut self, folder: &Path) {
        self.vision = glyph_nn::anchor_model(&self.vision, folder);
        self.encoder.anchor(folder);
        self.data.anchor(folder);
        self.validation.iter_mut().for_each(|validation| validation.anchor(folder));
    }
}

impl AlignRecipe {
    pub(crate) fn plan(&self) -> Plan<'_> {
        Plan {
            schedule: &self.schedule,
            validation: self.validation.as_ref(),
            batch: self.batch,
            together: self.together.unwrap_or(self.batch),
            adam: Adam { betas: [0.9, 0.98], epsilon: 1e-6 },
        }
    }
}
