//! The paper's translation step: common words, to about a given length. They make no sense, and need not.

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, RngExt};
use unicode_segmentation::UnicodeSegmentation;

use crate::{Language, Unit};

/// How long a text is to be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Length {
    /// About this many graphemes.
    pub graphemes: usize,
    /// Never more than this, unless it is a single grapheme.
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    AsListed,
    Sentence,
    Title,
    Upper,
}

fn word(language: &Language, random: &mut impl Rng) -> String {
    let pick = |list: &[String], random: &mut _| list.choose(random).cloned().unwrap_or_default();
    match random.random_range(0..100) {
        digits @ 0..4 => random.random_range(0..10_u32.pow(digits + 1)).to_string(),
        4..30 if language.unit == Unit::Character => {
            (0..random.random_range(1..=3)).map(|_| pick(&language.characters, random)).collect()
        }
        _ => pick(&language.words, random),
    }
}

fn capitalised(word: &str) -> String {
    let (first, rest) = word.split_at(word.graphemes(true).next().map_or(0, str::len));
    first.to_uppercase() + rest
}

/// A word of this many graphemes, as it is listed. If there is none, the first graphemes of several.
pub(crate) fn word_of(language: &Language, graphemes: usize, random: &mut impl Rng) -> String {
    let fitting = language.words.iter().filter(|word| word.graphemes(true).count() == graphemes).choose(random);
    let initial = |_| language.words.choose(random).and_then(|word| word.graphemes(true).next());
    fitting.cloned().unwrap_or_else(|| (0..graphemes).filter_map(initial).collect())
}

/// Each word is in one of `languages`.
pub(crate) fn write(languages: &[&Language], length: Length, random: &mut impl Rng) -> String {
    use Case::*;
    let case = *[AsListed, Sentence, Sentence, Title, Title, Upper].choose(random).expect("it is not empty");
    let (mut text, mut written, mut spaced) = (String::new(), 0, false);
    while written < length.graphemes {
        let language = languages.choose(random).expect("a text has a language");
        let gap = if written > 0 && (spaced || language.spaces) { " " } else { "" };
        let room = length.graphemes - written - gap.len();
        // Near the end, the best fit among a few keeps the length close.
        let words = (0..if room < 12 { 4 } else { 1 }).map(|_| word(language, random));
        let word = words.min_by_key(|word| word.graphemes(true).count().abs_diff(room)).expect("there is at least one");
        let mut word = match case {
            Upper => word.to_uppercase(),
            Title => capitalised(&word),
            Sentence if written == 0 => capitalised(&word),
            _ => word,
        };
        if random.random_bool(0.1) {
            word.extend(language.punctuation.choose(random).cloned());
        }
        let count = word.graphemes(true).count();
        if written > 0 && (count > 2 * room || text.len() + gap.len() + word.len() > length.bytes) {
            break;
        }
        text.extend([gap, &word]);
        (written, spaced) = (written + gap.len() + count, language.spaces);
    }
    // Only a first word can be too long.
    let ends = text.grapheme_indices(true).map(|(start, grapheme)| start + grapheme.len());
    let end = ends.enumerate().take_while(|&(index, end)| index == 0 || end <= length.bytes).last();
    text.truncate(end.map_or(0, |(_, end)| end));
    text
}
