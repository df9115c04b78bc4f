//! Captions for scenes: the words that matter, among many that do not.

use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand::{Rng, RngExt};

use crate::{Hue, Motif, Scene};

/// Words that say nothing of a scene. Many resemble ones that do.
const FILLER: &str = include_str!("filler.txt");

/// A caption in lower case that describes `scene`.
///
/// A colour just before the motif, or after "and", is the subject's; any other is the ground's. Each cue is local, so
/// a caption may be of any length.
pub fn caption(scene: &Scene, random: &mut impl Rng) -> String {
    let mut word = |words: &[&'static str]| *words.choose(random).expect("every list has words");
    let motif = word(scene.motif.words());
    let [ground, subject] = [scene.ground, scene.subject].map(|hue| hue.map(Hue::words).map(&mut word));
    let on = word(&["on", "on a", "in", "against a", "with", "with a", "over", "under a", "a", ""]);
    // Both motifs draw from one list, or the word before a motif would tell which of them counts.
    let [lead, other_lead] = [(); 2].map(|()| word(&["", "", "", "the", "the", "a", "of the", "with", "at", "in the"]));
    let thing = word(&FILLER.split_whitespace().collect::<Vec<_>>());
    let backdrop = word(&[
        thing,
        thing,
        "background",
        "background",
        "sky",
        "backdrop",
        "tones",
        "poster",
        "colors",
        "colours",
        "theme",
    ]);
    let backdrop = if on.len() > 1 { word(&[backdrop, ""]) } else { backdrop };

    let mut phrases = match (ground, subject, random.random_bool(0.4)) {
        (Some(ground), Some(subject), true) if random.random() => vec![format!("{ground} and {subject} {motif}")],
        (Some(ground), Some(subject), true) => {
            vec![format!("{lead} {motif}"), format!("{on} {ground} and {subject} {backdrop}")]
        }
        _ => {
            let unnamed = scene.motif == Motif::PLAIN && subject.is_none() && random.random_bool(0.7);
            let motif = format!("{lead} {} {motif}", subject.unwrap_or_default());
            (!unnamed)
                .then_some(motif)
                .into_iter()
                .chain(ground.map(|ground| format!("{on} {ground} {backdrop},")))
                .collect()
        }
    };
    if random.random_bool(0.2) {
        let outranked = Motif::all().skip(scene.motif.index()).choose(random).unwrap_or(scene.motif);
        phrases.extend(outranked.words().choose(random).map(|word| format!("{other_lead} {word}")));
    }
    let most = *[0, 2, 4, 6, 6, 10, 10, 30].choose(random).expect("it is not empty");
    phrases.extend((0..random.random_range(0..=most)).map(|_| filler(random)));
    phrases.shuffle(random);

    let mut caption = String::new();
    for phrase in phrases {
        let ending = *["", "", "", "", "", "", ",", ".", ".", "!", ":"].choose(random).expect("it is not empty");
        let phrase = phrase.split_whitespace().collect::<Vec<_>>().join(" ").replace(" ,", ",");
        caption += &format!("{}{ending} ", phrase.trim_end_matches(','));
        // A ground's phrase must not run into the motif, which would make its colour the subject's.
        if phrase.ends_with(',') && ending.is_empty() {
            caption += ["with ", "of ", "at ", "for ", "and the "].choose(random).expect("it is not empty");
        }
    }
    caption.trim().into()
}

fn filler(random: &mut impl Rng) -> String {
    let known = |random: &mut _| FILLER.split_whitespace().choose(random).expect("it is not empty");
    let keywords = || Motif::all().flat_map(Motif::words).chain(Hue::all().flat_map(Hue::words));
    let word = match random.random_range(0..10) {
        // The start of one word and the end of another stand for all the words that no list has.
        0..4 => {
            let part = |random: &mut _| {
                if RngExt::random_bool(random, 0.4) { keywords().choose(random).copied() } else { None }
                    .unwrap_or_else(|| known(random))
            };
            let (start, end): (Vec<char>, Vec<char>) = (part(random).chars().collect(), part(random).chars().collect());
            let (kept, dropped) = (random.random_range(1..=start.len()), random.random_range(0..end.len()));
            start[..kept].iter().chain(&end[dropped..]).collect()
        }
        4 => ["a", "the", "of", "for", "with", "at", "in", "on", "is", "and the", "and a"]
            .choose(random)
            .expect("it is not empty")
            .to_string(),
        _ => known(random).into(),
    };
    let says_something =
        word.split(' ').any(|word| keywords().any(|it| word.trim_end_matches('s') == it.trim_end_matches('s')));
    if says_something { known(random).into() } else { word }
}
