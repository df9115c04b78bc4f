use std::path::{Path, PathBuf};

use glyph_nn::{ComputeError, WeightsError};

/// Training cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TrainError {
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("bad recipe: {0}")]
    Recipe(String),
    #[error("cannot train in {folder}: {reason}")]
    Folder { folder: PathBuf, reason: &'static str },
    #[error("training diverged at step {0}, and the last checkpoint is kept; lower `learning_rate`")]
    Diverged(usize),
    #[error(transparent)]
    Weights(#[from] WeightsError),
    #[error(transparent)]
    Compute(#[from] ComputeError),
}

impl TrainError {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}
