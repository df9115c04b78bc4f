//! The recipe of `train diffusion` for the embedded model's network.

use std::path::{Path, PathBuf};

use glyph_train::{Anchored, Plan, Schedule, Validation};
use serde::{Deserialize, Serialize};

use crate::NanoFile;

/// A recipe with `model = "nano"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NanoRecipe {
    /// `nano`
    pub model: String,
    /// `embedded`, or an earlier run; by default it starts from nothing.
    #[serde(skip_serializing)]
    pub start: Option<PathBuf>,
    /// Posters in a batch. Each gives a caption, and some cells of its background and of its characters.
    pub batch: usize,
    /// What it learns besides the five bundled fonts and their alphabet.
    #[serde(default, skip_serializing)]
    pub data: Additions,
    /// Steps and rates.
    pub schedule: Schedule,
    /// A fixed batch, and words of each language.
    pub validation: Option<Validation>,
}

/// Such a recipe's `[data]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Additions {
    /// Font files and folders.
    pub fonts: Vec<PathBuf>,
    /// Codes and languages' files.
    pub languages: Vec<String>,
}

impl Anchored for NanoRecipe {
    fn anchor(&mut self, folder: &Path) {
        let start = self.start.iter_mut().filter(|start| **start != Path::new(NanoFile::EMBEDDED));
        start.chain(&mut self.data.fonts).for_each(|path| *path = folder.join(&path));
        glyph_data::anchor_languages(&mut self.data.languages, folder);
        self.validation.iter_mut().for_each(|validation| validation.anchor(folder));
    }
}

impl NanoRecipe {
    pub(super) fn plan(&self) -> Plan<'_> {
        let (validation, batch) = (self.validation.as_ref(), self.batch);
        Plan { schedule: &self.schedule, validation, batch, together: batch, adam: super::ADAM }
    }
}
