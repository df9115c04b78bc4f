//! The embedded model's spelling, as Tesseract reads it. The model was trained on single characters, and has seen no word.

use glyph_design::{Design, Language, TextBox};
use glyph_eval::{Passage, Score};
use glyph_nano::NanoFile;
use glyph_sdxl::{Options, Pipeline, Precision};
use glyph_tests::repository;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const POSTERS: usize = 25;

/// Precision and recall in per cent, averaged over posters.
fn measure(pipeline: &Pipeline, language: Language) -> [f64; 2] {
    let words = std::fs::read_to_string(repository(&format!("tests/words/{language}.txt"))).unwrap();
    let (words, file): (Vec<_>, _) = (words.split_whitespace().collect(), NanoFile::embedded().unwrap());
    let (catalog, mut random) = (file.catalog(), rand_chacha::ChaCha8Rng::seed_from_u64(language as u64));
    let (mut texts, mut passages) = (Vec::new(), Vec::new());
    for poster in 0..POSTERS {
        let (motif, color) = (catalog.motifs.choose(&mut random).unwrap(), catalog.colors.choose(&mut random).unwrap());
        let mut design = Design::new(format!("{} on a {} background", motif[0], color[0])).seed(poster as u64);
        // A title, a line of small print, and a paragraph.
        for (count, [top, height]) in [(1, [0.2, 0.2]), (4, [0.42, 0.04]), (random.random_range(3..16), [0.48, 0.21])] {
            let text = words.sample(&mut random, count).copied().collect::<Vec<_>>().join(" ");
            let text = if random.random_bool(0.2) { text.to_uppercase() } else { text };
            design = design.text(
                TextBox::new(text)
                    .at([0.03, top, 0.94, height])
                    .font(&catalog.fonts[poster % catalog.fonts.len()].name),
            );
        }
        let image = pipeline.generate(&design, &Options::default()).unwrap().image;
        for set in catalog.lay_out(&design, &mut Vec::new()).unwrap().boxes {
            passages.push(Passage::cut(&image, set.typeset.ink, set.typeset.size, set.typeset.lines > 1));
        }
        texts.push(design.boxes.iter().map(|text_box| text_box.text.as_str()).collect::<Vec<_>>().join(" "));
    }
    let glyph_data::Language { ocr, unit, .. } = glyph_data::Language::bundled(language.code()).unwrap();
    let readings = glyph_eval::read(&passages, &ocr.unwrap()).unwrap();
    let scores: Vec<_> =
        texts.iter().zip(readings.chunks(3)).map(|(text, read)| Score::new(text, &read.join(" "), unit)).collect();
    [Score::precision, Score::recall]
        .map(|share| 100.0 * scores.iter().copied().map(share).sum::<f64>() / POSTERS as f64)
}

fn assert_spells(precision: Precision) {
    let pipeline = Pipeline::builder().precision(precision).load().unwrap();
    for &language in &Language::ALL[..7] {
        let [word_precision, recall] = measure(&pipeline, language);
        println!("{precision} {language}: precision {word_precision:.1}, recall {recall:.1}");
        assert!(word_precision >= 90.0 && recall >= 90.0);
    }
}

#[test]
#[ignore = "needs Tesseract"]
fn nine_words_in_ten_are_read_in_every_language() {
    assert_spells(Precision::F32);
}

#[test]
#[ignore = "needs Tesseract"]
fn int8_spells_as_well() {
    assert_spells(Precision::Int8);
}
