use std::path::{Path, PathBuf};

use glyph_nn::WeightsError;

/// SDXL's or the authors' files cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SdxlError {
    /// A file is of another kind, or has settings that are not supported.
    #[error("{path}: {reason}")]
    File {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong, and what to do.
        reason: String,
    },
    /// A file of tensors is at fault.
    #[error(transparent)]
    Weights(#[from] WeightsError),
    /// The memory budget cannot hold the UNet.
    #[error("this model needs at least {:.1} GB; allow more, or choose a narrower --dtype", *needed as f64 / 1e9 + 0.05)]
    OverBudget {
        /// In bytes.
        needed: u64,
    },
}

impl SdxlError {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }
}
