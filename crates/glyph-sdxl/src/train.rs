//! Training, behind the `train` feature.

use std::path::Path;

use glyph_nano::Training;
pub use glyph_nano::{Architecture, Recipe};
pub use glyph_train::{Interrupter, Report, Schedule, TrainError, read_recipe};

use crate::Compute;

/// Trains a small model in `folder`, or goes on from the checkpoint there, and returns the steps now taken.
/// The folder's `model.safetensors` can then be given to [`PipelineBuilder::model`](crate::PipelineBuilder::model).
pub fn diffusion(
    recipe: &Recipe,
    folder: &Path,
    compute: &Compute,
    interrupter: &Interrupter,
    observe: impl FnMut(&Report),
) -> Result<usize, TrainError> {
    glyph_train::train(&Training::new(recipe.clone())?, &recipe.schedule, folder, compute, interrupter, observe)
}
