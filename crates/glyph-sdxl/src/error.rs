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
    #[allow(missing_docs)]
    File { path: PathBuf, reason: String },
    /// A picture has no record of its design, or one that does not fit it.
    #[error("{0}")]
    Record(String),
    /// A picture was made by this model, which is not the one loaded. [`Options::any_model`](crate::Options) allows that.
    #[error("it was made by another model ({0}); give that as --model, or any model that should take its place")]
    OtherModel(ModelId),
    /// The image came out as something other than numbers.
    #[error("the model's output is not finite; check its weights and the guidance, or use f32")]
    NotFinite,
    /// The callback asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// A path cannot be read or written.
    #[error("{path}: {cause}")]
    #[allow(missing_docs)]
    Io { path: PathBuf, cause: std::io::Error },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }
}
