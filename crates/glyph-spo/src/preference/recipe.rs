//! The recipe of `train preference`.

use std::path::{Path, PathBuf};

use glyph_data::DataRecipe;
use glyph_train::{Anchored, Plan, Schedule, Validation};
use serde::{Deserialize, Serialize};

use crate::{ModelRecipe, PreferenceSource};

/// The whole file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PreferenceRecipe {
    /// Pairs in a step, over all processes.
    pub batch: usize,
    /// How many of them are worked on at once; by default, all.
    #[serde(skip_serializing)]
    pub together: Option<usize>,
    /// A folder of labelled pairs. Without one the model draws pairs, and the rule labels them.
    #[serde(skip_serializing)]
    pub pairs: Option<PathBuf>,
    /// For pairs that are drawn: a file of captions, or a folder of designs.
    #[serde(skip_serializing)]
    pub prompts: Option<PathBuf>,
    /// The model whose estimates are judged.
    pub model: ModelRecipe,
    /// Where the preference model starts; by default, a small one starts from nothing.
    #[serde(default, skip_serializing)]
    pub preference: PreferenceSource,
    /// The pictures' size, and generated designs.
    #[serde(default)]
    pub data: DataRecipe,
    /// Steps and rates.
    pub schedule: Schedule,
    /// Accuracy on held-out pairs, by noise level.
    pub validation: Option<Validation>,
}

impl Anchored for PreferenceRecipe {
    fn anchor(&mut self, folder: &Path) {
        [&mut self.pairs, &mut self.prompts, &mut self.preference.weights]
            .into_iter()
            .flatten()
            .for_each(|path| *path = folder.join(&path));
        self.preference.clip.iter_mut().for_each(|clip| *clip = glyph_nn::anchor_model(clip, folder));
        self.model.anchor(folder);
        self.data.anchor(folder);
        self.validation.iter_mut().for_each(|validation| validation.anchor(folder));
    }
}

impl PreferenceRecipe {
    pub(super) fn plan(&self) -> Plan<'_> {
        let (batch, together) = (self.batch, self.together.unwrap_or(self.batch));
        Plan {
            schedule: &self.schedule,
            validation: self.validation.as_ref(),
            batch,
            together,
            adam: crate::recipe::ADAM,
        }
    }
}
