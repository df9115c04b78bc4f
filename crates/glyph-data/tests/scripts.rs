//! Shaping, order and wrapping in scripts that the paper lacks, and fonts that lack a glyph. See `fonts/make.py`.

use std::sync::Arc;

use glyph_data::{DataSettings, Font, Generator, Lettering, PlacedGlyph};

fn folder() -> std::path::PathBuf {
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fonts").into()
}

fn font(file: &str) -> Arc<Font> {
    Font::find(&[folder().join(file)]).unwrap().remove(0)
}

/// The lines in a box `aspect` times as wide as it is high, each from left to right.
fn lines(font: &Font, text: &str, aspect: f32) -> Vec<Vec<PlacedGlyph>> {
    let mut lines = Lettering::new(font, text).unwrap().fit([0.0, 0.0, 100.0 * aspect, 100.0]).lines;
    lines.iter_mut().for_each(|line| line.sort_by(|a, b| a.x.total_cmp(&b.x)));
    lines
}

fn ids(font: &Font, text: &str, aspect: f32) -> Vec<Vec<u16>> {
    lines(font, text, aspect).iter().map(|line| line.iter().map(|glyph| glyph.id).collect()).collect()
}

#[test]
fn arabic_is_joined_and_runs_from_the_right() {
    let font = font("arabic.ttf");
    let line = |text| ids(&font, text, 50.0).remove(0);
    // Unicode's presentation forms name each joined shape: final, medial and initial ain, and the lam-alef ligature.
    assert_eq!(line("ععع"), [line("\u{feca}"), line("\u{fecc}"), line("\u{fecb}")].concat());
    assert_eq!(line("لا"), line("\u{fefb}"));
    assert_eq!(line("علم ١٢ سلام"), [line("سلام"), line("١"), line("٢"), line("علم")].concat());
    assert_eq!(ids(&font, "علم سلام عسل", 0.4), [line("علم"), line("سلام"), line("عسل")]);
}

#[test]
fn thai_stacks_its_marks_and_wraps_between_words() {
    let font = font("thai.ttf");
    // A tone mark takes a higher form above a vowel than above a bare consonant.
    let [over_vowel, alone] = ["ที่", "ท่"].map(|text| Lettering::new(&font, text).unwrap().fit([0.0, 0.0, 900.0, 100.0]));
    let tone = |setting: &glyph_data::Setting| {
        let (base, mark) = (setting.lines[0][0], setting.lines[0].last().unwrap());
        (mark.id, ((base.baseline - mark.baseline) / setting.size * 100.0) as i32)
    };
    assert_ne!(tone(&over_vowel), tone(&alone));
    let words = ["ภาษา", "สวัสดี", "โรงเรียน"];
    assert_eq!(ids(&font, &words.concat(), 0.4), words.map(|word| ids(&font, word, 50.0).remove(0)));
}

#[test]
fn a_glyph_that_is_missing_or_blank_never_enters_the_data() {
    let faulty = font("blank-e-no-z.ttf");
    assert!(Lettering::new(&faulty, "a b").is_some());
    assert!(["bed", "zoo", " ", ""].iter().all(|text| Lettering::new(&faulty, text).is_none()));
    let settings = DataSettings { languages: vec!["en".into()], fonts: vec![folder()], ..DataSettings::default() };
    let generator = Generator::new(&settings).unwrap();
    for sample in (0..40).flat_map(|index| generator.group(index, 7).unwrap()) {
        assert!(!sample.annotation.texts.concat().contains(['e', 'z']), "{:?}", sample.annotation);
    }
}

#[test]
fn a_damaged_font_is_refused_by_name_or_draws_without_a_panic() {
    let (work, whole) = (tempfile::tempdir().unwrap(), std::fs::read(folder().join("thai.ttf")).unwrap());
    for length in (0..whole.len()).step_by(211) {
        let path = work.path().join(format!("{length}.ttf"));
        std::fs::write(&path, &whole[..length]).unwrap();
        match Font::find(&[path]) {
            Ok(fonts) => drop(Lettering::new(&fonts[0], "สวัสดี").map(|it| it.fit([0.0, 0.0, 50.0, 50.0]))),
            Err(error) => assert!(error.to_string().contains(&format!("{length}.ttf: it is damaged"))),
        }
    }
}
