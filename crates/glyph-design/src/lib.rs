//! A poster's design as checked data: boxes, colours, fonts, languages and the layout of text. No tensors.

mod area;
mod arrange;
mod chain;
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
mod translations;
mod typeset;
mod warning;

pub use area::Area;
pub use chain::FontChain;
pub use color::Color;
pub use design::{Design, PlacedBox, TextBox};
pub use encoding::{decode_text, read_json};
pub use error::DesignError;
pub use geometry::{Rect, Size};
pub use language::Language;
pub use metrics::{Estimate, FontMetrics, GlyphMetrics, Measure};
pub use palette::TableColor;
pub use spelling::{find_name, nearest_names};
pub use translations::Translation;
pub use typeset::{PlacedCharacter, TEXT_SIZES, Typeset};
pub use warning::Warning;
