//! The fonts and characters that a run teaches.

use std::sync::Arc;

use glyph_data::{ALPHABET, DataError, Font, Language};
use glyph_design::FontMetrics;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use unicode_normalization::char::is_combining_mark;

use crate::sheet::Glyph;

/// The bundled fonts that every such model has.
const ALPHABETIC_FONTS: usize = 5;

pub struct Repertoire {
    /// In the order of their tokens.
    pub fonts: Vec<(Arc<Font>, FontMetrics)>,
    /// What the model that it starts from lacks.
    new: Vec<Glyph>,
}

/// The model sets whole characters side by side, from left to right.
fn needs_shaping(character: char) -> bool {
    is_combining_mark(character) || ('\u{590}'..='\u{8ff}').contains(&character)
}

impl Repertoire {
    /// `known` keeps its order and all its characters. Each font also learns what it has of the alphabet, and each
    /// language that it suits.
    pub fn new(known: &[FontMetrics], added: &[std::path::PathBuf], languages: &[Language]) -> Result<Self, DataError> {
        let mut fonts = Font::bundled();
        fonts.truncate(ALPHABETIC_FONTS);
        fonts.extend(Font::find(
            &added.iter().chain(languages.iter().flat_map(|it| &it.fonts)).cloned().collect::<Vec<_>>(),
        )?);
        let place = |font: &Arc<Font>| known.iter().position(|metrics| metrics.name == font.name());
        fonts.sort_by_key(|font| place(font).unwrap_or(known.len()));
        for language in languages {
            if language.words.iter().any(|word| word.contains(needs_shaping)) {
                let reason = "has marks, or runs from right to left, and this model only sets letters side by side";
                return Err(DataError::Settings(format!("{} {reason}; train `fusion` or `sdxl` on it", language.code)));
            }
            if !fonts.iter().any(|font| font.suits(language)) {
                return Err(DataError::Fonts(format!(
                    "no font has the characters of {}; give one that does",
                    language.code
                )));
            }
        }

        let measure = |font: Arc<Font>| {
            let suited = languages.iter().filter(|language| font.suits(language));
            let written = suited.flat_map(|it| it.characters.iter().chain(&it.punctuation)).flat_map(|it| it.chars());
            let old = place(&font).into_iter().flat_map(|index| known[index].glyphs.keys().copied());
            let metrics = font.metrics(
                ALPHABET.lines().flat_map(str::chars).chain(written).chain(old).filter(|&it| !needs_shaping(it)),
            );
            (font, metrics)
        };
        let fonts: Vec<_> = fonts.into_par_iter().map(measure).collect();
        for (index, old) in known.iter().enumerate() {
            let kept =
                |now: &FontMetrics| now.name == old.name && old.glyphs.keys().all(|it| now.glyphs.contains_key(it));
            if !fonts.get(index).is_some_and(|(_, now)| kept(now)) {
                return Err(DataError::Fonts(format!(
                    "the model would forget its font {}; give it in `data.fonts`",
                    old.name
                )));
            }
        }
        if let Some((font, _)) = fonts.iter().find(|(_, metrics)| metrics.glyphs.keys().all(|it| *it == ' ')) {
            return Err(DataError::Fonts(format!("{} has no character to learn; give its language too", font.name())));
        }
        let glyphs = fonts
            .iter()
            .enumerate()
            .flat_map(|(font, (_, it))| it.glyphs.keys().map(move |&character| (font, character)));
        let is_new = |&(font, character): &Glyph| {
            !known.is_empty()
                && character != ' '
                && known.get(font).is_none_or(|old| !old.glyphs.contains_key(&character))
        };
        Ok(Self { new: glyphs.filter(is_new).collect(), fonts })
    }

    /// Half of the draws go to what is new, and the rest keep the old from being forgotten.
    pub fn draw(&self, random: &mut ChaCha8Rng) -> Glyph {
        if !self.new.is_empty() && random.random() {
            return *self.new.choose(random).expect("it is not empty");
        }
        let font = random.random_range(0..self.fonts.len());
        // Plain letters and digits make up most text, so they get a second chance.
        let mut pick = || {
            *self.fonts[font].1.glyphs.keys().filter(|it| **it != ' ').choose(random).expect("a font has characters")
        };
        (font, Some(pick()).filter(char::is_ascii_alphanumeric).unwrap_or_else(pick))
    }
}
