//! The glyph text encoder: the prompt, its byte tokens and spans, ByT5, and the mapper into SDXL's space.

mod blocks;
mod encoder;
mod files;
mod fonts;
mod mapper;
mod prompt;
mod sequences;
#[cfg(feature = "train")]
mod training;

pub use blocks::T5Sizes;
pub use encoder::ByteEncoder;
pub use files::{GlyphFiles, Part};
pub use fonts::FontTable;
pub use mapper::Mapper;
pub use prompt::{Clause, END_OF_TEXT, FIRST_FONT_TOKEN, GlyphPrompt, TOKEN_LIMIT, byte_tokens};
pub use sequences::Sequences;
#[cfg(feature = "train")]
pub use training::{EncoderRecipe, StartingEncoder, prompt_of};
