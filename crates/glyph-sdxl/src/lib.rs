//! Posters whose text is spelled right.
//!
//! ```
//! use glyph_sdxl::{Design, Options, Pipeline, TextBox};
//!
//! let design = Design::new("Poster. A bakery window at sunrise.")
//!     .text(TextBox::new("Crème brûlée").at([0.1, 0.1, 0.8, 0.2]).color("saddlebrown")?);
//! let poster = Pipeline::embedded()?.generate(&design, &Options::default())?;
//! assert_eq!(poster.image.dimensions(), (512, 512));
//! # Ok::<(), glyph_sdxl::Error>(())
//! ```
//!
//! [`Pipeline::builder`] loads SDXL and the Glyph-SDXL-v2 weights instead of the embedded model. The library never
//! prints: progress goes through a callback, and warnings come back with the result.

mod builder;
mod checker;
mod error;
mod noise;
mod options;
mod pipeline;
mod poster;
#[cfg(feature = "train")]
pub mod train;

pub use builder::PipelineBuilder;
pub use checker::Checker;
pub use error::Error;
#[cfg(feature = "train")]
pub use glyph_data as data;
pub use glyph_design::{Color, Design, DesignError, Language, Rect, Size, TextBox, Warning};
pub use glyph_diffusion::{Sampler, SdxlError};
pub use glyph_nano::NanoError;
pub use glyph_nn::{Compute, ComputeError, DeviceChoice, Precision, WeightsError};
pub use image::RgbImage;
pub use noise::Noise;
pub use options::Options;
pub use pipeline::{Pipeline, Progress};
pub use poster::{Poster, save_png};
