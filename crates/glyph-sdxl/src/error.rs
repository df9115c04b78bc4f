use std::path::{Path, PathBuf};

use crate::{ComputeError, DesignError, ModelId, NanoError, OcrError, SdxlError, WeightsError};

/// Anything that keeps a poster from being made. Each prints as one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The design is at fault.
    #[error(transparent)]
    Design(#[from] DesignError),
    /// An option is out of range, or does not go with the others.
    #[error("{0}")]
    Options(String),
    /// The device is.
    #[error(transparent)]
    Compute(#[from] ComputeError),
    /// A file of tensors is.
    #[error(transparent)]
    Weights(#[from] WeightsError),
    /// SDXL's files or the authors' are.
    #[error(transparent)]
    Sdxl(#[from] SdxlError),
    /// A small model's file is.
    #[error(transparent)]
    Nano(#[from] NanoError),
    /// The judge is missing, or failed.
    #[error(transparent)]
    Ocr(#[from] OcrError),
    /// A picture, or a benchmark's folder, cannot be used.
    #[error("{path}: {reason}")]
    File {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },
    /// A picture has no record of its design, or one that does not fit it.
    #[error("{0}")]
    Record(String),
    /// A picture was made by this model, which is not the one loaded. [`Options::any_model`](crate::Options) allows that.
    #[error("it was made by another model ({0}); give that as --model, or any model that should take its place")]
    OtherModel(ModelId),
    /// A stage gave something other than numbers.
    #[error("{stage} gave values that are not finite; check the weights and any LoRA, or try --dtype f32")]
    NotFinite {
        /// Such as `the VAE`.
        stage: String,
    },
    /// The callback asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// A path cannot be read or written.
    #[error("{path}: {cause}")]
    Io {
        /// The file or the folder.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }
}
