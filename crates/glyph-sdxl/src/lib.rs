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

pub mod benchmark;
mod builder;
mod checker;
mod color_space;
mod edit;
mod error;
mod noise;
mod options;
mod picture;
mod pipeline;
mod png_file;
mod poster;
mod record;
mod redraw;
mod sampling;
mod stamp;
#[cfg(feature = "train")]
pub mod train;
mod translate;
mod verify;

pub use builder::PipelineBuilder;
pub use checker::Checker;
pub use edit::Change;
pub use error::Error;
#[cfg(feature = "train")]
pub use glyph_data as data;
pub use glyph_design::{Color, Design, DesignError, Language, Rect, Size, TextBox, Translation, Warning, decode_text};
pub use glyph_diffusion::{Sampler, SdxlError};
pub use glyph_eval::{Judge, OcrError, Reader};
pub use glyph_nano::NanoError;
pub use glyph_nn::{
    Compute, ComputeError, DeviceChoice, Download, Precision, WeightsError, watch_downloads, write_whole,
};
#[cfg(feature = "pixel")]
pub use glyph_pixel as pixel;
pub use image::RgbImage;
pub use noise::Noise;
pub use options::Options;
pub use picture::Picture;
pub use pipeline::Pipeline;
pub use poster::{Poster, save_png};
pub use record::{ModelId, ModelKind, Record};
pub use redraw::MARGIN;
pub use sampling::{Progress, unobserved};
pub use verify::{Reading, Verdict, Verifier};
