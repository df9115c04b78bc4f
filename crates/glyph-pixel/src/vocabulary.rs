//! From a caption to tokens.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Padding is never read, since captions are laid end to end. It keeps its place so that the paper's count holds.
const SPECIALS: [&str; 4] = ["<pad>", "<unknown>", "<start>", "<end>"];
const UNKNOWN: usize = 1;
const START: usize = 2;
const END: usize = 3;

/// The commonest words of some captions, in alphabetical order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary(Vec<String>);

impl Vocabulary {
    /// The most tokens that it has, the four special ones included.
    pub const LIMIT: usize = 15_000;
    /// The most tokens in a caption, its start and end included.
    pub const LENGTH: usize = 30;

    /// A caption in lower case and without special characters. Those part words, but for apostrophes.
    pub fn words(caption: &str) -> Vec<String> {
        let plain = caption.to_lowercase().nfkc().collect::<String>().replace(['\'', '’'], "");
        plain.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
    }

    /// Counts the words of `captions`.
    pub fn of<'a>(captions: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = HashMap::<String, usize>::new();
        captions.flat_map(Self::words).for_each(|word| *counts.entry(word).or_default() += 1);
        let mut ranked: Vec<_> = counts.into_iter().map(|(word, count)| (std::cmp::Reverse(count), word)).collect();
        ranked.sort();
        let mut words: Vec<_> = ranked.into_iter().take(Self::LIMIT - SPECIALS.len()).map(|(_, word)| word).collect();
        words.sort();
        Self(words)
    }

    /// How many tokens it has.
    pub fn tokens(&self) -> usize {
        SPECIALS.len() + self.0.len()
    }

    fn id(&self, word: &String) -> Option<usize> {
        self.0.binary_search(word).ok().map(|place| SPECIALS.len() + place)
    }

    /// With a start and an end, and cut to [`LENGTH`](Self::LENGTH).
    pub fn encode(&self, caption: &str) -> Vec<usize> {
        let words = Self::words(caption);
        let ids = words.iter().take(Self::LENGTH - 2).map(|word| self.id(word).unwrap_or(UNKNOWN));
        [START].into_iter().chain(ids).chain([END]).collect()
    }

    /// What is lost of a caption, as sentences for the user.
    pub fn warnings(&self, caption: &str) -> Vec<String> {
        let (words, limit) = (Self::words(caption), Self::LENGTH - 2);
        let unknown: Vec<_> = words.iter().take(limit).filter(|word| self.id(word).is_none()).cloned().collect();
        let unknown =
            (!unknown.is_empty()).then(|| format!("the model does not know these words: {}", unknown.join(", ")));
        let long = (words.len() > limit).then(|| format!("only the first {limit} of {} words are read", words.len()));
        unknown.into_iter().chain(long).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn captions_are_cleaned_and_cut() {
        assert_eq!(
            Vocabulary::words("A man's CAFE\u{301}, black-and-white <end>!"),
            ["a", "mans", "café", "black", "and", "white", "end"]
        );
        let vocabulary = Vocabulary::of(["A dog."].into_iter());
        assert_eq!(vocabulary.encode("a Cat; a dog"), [START, 4, UNKNOWN, 4, 5, END]);
        assert_eq!(vocabulary.warnings("a Cat"), ["the model does not know these words: cat"]);
        let long = "dog ".repeat(40);
        assert_eq!((vocabulary.encode(&long).len(), vocabulary.warnings(&long).len()), (30, 1));
    }

    #[test]
    fn the_commonest_words_are_kept() {
        let rare = (0..20_000).map(|number| format!("w{number} ")).collect::<String>();
        let vocabulary = Vocabulary::of([&*rare, "zebra zebra"].into_iter());
        assert!(vocabulary.tokens() == 15_000 && vocabulary.warnings("zebra").is_empty());
    }
}
