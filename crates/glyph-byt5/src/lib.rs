//! The glyph text encoder: the prompt, its byte tokens and spans, ByT5, and the mapper into SDXL's space.

mod blocks;
mod encoder;
mod mapper;
mod prompt;

pub use blocks::T5Sizes;
pub use encoder::ByteEncoder;
pub use mapper::Mapper;
pub use prompt::{Clause, END_OF_TEXT, FIRST_FONT_TOKEN, GlyphPrompt, TOKEN_LIMIT, byte_tokens};
