//! What a generator's samples are made of, for a model's tables and a run's fingerprint.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::backgrounds::Backgrounds;
use crate::layouts::Layouts;
use crate::mixture::Script;
use crate::{DataError, Generator, Language};

/// Stands for some bytes in a fingerprint.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes.as_ref()))
}

impl Language {
    /// Changes if anything does that samples depend on, except for the fonts.
    pub fn digest(&self) -> String {
        let Self { words, characters, punctuation, spaces, edits, avoid_fonts, unit, .. } = self;
        digest(json!([words, characters, punctuation, spaces, avoid_fonts, format!("{edits:?} {unit:?}")]).to_string())
    }
}

impl Generator {
    /// Each language's code, and how many words and fonts it has.
    pub fn languages(&self) -> impl Iterator<Item = (&str, usize, usize)> {
        self.mixture.scripts.iter().map(|it| (it.language.code.as_str(), it.language.words.len(), it.fonts.len()))
    }

    pub(crate) fn language_files(&self) -> impl Iterator<Item = &Language> {
        self.mixture.scripts.iter().map(|script| &script.language)
    }

    pub(crate) fn fonts(&self) -> BTreeMap<String, BTreeSet<char>> {
        let mut fonts = BTreeMap::<_, BTreeSet<_>>::new();
        for Script { language, fonts: suited, .. } in &self.mixture.scripts {
            let written = match self.layouts {
                Layouts::OneWord(_) => language.words.concat(),
                _ => language.characters.concat() + &language.punctuation.concat() + "0123456789",
            };
            for font in suited {
                fonts.entry(font.name().into()).or_default().extend(written.chars().filter(|&it| font.has(it)));
            }
        }
        fonts
    }

    pub(crate) fn describe(&self, recipe: &mut Value) -> Result<(), DataError> {
        let fonts = self.mixture.scripts.iter().flat_map(|script| &script.fonts).map(|font| (font.name(), font));
        let fonts =
            fonts.collect::<BTreeMap<_, _>>().into_iter().map(|(name, font)| (name.into(), font.digest().into()));
        let languages = self.language_files().map(|language| (language.code.clone(), language.digest().into()));
        let order: Vec<_> = self.language_files().map(|language| &language.code).collect();
        recipe["fonts"] = fonts.collect::<Map<_, _>>().into();
        recipe["languages"] = languages.collect::<Map<_, _>>().into();
        recipe["shares"] = digest(json!([order, self.mixture.shares]).to_string()).into();
        recipe["layouts"] = digest(format!("{:?}", self.layouts)).into();
        if let Backgrounds::Pictures(pictures) = &self.backgrounds {
            recipe["backgrounds"] = pictures.digest()?.into();
        }
        Ok(())
    }
}
