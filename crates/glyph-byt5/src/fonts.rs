//! The fonts that an encoder has tokens for.

use std::collections::BTreeSet;

use glyph_design::{Color, DesignError, Language, PlacedBox, TableColor, Warning, find_name, nearest_names};
use serde::{Deserialize, Serialize};

use crate::{Clause, FIRST_FONT_TOKEN, GlyphPrompt};

/// The places in the authors' table of the Latin fonts that they also trained on Russian.
#[rustfmt::skip]
const WITH_CYRILLIC: [usize; 160] = [
    3, 6, 10, 15, 18, 22, 24, 28, 31, 34, 35, 36, 37, 41, 44, 45, 50, 52, 53, 55, 57, 58, 69, 71, 72, 83, 85, 87,
    88, 91, 99, 106, 109, 114, 115, 116, 119, 123, 129, 130, 139, 140, 142, 143, 144, 153, 156, 163, 164, 167, 168,
    169, 172, 173, 174, 180, 184, 187, 190, 192, 193, 194, 196, 197, 203, 207, 209, 210, 216, 217, 218, 219, 220,
    223, 228, 230, 234, 235, 239, 241, 242, 244, 245, 247, 248, 249, 251, 261, 263, 264, 268, 270, 275, 276, 278,
    285, 288, 299, 300, 303, 308, 314, 318, 320, 321, 325, 329, 331, 332, 335, 340, 341, 344, 345, 352, 353, 364,
    366, 370, 375, 380, 385, 386, 388, 389, 390, 392, 399, 401, 407, 411, 413, 417, 427, 428, 430, 431, 433, 435,
    436, 437, 439, 440, 460, 463, 464, 466, 467, 468, 469, 475, 477, 478, 485, 488, 491, 497, 498, 505, 507,
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Font {
    name: String,
    /// Those that it was trained on. The authors' table does not say.
    characters: Option<String>,
}

impl Font {
    /// The first character of `text` that it is known not to have been trained on.
    fn lacks(&self, text: &str) -> Option<char> {
        let known = self.characters.as_ref()?;
        text.chars().find(|&character| !character.is_whitespace() && !known.contains(character))
    }
}

/// Fonts, in the order of their tokens. It only ever grows at its end, so a font keeps its token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FontTable(Vec<Font>);

fn prefix(language: Language) -> &'static str {
    match language {
        Language::Chinese => "cn-",
        Language::Japanese => "jp-",
        Language::Korean => "kr-",
        _ => "en-",
    }
}

impl FontTable {
    pub(crate) fn of_names(names: impl Iterator<Item = String>) -> Self {
        Self(names.map(|name| Font { name, characters: None }).collect())
    }

    /// In order.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(|font| font.name.as_str())
    }

    /// The number of tokens in all.
    pub fn vocabulary(&self) -> usize {
        FIRST_FONT_TOKEN + self.0.len()
    }

    /// Appends a font, or adds to the characters of one that is there.
    pub fn add(&mut self, name: String, mut characters: BTreeSet<char>) {
        let Some(font) = self.0.iter_mut().find(|font| font.name == name) else {
            return self.0.push(Font { name, characters: Some(characters.into_iter().collect()) });
        };
        if let Some(known) = &mut font.characters {
            characters.extend(known.chars());
            *known = characters.into_iter().collect();
        }
    }

    /// The prompt for some boxes. One that names no colour gets `usual`.
    pub fn prompt(
        &self,
        boxes: &[PlacedBox],
        usual: Color,
        warnings: &mut Vec<Warning>,
    ) -> Result<GlyphPrompt, DesignError> {
        let mut clauses = Vec::new();
        for placed in boxes {
            let (number, wanted) = (placed.number, placed.color.unwrap_or(usual));
            let (color, font) = (TableColor::nearest(wanted), self.choose(placed, warnings)?);
            if color.color().differs_visibly(wanted) {
                warnings.push(Warning::ColorChanged { number, color: wanted, replacement: color });
            }
            if let Some((font, character)) =
                self.0.get(font).and_then(|it| Some((it.name.clone(), it.lacks(&placed.text)?)))
            {
                warnings.push(Warning::Untrained { number, font, character });
            }
            clauses.push(Clause { text: &placed.text, color, font });
        }
        GlyphPrompt::new(&clauses)
    }

    /// The place of a box's font, or of the first one for its text.
    fn choose(&self, placed: &PlacedBox, warnings: &mut Vec<Warning>) -> Result<usize, DesignError> {
        let (number, script) = (placed.number, Language::of_script(&placed.text));
        // One of the authors' fonts is known only by its name and its place.
        let suits = |index: usize| match (script, &self.0[index].name) {
            // Han without kana could as well be Japanese.
            (Language::Chinese, name) => name.starts_with("cn-") || name.starts_with("jp-"),
            (Language::Russian, _) => WITH_CYRILLIC.contains(&index),
            (_, name) => name.starts_with(prefix(script)) || !placed.text.contains(char::is_alphabetic),
        };
        let Some(font) = placed.font.clone() else {
            let first = |language| self.names().position(|name| name.starts_with(prefix(language)));
            let trained =
                self.0.iter().position(|font| font.characters.is_some() && font.lacks(&placed.text).is_none());
            // A design's language does not hold for a box that is plainly in another script.
            let stated = first(placed.language).filter(|&index| script == Language::English || suits(index));
            return trained
                .or(stated)
                .or(first(script))
                .or(self.0.first().map(|_| 0))
                .ok_or_else(|| DesignError::UnknownFont { number, font: "any".into(), nearest: Vec::new() });
        };
        let Some(index) = find_name(&font, self.names()) else {
            return Err(DesignError::UnknownFont { number, nearest: nearest_names(&font, self.names(), 3), font });
        };
        if self.0[index].characters.is_none() && !suits(index) {
            warnings.push(Warning::OtherScript { number, font, language: script });
        }
        Ok(index)
    }
}
