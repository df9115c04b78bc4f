//! Sets of distinct misspellings.

use rand::Rng;
use rand::seq::IndexedRandom;
use unicode_normalization::UnicodeNormalization;

use crate::Edit;

/// The edits that are tried for one negative before the search gives up.
const ATTEMPTS: usize = 200;
/// After this many single edits have brought nothing new, edits are piled on earlier negatives.
const SINGLE_ATTEMPTS: usize = 20;

/// What one language's texts are misspelled with.
#[derive(Clone, Copy)]
pub struct Augmenter<'a> {
    /// Each is equally likely.
    pub edits: &'a [Edit],
    /// The graphemes that may be brought in.
    pub characters: &'a [String],
    /// The words that may be.
    pub words: &'a [String],
    /// The graphemes that look like the given one.
    pub similar: &'a dyn Fn(&str) -> Vec<String>,
}

/// The one spelling of all those that are drawn alike: composed, with single spaces and no empty line.
fn as_drawn(text: &str) -> String {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").nfc().collect()
}

impl Augmenter<'_> {
    /// `count` texts that are `usable` and not empty, and that differ from `text` and from each other by more than white
    /// space. Every text that `usable` accepts is among them. There is no result if the edits cannot make that many.
    pub fn negatives(
        &self,
        text: &str,
        count: usize,
        mut usable: impl FnMut(&str) -> bool,
        random: &mut impl Rng,
    ) -> Option<Vec<String>> {
        let inked = |text: &str| text.split_whitespace().collect::<String>();
        let mut found = vec![as_drawn(text)];
        let mut seen = vec![String::new(), inked(&found[0])];
        for _ in 0..count {
            let negative = (0..ATTEMPTS).find_map(|attempt| {
                let source = if attempt < SINGLE_ATTEMPTS { &found[0] } else { found.choose(random)? };
                let edited = as_drawn(&self.edits.choose(random)?.apply(source, self, random)?);
                (!seen.contains(&inked(&edited)) && usable(&edited)).then_some(edited)
            })?;
            seen.push(inked(&negative));
            found.push(negative);
        }
        Some(found.split_off(1))
    }
}
