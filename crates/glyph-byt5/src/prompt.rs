//! The glyph prompt, as token ids. It never exists as a string, so no text can turn into a control token.

use std::ops::Range;

use glyph_design::{DesignError, TableColor};

/// Ends every sequence.
pub const END_OF_TEXT: usize = 1;
const FIRST_BYTE_TOKEN: usize = 3;
pub(crate) const FIRST_COLOR_TOKEN: usize = 384;
/// The token of the font table's first row.
pub const FIRST_FONT_TOKEN: usize = FIRST_COLOR_TOKEN + TableColor::COUNT;
/// The most tokens that all the boxes of a design may take.
pub const TOKEN_LIMIT: usize = 511;

/// One token for each byte of UTF-8.
pub fn byte_tokens(text: &str) -> impl Iterator<Item = usize> {
    text.bytes().map(|byte| FIRST_BYTE_TOKEN + usize::from(byte))
}

/// What the prompt says about one box.
#[derive(Clone, Copy, Debug)]
pub struct Clause<'a> {
    /// The words.
    pub text: &'a str,
    /// Their colour.
    pub color: TableColor,
    /// The font's position in the font table.
    pub font: usize,
}

/// All the boxes of a design as one sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlyphPrompt {
    /// Ends with [`END_OF_TEXT`]. There is no padding, which would change nothing.
    pub ids: Vec<usize>,
    /// The tokens that each box owns.
    pub spans: Vec<Range<usize>>,
}

impl GlyphPrompt {
    /// `Text "{text}" in <color>, <font>. ` for each box.
    pub fn new(clauses: &[Clause]) -> Result<Self, DesignError> {
        let (mut ids, mut spans) = (Vec::new(), Vec::new());
        for Clause { text, color, font } in clauses {
            let start = ids.len();
            ids.extend(byte_tokens(&format!("Text \"{text}\" in ")));
            ids.push(FIRST_COLOR_TOKEN + color.index());
            ids.extend(byte_tokens(", "));
            ids.push(FIRST_FONT_TOKEN + font);
            ids.extend(byte_tokens(". "));
            spans.push(start..ids.len());
        }
        if let Some(index) = spans.iter().position(|span| span.end > TOKEN_LIMIT) {
            let unit = "tokens (one for each byte of UTF-8, and 17 for each box)";
            return Err(DesignError::TooLong { number: index + 1, needed: ids.len(), limit: TOKEN_LIMIT, unit });
        }
        ids.push(END_OF_TEXT);
        Ok(Self { ids, spans })
    }
}
