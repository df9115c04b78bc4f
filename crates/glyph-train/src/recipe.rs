//! What every recipe has.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{TrainError, require};

/// A recipe, some of whose values are paths.
pub trait Anchored: DeserializeOwned {
    /// Makes its paths start from `folder`.
    fn anchor(&mut self, folder: &Path);
}

/// Reads a TOML recipe. The paths in it start from its folder.
pub fn read_recipe<Recipe: Anchored>(path: &Path) -> Result<Recipe, TrainError> {
    let bytes = std::fs::read(path).map_err(TrainError::io(path))?;
    let read = glyph_design::decode_text(&bytes).map_err(String::from).and_then(|text| glyph_data::parse_toml(&text));
    let mut recipe: Recipe = read.map_err(|reason| TrainError::Recipe(format!("{}, {reason}", path.display())))?;
    recipe.anchor(path.parent().unwrap_or(path));
    Ok(recipe)
}

/// How the rate falls to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// In a straight line, over a fraction of the run.
    #[default]
    Linear,
    /// By half a cosine, over a fraction of what follows the warm-up.
    Cosine,
}

/// What moves the weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimizerKind {
    /// Muon on small matrices and AdamW on the rest, which trains a small model several times sooner.
    #[default]
    Muon,
    /// AdamW on everything, as in the paper.
    Adamw,
}

/// A recipe's `[schedule]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// Optimiser steps in all.
    pub steps: usize,
    /// The peak rate.
    pub learning_rate: f64,
    /// The rate rises linearly over this many steps,
    pub warmup_steps: usize,
    /// and falls to zero over this last fraction of the run,
    pub decay_fraction: f64,
    /// in this shape.
    #[serde(default)]
    pub decay: Decay,
    /// What moves the weights.
    #[serde(default)]
    pub optimizer: OptimizerKind,
    /// Of matrices and embeddings, times the rate.
    #[serde(default)]
    pub weight_decay: f64,
    /// Steps between checkpoints. It may change when a run is resumed.
    #[serde(skip_serializing)]
    pub checkpoint_every: usize,
    /// Decides the first weights and every batch.
    pub seed: u64,
}

/// A recipe's `[validation]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Validation {
    /// Steps between validations. There is one at the end too.
    #[serde(skip_serializing)]
    pub every: usize,
    /// How many samples are held out.
    pub samples: usize,
    /// Their languages, if those are not the training data's.
    #[serde(default, skip_serializing)]
    pub languages: Vec<String>,
    /// Whether Tesseract reads what a small model draws.
    #[serde(default)]
    pub ocr: bool,
    /// The run stops after so many validations in a row without a better loss, and its model is the best one's.
    #[serde(default)]
    pub patience: Option<usize>,
}

impl Validation {
    /// Makes its paths start from `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        glyph_data::anchor_languages(&mut self.languages, folder);
    }
}

impl crate::Plan<'_> {
    /// A task calls this before it opens any file.
    pub fn check(&self) -> Result<(), TrainError> {
        let Self { schedule, validation, batch, together, .. } = *self;
        require([
            ((1..=1_000_000_000).contains(&schedule.steps), "`steps` must be from 1 to a billion"),
            (schedule.checkpoint_every > 0, "`checkpoint_every` must be at least 1"),
            (
                schedule.learning_rate > 0.0 && schedule.learning_rate <= 1.0,
                "`learning_rate` must be above 0 and at most 1",
            ),
            ((0.0..=1.0).contains(&schedule.decay_fraction), "`decay_fraction` must be from 0 to 1"),
            ((0.0..=1.0).contains(&schedule.weight_decay), "`weight_decay` must be from 0 to 1"),
            ((1..=4096).contains(&batch), "`batch` must be from 1 to 4096"),
            (together > 0, "`together` must be at least 1"),
            (validation.is_none_or(|it| it.every > 0), "`validation.every` must be at least 1"),
            (validation.is_none_or(|it| it.patience != Some(0)), "`validation.patience` must be at least 1"),
            (
                validation.is_none_or(|it| (1..=4096).contains(&it.samples)),
                "`validation.samples` must be from 1 to 4096",
            ),
        ])
    }

    /// What the task needs of its samples, whose sides are multiples of `multiple`.
    pub fn needs(&self, kind: glyph_data::Kind, multiple: usize) -> glyph_data::Needs<'_> {
        let (held_out, held_out_languages) = self.validation.map_or((0, &[][..]), |it| (it.samples, &it.languages));
        let (seed, multiple) = (self.schedule.seed, multiple as u32);
        glyph_data::Needs { kind, seed, multiple, negatives: 0, held_out, held_out_languages }
    }
}

impl Schedule {
    /// `step` counts from 1.
    pub(crate) fn rate(&self, step: usize) -> f64 {
        let left = |span: usize| ((self.steps + 1 - step) as f64 / (self.decay_fraction * span as f64)).min(1.0);
        let falling = match self.decay {
            Decay::Linear => left(self.steps),
            Decay::Cosine => {
                0.5 - 0.5 * (std::f64::consts::PI * left(self.steps.saturating_sub(self.warmup_steps))).cos()
            }
        };
        self.learning_rate * falling.min(step as f64 / self.warmup_steps as f64)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_papers_rate_rises_for_100_steps_and_falls_by_half_a_cosine() {
        let text = "steps = 1100\nlearning_rate = 5e-4\nwarmup_steps = 100\ndecay_fraction = 1.0\ndecay = 'cosine'\n\
            checkpoint_every = 1\nseed = 0";
        let schedule: super::Schedule = glyph_data::parse_toml(text).unwrap();
        for (step, expected) in
            [(1, 5e-6), (100, 5e-4), (101, 5e-4), (351, 4.267_767e-4), (601, 2.5e-4), (1100, 1.2e-9)]
        {
            assert!((schedule.rate(step) - expected).abs() < 1e-10, "step {step}: {}", schedule.rate(step));
        }
    }
}
