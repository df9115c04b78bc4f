//! Training data: glyph images and design images in any language, datasets on disk, and the characters, scenes and
//! captions that the embedded model learns from. No tensors.
//!
//! ```
//! use glyph_data::{DataSettings, Generator};
//!
//! let generator = Generator::new(&DataSettings { languages: vec!["de".into()], ..DataSettings::default() })?;
//! let group = generator.group(7, 15)?;
//! assert_eq!((group.len(), group[0].image.width()), (16, 224));
//! # Ok::<(), glyph_data::DataError>(())
//! ```

mod backgrounds;
mod caption;
mod dataset;
mod error;
mod files;
mod font;
mod generator;
mod hue;
mod language;
mod layouts;
mod lettering;
mod mixture;
mod motif;
mod prompts;
mod provenance;
mod sample;
mod samples;
mod scene;
mod shapes;
mod sheet;
mod similar;
mod typeface;
mod wordfreq;
mod wording;

pub use caption::caption;
pub use dataset::{Dataset, Pair, Pairs, Shard};
pub use error::DataError;
pub use files::parse_toml;
pub use font::Font;
pub use generator::{DataSettings, Generator, Kind};
pub use hue::Hue;
pub use language::{Language, Unit};
pub use lettering::{Lettering, PlacedGlyph, Setting};
pub use motif::Motif;
pub use prompts::Prompts;
pub use sample::{Annotation, Sample, Style};
pub use samples::{DataRecipe, Needs, Samples, anchor_languages, shuffled};
pub use scene::{LAYERS, Scene};
pub use sheet::picture_sheet;
pub use similar::SimilarShapes;
pub use typeface::{ALPHABET, Coverage, FIRST_SQUARE, SQUARE_MARKS};
