//! The pixel Transformer of Mulla et al. 2025, which draws a caption pixel by pixel, and metrics for any generated images.
//!
//! A text encoder reads the caption, a causal decoder draws a small grid in a palette's colours, and a refiner enlarges
//! that to 256×256. InceptionV3 teaches the encoder while it is trained, and describes pictures for the metrics.

mod block;
mod decoding;
mod grid;
mod inception;
mod matcher;
pub mod metrics;
mod model;
mod palette;
mod refiner;
mod sizes;
mod text_encoder;
mod training;
mod transformer;
mod vocabulary;

pub use decoding::Sampling;
pub use inception::{Inception, InceptionFile, Seen};
pub use model::PixelModel;
pub use palette::Palette;
pub use sizes::Sizes;
pub use training::{PixelData, PixelRecipe, PixelTraining};
pub use transformer::Transformer;
pub use vocabulary::Vocabulary;

/// The side of a finished picture.
pub const SIDE: u32 = 256;

/// A picture cannot be drawn or measured. Each prints as one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PixelError {
    /// A model's file is at fault.
    #[error(transparent)]
    Weights(#[from] glyph_nn::WeightsError),
    /// A picture or its folder is.
    #[error(transparent)]
    Data(#[from] glyph_data::DataError),
    /// The device is.
    #[error(transparent)]
    Compute(#[from] glyph_nn::ComputeError),
    /// What was asked for cannot be done.
    #[error("{0}")]
    Request(String),
    /// This network gave something other than numbers.
    #[error("{0} gave values that are not finite; check its weights")]
    NotFinite(&'static str),
}
