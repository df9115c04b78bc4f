//! The embedded model: a small stand-in for Glyph-SDXL, made of the same encoder, blocks and region attention.
//! It is told where each character goes, and draws every pixel itself. `model/README.md` is its model card.
//!
//! [`Fusion`] is a second small model, which is told only where each box is.

mod canvas;
mod catalog;
mod fusion;
mod layout;
mod look;
mod model;
mod network;
mod sheet;
mod stylist;
#[cfg(feature = "train")]
mod training;

pub use canvas::Canvas;
pub use catalog::Catalog;
pub use fusion::{Fusion, FusionCatalog, FusionFile, FusionLayout};
#[cfg(feature = "train")]
pub use fusion::{FusionRecipe, FusionTraining};
pub use layout::{Layout, SIDES, SetBox};
pub use look::Look;
pub use model::{Nano, NanoFile, SmallFile};
pub use sheet::Reading;
pub use stylist::{Brief, Stylist};
#[cfg(feature = "train")]
pub use training::{Additions, NanoRecipe, NanoTraining};

/// A file cannot be used as a small model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NanoError {
    /// It is some other file.
    #[error("{path} is not a model that `glyph-sdxl train diffusion` wrote: {reason}")]
    Format {
        /// The file or the folder.
        path: std::path::PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Its tensors are at fault.
    #[error(transparent)]
    Weights(#[from] glyph_nn::WeightsError),
}
