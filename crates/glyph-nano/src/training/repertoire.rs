//! The fonts and characters that a run teaches.

use std::collections::HashSet;
use std::sync::Arc;

use glyph_data::{ALPHABET, DataError, FIRST_SQUARE, Font, Language, SQUARE_MARKS};
use glyph_design::FontMetrics;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use unicode_normalization::char::is_combining_mark;

use crate::Catalog;
use crate::sheet::Glyph;

/// The bundled fonts that every such model has. It has the others if it learns a language that needs them.
const ALPHABETIC_FONTS: usize = 5;

pub struct Repertoire {
    /// In the order of their tokens.
    pub fonts: Vec<(Arc<Font>, FontMetrics)>,
    /// What the network imagines from its bytes.
    pub imagined: Pool,
    /// What it has a row in its memory for, in the order of the rows.
    pub remembered: Pool,
}

#[derive(Default)]
pub struct Pool {
    /// What the model that the run starts from has,
    pub old: Vec<Glyph>,
    /// and what it lacks.
    pub new: Vec<Glyph>,
}

impl Pool {
    /// Half of the draws go to what is new, and the rest keep the old from being forgotten.
    pub fn draw(&self, random: &mut ChaCha8Rng) -> Option<Glyph> {
        let from_new = self.old.is_empty() || !self.new.is_empty() && random.random();
        let mut pick = || if from_new { &self.new } else { &self.old }.choose(random).copied();
        // Plain letters and digits make up most text, so they get a second chance.
        pick().filter(|(_, character)| character.is_ascii_alphanumeric()).or_else(pick)
    }
}

/// The model sets whole characters side by side, from left to right.
fn needs_shaping(character: char) -> bool {
    is_combining_mark(character) || ('\u{590}'..='\u{8ff}').contains(&character)
}

impl Repertoire {
    /// The fonts of `start` keep their order and all their characters. Each font also learns what it has of the alphabet,
    /// and each language that it suits.
    pub fn new(
        start: Option<&Catalog>,
        added: &[std::path::PathBuf],
        languages: &[Language],
    ) -> Result<Self, DataError> {
        let known = start.map_or(&[][..], |start| &start.fonts);
        let mut fonts = Font::of_the_embedded_model();
        let square = fonts.split_off(ALPHABETIC_FONTS);
        // `japanese` is there for its shapes, so `cjk` leaves it the language that both suit.
        let suits = |font: &Font, language: &Language| {
            font.suits(language)
                && !(font.name() == "cjk" && square.iter().any(|it| it.name() != "cjk" && it.suits(language)))
        };
        let unserved: Vec<_> = languages.iter().filter(|language| !fonts.iter().any(|it| it.suits(language))).collect();
        let needed = |font: &&Arc<Font>| {
            known.iter().any(|old| old.name == font.name()) || unserved.iter().any(|language| suits(font, language))
        };
        fonts.extend(square.iter().filter(needed).cloned());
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
            let suited = languages.iter().filter(|language| suits(&font, language));
            let written = suited.flat_map(|it| it.characters.iter().chain(&it.punctuation)).flat_map(|it| it.chars());
            let old = place(&font).into_iter().flat_map(|index| known[index].glyphs.keys().copied());
            let mut characters: Vec<_> = ALPHABET.lines().flat_map(str::chars).chain(written).chain(old).collect();
            if characters.iter().any(|&it| it >= FIRST_SQUARE) {
                // The rare kana go only with the others.
                let has_kana = characters.contains(&'の');
                characters.extend(SQUARE_MARKS.chars().filter(|it| has_kana || !it.is_alphabetic()));
            }
            let metrics = font.metrics(characters.into_iter().filter(|&it| !needs_shaping(it)));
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
        let (mut imagined, mut remembered) = (Pool::default(), Pool::default());
        remembered.old.extend(start.into_iter().flat_map(Catalog::rows));
        let has_row: HashSet<_> = remembered.old.iter().copied().collect();
        for (font, (_, metrics)) in fonts.iter().enumerate() {
            for &character in metrics.glyphs.keys().filter(|&&it| it != ' ' && !has_row.contains(&(font, it))) {
                let pool = match known.get(font).is_some_and(|old| old.glyphs.contains_key(&character)) {
                    true => &mut imagined.old,
                    false if character >= FIRST_SQUARE => &mut remembered.new,
                    false => &mut imagined.new,
                };
                pool.push((font, character));
            }
        }
        Ok(Self { fonts, imagined, remembered })
    }

    /// As a [`Catalog`] lists the rows of the memory.
    pub fn runs(&self) -> Vec<(usize, String)> {
        let runs =
            [&self.remembered.old, &self.remembered.new].into_iter().flat_map(|it| it.chunk_by(|a, b| a.0 == b.0));
        runs.map(|run| (run[0].0, run.iter().map(|glyph| glyph.1).collect())).collect()
    }
}
