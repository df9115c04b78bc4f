//! The recipe of `train pixel`.

use std::path::{Path, PathBuf};

use glyph_train::{Adam, Anchored, Plan, Schedule, TrainError, Validation, require};
use serde::{Deserialize, Serialize};

use crate::{InceptionFile, Sizes};

/// The whole file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PixelRecipe {
    /// Pictures in a step, over all processes.
    pub batch: usize,
    /// How many of them the Transformer works on at once; by default, all.
    #[serde(skip_serializing)]
    pub together: Option<usize>,
    /// The share of the Transformer's activations that is dropped.
    pub dropout: f64,
    /// The teacher: a name on Hugging Face, a folder or a file.
    #[serde(default = "usual_teacher", skip_serializing)]
    pub inception: PathBuf,
    /// The Transformer.
    pub model: Sizes,
    /// The pictures.
    pub data: PixelData,
    /// Steps and rates.
    pub schedule: Schedule,
    /// The loss on held-out pictures, and a few of their captions drawn.
    pub validation: Option<Validation>,
}

/// A recipe's `[data]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PixelData {
    /// COCO's file of captions, an imagefolder or a WebDataset.
    #[serde(skip_serializing)]
    pub dataset: PathBuf,
    /// The share of the training pictures that is used.
    #[serde(default = "all")]
    pub share: f64,
    /// A folder that keeps InceptionV3's features for the next start.
    #[serde(skip_serializing)]
    pub cache: Option<PathBuf>,
}

fn usual_teacher() -> PathBuf {
    InceptionFile::USUAL.into()
}

fn all() -> f64 {
    1.0
}

impl Anchored for PixelRecipe {
    fn anchor(&mut self, folder: &Path) {
        [&mut self.data.dataset].into_iter().chain(&mut self.data.cache).for_each(|path| *path = folder.join(&path));
        self.inception = glyph_nn::anchor_model(&self.inception, folder);
    }
}

impl PixelRecipe {
    pub(super) fn plan(&self) -> Plan<'_> {
        let (batch, adam) = (self.batch, Adam { betas: [0.9, 0.999], epsilon: 1e-8 });
        Plan {
            schedule: &self.schedule,
            validation: self.validation.as_ref(),
            batch,
            together: self.together.unwrap_or(batch),
            adam,
        }
    }

    pub(super) fn check(&self) -> Result<(), TrainError> {
        self.plan().check()?;
        self.model.fault().map_or(Ok(()), |fault| Err(TrainError::Recipe(format!("in `model`, {fault}"))))?;
        require([
            ((0.0..1.0).contains(&self.dropout), "`dropout` must be at least 0 and below 1"),
            (self.data.share > 0.0 && self.data.share <= 1.0, "`data.share` must be above 0 and at most 1"),
            (
                self.validation.as_ref().is_none_or(|it| !it.ocr && it.languages.is_empty()),
                "the pixel Transformer has no `validation.ocr` or `validation.languages`",
            ),
        ])
    }
}
