//! How much room characters take.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What layout needs to know of a font. Lengths are in ems, and y points up from the baseline.
pub trait Measure {
    /// How far a character moves the pen.
    fn advance(&self, character: char) -> f32;

    /// The change in that when `right` follows `left`.
    fn kerning(&self, left: char, right: char) -> f32;

    /// `[left, bottom, right, top]` of a character's ink, from the pen.
    fn ink(&self, character: char) -> [f32; 4];
}

/// An average font, for a model whose fonts are known only by name.
#[derive(Clone, Copy, Debug)]
pub struct Estimate;

impl Measure for Estimate {
    fn advance(&self, character: char) -> f32 {
        match character {
            ' ' => 0.28,
            '\u{2e80}'.. => 1.0,
            _ if character.is_uppercase() => 0.66,
            _ => 0.53,
        }
    }

    fn kerning(&self, _: char, _: char) -> f32 {
        0.0
    }

    fn ink(&self, character: char) -> [f32; 4] {
        [0.0, -0.2, self.advance(character), 0.8]
    }
}

/// A character's advance, and the `[left, bottom, right, top]` of its ink, in thousandths of an em.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GlyphMetrics(pub i16, pub [i16; 4]);

/// A font's measurements, without its outlines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FontMetrics {
    /// What designs call it.
    pub name: String,
    /// Its characters.
    pub glyphs: BTreeMap<char, GlyphMetrics>,
    /// By left and then right character, in thousandths of an em.
    pub kerning: BTreeMap<char, BTreeMap<char, i16>>,
}

impl FontMetrics {
    /// The first character of `text` that it does not have.
    pub fn lacks(&self, text: &str) -> Option<char> {
        text.chars().find(|character| !character.is_whitespace() && !self.glyphs.contains_key(character))
    }

    fn glyph(&self, character: char) -> GlyphMetrics {
        self.glyphs.get(&plain(character)).copied().unwrap_or_default()
    }
}

/// Every kind of space measures the same.
fn plain(character: char) -> char {
    if character.is_whitespace() { ' ' } else { character }
}

fn ems(thousandths: i16) -> f32 {
    f32::from(thousandths) / 1000.0
}

impl Measure for FontMetrics {
    fn advance(&self, character: char) -> f32 {
        ems(self.glyph(character).0)
    }

    fn kerning(&self, left: char, right: char) -> f32 {
        self.kerning.get(&plain(left)).and_then(|pairs| pairs.get(&plain(right))).copied().map_or(0.0, ems)
    }

    fn ink(&self, character: char) -> [f32; 4] {
        self.glyph(character).1.map(ems)
    }
}
