//! What every recipe has.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::TrainError;

/// Reads a TOML recipe.
pub fn read_recipe<Recipe: DeserializeOwned>(path: &Path) -> Result<Recipe, TrainError> {
    let bytes = std::fs::read(path).map_err(TrainError::io(path))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
        TrainError::Recipe(format!("{}, line {line}: {}", path.display(), error.message()))
    })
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
    /// and falls linearly to zero over this last fraction of the run.
    pub decay_fraction: f64,
    /// Steps between checkpoints.
    pub checkpoint_every: usize,
    /// Decides the first weights and every batch.
    pub seed: u64,
}

impl Schedule {
    pub(crate) fn check(&self) -> Result<(), TrainError> {
        let rules = [
            (self.steps > 0, "`steps` must be at least 1"),
            (self.checkpoint_every > 0, "`checkpoint_every` must be at least 1"),
            (self.learning_rate > 0.0 && self.learning_rate <= 1.0, "`learning_rate` must be above 0 and at most 1"),
            ((0.0..=1.0).contains(&self.decay_fraction), "`decay_fraction` must be from 0 to 1"),
        ];
        rules.into_iter().find(|(kept, _)| !kept).map_or(Ok(()), |(_, rule)| Err(TrainError::Recipe(rule.into())))
    }

    /// `step` counts from 1.
    pub(crate) fn rate(&self, step: usize) -> f64 {
        let rising = step as f64 / self.warmup_steps as f64;
        let falling = (self.steps + 1 - step) as f64 / (self.decay_fraction * self.steps as f64);
        self.learning_rate * rising.min(falling).min(1.0)
    }
}
