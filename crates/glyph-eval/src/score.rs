//! Precision and recall of a reading.

use glyph_data::Unit;
use unicode_normalization::UnicodeNormalization;

/// Counts of words, or of characters. Case counts; order and punctuation do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Score {
    /// Both wanted and read.
    pub hits: usize,
    /// In the reading.
    pub read: usize,
    /// In the target.
    pub wanted: usize,
}

fn units(text: &str, unit: Unit) -> Vec<String> {
    let text: String = text.nfkc().collect();
    if unit == Unit::Character {
        return text.chars().filter(|character| character.is_alphanumeric()).map(String::from).collect();
    }
    let words = text.split_whitespace().map(|word| word.trim_matches(|character: char| !character.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

impl Score {
    /// Compares a reading with what was asked for.
    pub fn new(target: &str, reading: &str, unit: Unit) -> Self {
        let (mut unmatched, read) = (units(target, unit), units(reading, unit));
        let wanted = unmatched.len();
        for found in &read {
            if let Some(index) = unmatched.iter().position(|other| other == found) {
                unmatched.swap_remove(index);
            }
        }
        Self { hits: wanted - unmatched.len(), read: read.len(), wanted }
    }

    /// The share of what was read that is right. An empty reading scores 0.
    pub fn precision(self) -> f64 {
        self.hits as f64 / self.read.max(1) as f64
    }

    /// The share of what was wanted that was read.
    pub fn recall(self) -> f64 {
        self.hits as f64 / self.wanted.max(1) as f64
    }

    /// The harmonic mean of the two.
    pub fn f1(self) -> f64 {
        2.0 * self.hits as f64 / (self.read + self.wanted).max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_once_each_and_by_case() {
        let score = Score::new("Go, go go! Café", "go — \"Cafe\u{301}\" GO go go", Unit::Word);
        assert_eq!(score, Score { hits: 3, read: 5, wanted: 4 });
        assert_eq!((score.precision(), score.recall()), (0.6, 0.75));
        assert_eq!(Score::new("word", " \n", Unit::Word).precision(), 0.0);
    }

    #[test]
    fn korean_is_scored_by_character() {
        assert_eq!(Score::new("새해 복", "새헤복.", Unit::Character), Score { hits: 2, read: 3, wanted: 3 });
    }
}
