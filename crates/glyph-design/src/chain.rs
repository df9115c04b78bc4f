//! Several fonts for one text, each filling the gaps of those before it.

use crate::{FontMetrics, Language, Measure};

/// Fonts in the order in which a character is looked for.
#[derive(Clone, Debug)]
pub struct FontChain<'a> {
    fonts: &'a [FontMetrics],
    order: Vec<usize>,
}

impl<'a> FontChain<'a> {
    /// First `chosen`, then the fonts that are made for the language, then those that have all of `text`.
    /// There must be a font.
    pub fn new(fonts: &'a [FontMetrics], chosen: Option<usize>, text: &str, language: Language) -> Self {
        // China, Japan and Korea draw some of the same characters differently.
        let telltale = match language {
            Language::Chinese => "这",
            Language::Japanese => "の",
            Language::Korean => "한",
            _ => "",
        };
        let mut order: Vec<_> = (0..fonts.len()).collect();
        order.sort_by_cached_key(|&at| (chosen != Some(at), [telltale, text].map(|it| fonts[at].lacks(it).is_some())));
        Self { fonts, order }
    }

    /// The place among the fonts of the one that is tried first.
    pub fn first(&self) -> usize {
        self.order[0]
    }

    /// The place among the fonts of the one that draws a character, if any has it.
    pub fn font_of(&self, character: char) -> Option<usize> {
        let has = |&at: &usize| character.is_whitespace() || self.fonts[at].glyphs.contains_key(&character);
        self.order.iter().copied().find(has)
    }

    fn metrics(&self, character: char) -> &FontMetrics {
        &self.fonts[self.font_of(character).unwrap_or(self.first())]
    }
}

impl Measure for FontChain<'_> {
    fn advance(&self, character: char) -> f32 {
        self.metrics(character).advance(character)
    }

    fn kerning(&self, left: char, right: char) -> f32 {
        if self.font_of(left) == self.font_of(right) { self.metrics(left).kerning(left, right) } else { 0.0 }
    }

    fn ink(&self, character: char) -> [f32; 4] {
        self.metrics(character).ink(character)
    }
}
