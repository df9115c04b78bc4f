//! One slip of spelling.

use std::ops::Range;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, RngExt};
use serde::Deserialize;
use unicode_segmentation::UnicodeSegmentation;

use crate::Augmenter;

/// A kind of slip. The counts are those of the authors' code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    /// One character becomes another.
    ReplaceCharacter,
    /// One character appears 2 to 6 times.
    RepeatCharacter,
    /// One character is lost.
    DropCharacter,
    /// 1 to 6 characters are added at one place.
    AddCharacters,
    /// One word is garbled by several of the four edits above.
    ReplaceWord,
    /// One word appears 3 to 5 times.
    RepeatWord,
    /// 1 to 4 words are lost.
    DropWords,
    /// A word of the language is added.
    AddWord,
    /// One character becomes one that looks like it.
    SimilarShape,
}

use Edit::*;

impl Edit {
    /// What the paper does to languages with an alphabet.
    pub const ALPHABETIC: [Self; 8] =
        [ReplaceCharacter, RepeatCharacter, DropCharacter, AddCharacters, ReplaceWord, RepeatWord, DropWords, AddWord];

    /// Nothing if the text offers no place for it. The result may equal the text, or be empty.
    pub(crate) fn apply(self, text: &str, material: &Augmenter, random: &mut impl Rng) -> Option<String> {
        let place = match self {
            ReplaceWord | RepeatWord | DropWords | AddWord => words(text).choose(random)?,
            SimilarShape => {
                characters(text).filter(|it| !(material.similar)(&text[it.clone()]).is_empty()).choose(random)?
            }
            _ => characters(text).choose(random)?,
        };
        let old = &text[place.clone()];
        let new = match self {
            ReplaceCharacter => material.characters.choose(random)?.clone(),
            RepeatCharacter => old.repeat(random.random_range(2..=6)),
            DropCharacter => String::new(),
            AddCharacters => {
                let added = (0..random.random_range(1..=6)).map(|_| material.characters.choose(random).cloned());
                beside(old, "", &added.collect::<Option<String>>()?, random)
            }
            ReplaceWord => {
                (0..random.random_range(0..characters(old).count()).max(1)).try_fold(old.to_string(), |word, _| {
                    let edit = Self::ALPHABETIC[..4].choose(random)?;
                    edit.apply(&word, material, random)
                })?
            }
            RepeatWord => vec![old; random.random_range(3..=5)].join(" "),
            DropWords => return drop_words(text, random),
            AddWord => beside(old, " ", material.words.choose(random)?, random),
            SimilarShape => (material.similar)(old).choose(random)?.clone(),
        };
        Some([&text[..place.start], &new, &text[place.end..]].concat())
    }
}

fn beside(old: &str, gap: &str, added: &str, random: &mut impl Rng) -> String {
    if random.random() { [old, gap, added] } else { [added, gap, old] }.concat()
}

/// At least one word is left.
fn drop_words(text: &str, random: &mut impl Rng) -> Option<String> {
    let count = (1..words(text).count().min(5)).choose(random)?;
    let mut text = text.to_string();
    for _ in 0..count {
        text.replace_range(words(&text).choose(random)?, "");
    }
    Some(text)
}

/// Where each grapheme is that is not white space.
fn characters(text: &str) -> impl Iterator<Item = Range<usize>> {
    let inked = text.grapheme_indices(true).filter(|(_, grapheme)| !grapheme.trim().is_empty());
    inked.map(|(start, grapheme)| start..start + grapheme.len())
}

/// Where each run of such graphemes is.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut characters = characters(text).peekable();
    std::iter::from_fn(move || {
        let mut word = characters.next()?;
        while let Some(next) = characters.next_if(|next| next.start == word.end) {
            word.end = next.end;
        }
        Some(word)
    })
}
