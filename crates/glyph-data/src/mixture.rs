//! Which languages samples are in, and which fonts draw each.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use glyph_augment::Augmenter;
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::{DataError, DataSettings, Font, Language, SimilarShapes};

/// Stands for samples whose boxes are in different languages.
pub(crate) const MIXED: &str = "mixed";
/// The paper's, in per cent.
const SHARES: [(&str, f64); 11] = [
    ("zh", 30.0),
    (MIXED, 20.0),
    ("en", 10.0),
    ("ru", 10.0),
    ("ja", 10.0),
    ("ko", 10.0),
    ("fr", 2.0),
    ("de", 2.0),
    ("es", 2.0),
    ("pt", 2.0),
    ("it", 2.0),
];
/// That of a language which the paper lacks.
const OTHER_SHARE: f64 = 10.0;

/// A language, with the fonts that suit it.
pub(crate) struct Script {
    pub language: Language,
    pub fonts: Vec<Arc<Font>>,
    similar: OnceLock<SimilarShapes>,
}

impl Script {
    fn new(mut language: Language, shared_fonts: &[Arc<Font>], wordfreq: Option<&Path>) -> Result<Self, DataError> {
        wordfreq.into_iter().try_for_each(|folder| language.use_wordfreq(folder))?;
        let mut fonts = if language.fonts.is_empty() { shared_fonts.to_vec() } else { Font::find(&language.fonts)? };
        fonts.retain(|font| font.suits(&language));
        if fonts.is_empty() {
            let advice = "give a font that does, or leave the language out";
            return Err(DataError::Fonts(format!("no font has the characters of {}; {advice}", language.code)));
        }
        Ok(Self { language, fonts, similar: OnceLock::new() })
    }

    /// See [`Augmenter::negatives`].
    pub fn negatives(
        &self,
        text: &str,
        count: usize,
        usable: impl FnMut(&str) -> bool,
        random: &mut impl Rng,
    ) -> Option<Vec<String>> {
        let Language { edits, characters, words, .. } = &self.language;
        let shapes = || self.similar.get_or_init(|| SimilarShapes::new(&self.fonts[0], characters));
        Augmenter { edits, characters, words, similar: &|character| shapes().of(character).to_vec() }
            .negatives(text, count, usable, random)
    }
}

pub(crate) struct Mixture {
    pub scripts: Vec<Script>,
    /// A script's number, or none for the mixed set, and its share.
    pub shares: Vec<(Option<usize>, f64)>,
}

/// `NAME` or `NAME:SHARE`. A path may have colons of its own.
fn name_and_share(entry: &str) -> Result<(&str, Option<f64>), DataError> {
    match entry.rsplit_once(':').and_then(|(name, share)| Some((name, share.trim().parse::<f64>().ok()?))) {
        Some((name, share)) if share > 0.0 && share <= 1e6 => Ok((name.trim(), Some(share))),
        Some(_) => Err(DataError::Settings(format!("{entry}: a share must be above 0, and at most a million"))),
        None => Ok((entry.trim(), None)),
    }
}

impl Language {
    /// One of the ten by its code, or the one in a `.toml` file.
    pub fn named(name: &str) -> Result<Self, DataError> {
        if name.to_lowercase().ends_with(".toml") {
            return Self::open(name.as_ref());
        }
        Self::bundled(name).ok_or_else(|| {
            let known = SHARES.map(|(code, _)| code).join(", ");
            DataError::Settings(format!(
                "unknown language {name:?}; choose among {known}, or give a language's .toml file"
            ))
        })
    }
}

impl Mixture {
    pub fn new(settings: &DataSettings) -> Result<Self, DataError> {
        let fonts = if settings.fonts.is_empty() { Font::bundled() } else { Font::find(&settings.fonts)? };
        let script = |name| Script::new(Language::named(name)?, &fonts, settings.wordfreq.as_deref());
        let entries: Vec<_> = match settings.languages.is_empty() {
            true => SHARES.map(|(code, _)| (code, None)).into(),
            false => settings.languages.iter().map(|entry| name_and_share(entry)).collect::<Result<_, _>>()?,
        };
        let (mut scripts, mut shares, mut codes) = (Vec::new(), Vec::new(), Vec::new());
        for (name, share) in entries {
            let script = (!name.eq_ignore_ascii_case(MIXED)).then(|| script(name)).transpose()?;
            let code = script.as_ref().map_or(MIXED, |script| &script.language.code).to_string();
            if codes.contains(&code) {
                return Err(DataError::Settings(format!("the language {code} is named twice")));
            }
            let usual = SHARES.iter().find(|(known, _)| *known == code).map_or(OTHER_SHARE, |&(_, share)| share);
            shares.push((script.as_ref().map(|_| scripts.len()), share.unwrap_or(usual)));
            scripts.extend(script);
            codes.push(code);
        }
        if scripts.is_empty() {
            let all = SHARES.iter().filter(|(code, _)| *code != MIXED);
            scripts = all.map(|(code, _)| script(code)).collect::<Result<_, _>>()?;
        }
        Ok(Self { scripts, shares })
    }

    /// The script of a whole sample, or none if it is mixed.
    pub fn draw(&self, random: &mut impl Rng) -> Option<&Script> {
        let (index, _) = self.shares.choose_weighted(random, |&(_, share)| share).expect("the shares are positive");
        index.map(|index| &self.scripts[index])
    }
}
