use std::path::PathBuf;

use crate::{ComputeError, DesignError, NanoError, SdxlError, WeightsError};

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
