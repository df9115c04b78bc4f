//! Seeded properties of the negatives.

use std::collections::BTreeSet;

use glyph_augment::{Augmenter, Edit};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// Letters with marks that have no composed form, a flag, Thai and Hangul, and white space.
const PIECES: [&str; 12] = ["a", "a", "B", "q\u{301}", "🇫🇷", "น้ำ", "한", "未", "!", " ", "  ", "\n"];

fn negatives(edits: &[Edit], text: &str, count: usize, seed: u64) -> Option<Vec<String>> {
    let (characters, words) = (["x".to_string(), "y".into()], ["new".to_string()]);
    let similar = |character: &str| if character == "未" { vec!["末".to_string()] } else { Vec::new() };
    let augmenter = Augmenter { edits, characters: &characters, words: &words, similar: &similar };
    augmenter.negatives(text, count, |_| true, &mut ChaCha8Rng::seed_from_u64(seed))
}

fn inked(text: &str) -> String {
    text.split_whitespace().collect::<String>().nfc().collect()
}

#[test]
fn negatives_are_distinct_never_empty_and_keep_graphemes_whole() {
    let cjk = [Edit::RepeatCharacter, Edit::DropCharacter, Edit::SimilarShape];
    for seed in 0..400 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let text: String = (0..random.random_range(1..12)).map(|_| *PIECES.choose(&mut random).unwrap()).collect();
        for edits in [&Edit::ALPHABETIC[..], &cjk] {
            let Some(found) = negatives(edits, &text, 15, seed) else {
                assert_eq!(text.trim(), "");
                continue;
            };
            let distinct: BTreeSet<_> = found.iter().map(|it| inked(it)).chain([inked(&text), String::new()]).collect();
            assert_eq!(distinct.len(), 17, "{text:?}: {found:?}");
            let known = |grapheme| PIECES.contains(&grapheme) || "xynew末".contains(grapheme);
            assert!(found.iter().flat_map(|it| it.graphemes(true)).all(known), "{text:?}: {found:?}");
        }
    }
}

#[test]
fn each_edit_does_what_its_name_says() {
    let all =
        |edit, text| (0..300).map(|seed| negatives(&[edit], text, 1, seed).unwrap().concat()).collect::<BTreeSet<_>>();
    let set = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<BTreeSet<_>>();
    assert_eq!(all(Edit::ReplaceCharacter, "ax"), set(&["xx", "yx", "ay"]));
    assert_eq!(all(Edit::RepeatCharacter, "é"), (2..=6).map(|count| "é".repeat(count)).collect());
    assert_eq!(all(Edit::DropCharacter, "e\u{301} b"), set(&["é", "b"]));
    assert_eq!(all(Edit::DropWords, "a b\nc"), set(&["a", "b", "c", "a b", "a\nc", "b\nc"]));
    assert_eq!(all(Edit::AddWord, "a"), set(&["a new", "new a"]));
    assert_eq!(all(Edit::SimilarShape, "未来"), set(&["末来"]));
    assert!(all(Edit::RepeatWord, "a\nb").contains("a a a\nb"));
    assert!(all(Edit::AddCharacters, "ab").iter().all(|it| it.replace(['x', 'y'], "") == "ab" && it.len() <= 8));
    assert!(all(Edit::ReplaceWord, "one two").iter().all(|it| it.starts_with("one") || it.ends_with("two")));
}

#[test]
fn edits_that_cannot_make_enough_give_nothing() {
    assert_eq!(negatives(&[Edit::DropCharacter], "ab", 3, 0), None);
    assert_eq!(negatives(&[], "ab", 1, 0), None);
}
