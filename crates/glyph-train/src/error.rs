use std::path::{Path, PathBuf};

use glyph_data::DataError;
use glyph_nn::{ComputeError, WeightsError};

/// Training cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainError {
    /// A file cannot be read or written.
    #[error("{path}: {cause}")]
    Io {
        /// The file or the folder.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// A setting is wrong.
    #[error("bad recipe: {0}")]
    Recipe(String),
    /// The run's folder holds something else.
    #[error("cannot train in {folder}: {reason}")]
    Folder {
        /// The run's.
        folder: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The loss stopped being finite at this step.
    #[error("training diverged at step {0}, and the last checkpoint is kept; start anew with a lower `learning_rate`")]
    Diverged(usize),
    /// Several processes cannot work together.
    #[error("{0}")]
    Team(String),
    /// The data is at fault.
    #[error(transparent)]
    Data(#[from] DataError),
    /// A file of tensors is at fault.
    #[error(transparent)]
    Weights(#[from] WeightsError),
    /// The device is at fault.
    #[error(transparent)]
    Compute(#[from] ComputeError),
    /// A failure that only the task knows of.
    #[error(transparent)]
    Task(Box<dyn std::error::Error + Send + Sync>),
}

impl TrainError {
    /// For `map_err`.
    pub fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// For `map_err`.
    pub fn task(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Task(Box::new(error))
    }
}

/// Refuses a recipe by the first of these rules that it does not keep.
pub fn require<'a>(rules: impl IntoIterator<Item = (bool, &'a str)>) -> Result<(), TrainError> {
    rules.into_iter().find(|(kept, _)| !kept).map_or(Ok(()), |(_, rule)| Err(TrainError::Recipe(rule.into())))
}
