//! A poster's design as checked data: boxes, colours, fonts, languages and the layout of text. No tensors.

mod arrange;
mod color;
mod design;
mod encoding;
mod error;
mod file;
mod geometry;
mod language;
mod metrics;
mod palette;
mod spelling;
mod typeset;
mod warning;

pub use color::Color;
pub use design::{Design, PlacedBox, TextBox};
pub use encoding::decode_text;
pub use error::DesignError;
pub use geometry::{Rect, Size};
pub use language::Language;
pub use metrics::{Estimate, FontMetrics, GlyphMetrics, Measure};
pub use palette::TableColor;
pub use spelling::nearest_names;
pub use typeset::{PlacedCharacter, TEXT_SIZES, Typeset};
pub use warning::Warning;
