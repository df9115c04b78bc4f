//! The embedded model's spelling. It was trained on single characters, and has seen no word.

use glyph_data::Font;
use glyph_design::{Area, Design, Language, TextBox};
use glyph_eval::{Reader, Score};
use glyph_nano::NanoFile;
use glyph_nn::to_host;
use glyph_sdxl::{Options, Pipeline, Precision};
use glyph_tests::{exact, repository};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const POSTERS: usize = 15;

/// Precision and recall in per cent, averaged over posters.
fn measure(pipeline: &Pipeline, reader: &Reader, language: Language) -> [f64; 2] {
    let words = std::fs::read_to_string(repository(&format!("tests/words/{language}.txt"))).unwrap();
    let (words, file): (Vec<_>, _) = (words.split_whitespace().collect(), NanoFile::embedded().unwrap());
    let (catalog, mut random) = (file.catalog(), rand_chacha::ChaCha8Rng::seed_from_u64(language as u64));
    let glyph_data::Language { unit, spaces, .. } = glyph_data::Language::bundled(language.code()).unwrap();
    let mut scores = Vec::new();
    for poster in 0..POSTERS {
        let (motif, color) = (catalog.motifs.choose(&mut random).unwrap(), catalog.colors.choose(&mut random).unwrap());
        let mut design = Design::new(format!("{} on a {} background", motif[0], color[0])).seed(poster as u64);
        design.language = Some(language);
        // A title, a line of small print, and a paragraph.
        for (count, [top, height]) in [(1, [0.2, 0.2]), (4, [0.42, 0.04]), (random.random_range(3..16), [0.48, 0.21])] {
            let text =
                words.sample(&mut random, count).copied().collect::<Vec<_>>().join(if spaces { " " } else { "" });
            let text = if random.random_bool(0.2) { text.to_uppercase() } else { text };
            design =
                design.text(TextBox::new(text).at([0.03, top, 0.94, height]).font(&catalog.fonts[poster % 5].name));
        }
        let image = pipeline.generate(&design, &Options::default()).unwrap().image;
        let (size, mut wanted, mut read) = (image.dimensions().into(), String::new(), String::new());
        let layout = catalog.lay_out(&design, &mut Vec::new()).unwrap();
        for (placed, set) in design.place(size, &mut Vec::new()).unwrap().iter().zip(layout.boxes) {
            let area = Area::of(placed.rect, size).union(Area::around(set.typeset.ink, size));
            wanted += &format!("{} ", placed.text);
            read += &format!("{} ", reader.read(&image, area, placed).unwrap());
        }
        let score = Score::new(&wanted, &read, unit);
        if score.f1() < 1.0 {
            println!("{}\n  {wanted}\n  {}", design.caption, read.replace('\n', " "));
        }
        scores.push(score);
    }
    [Score::precision, Score::recall]
        .map(|share| 100.0 * scores.iter().copied().map(share).sum::<f64>() / POSTERS as f64)
}

fn assert_spells(precision: Precision) {
    let (pipeline, reader) = (Pipeline::builder().precision(precision).load().unwrap(), Reader::tesseract().unwrap());
    for language in Language::ALL {
        let [word_precision, recall] = measure(&pipeline, &reader, language);
        println!("{precision} {language}: precision {word_precision:.1}, recall {recall:.1}");
        assert!(word_precision >= 90.0 && recall >= 90.0);
    }
}

#[test]
#[ignore = "needs Tesseract"]
fn nine_words_in_ten_are_read_in_every_language_and_font() {
    assert_spells(Precision::F32);
}

#[test]
#[ignore = "needs Tesseract"]
fn int8_spells_as_well() {
    assert_spells(Precision::Int8);
}

/// Tesseract cannot read a quarter of them, so each is compared with all of its font's typeset shapes.
#[test]
fn every_square_character_is_nearest_to_its_own_typeset_shape() {
    const SIDE: u32 = 32;
    let (model, fonts) = (NanoFile::embedded().unwrap().load(&exact()).unwrap(), Font::of_the_embedded_model());
    for (font, codes) in [("cjk", &["zh", "ko"][..]), ("japanese", &["ja"])] {
        let sets = codes.iter().map(|code| glyph_data::Language::bundled(code).unwrap().characters);
        let (characters, typeface) =
            (sets.collect::<Vec<_>>().concat(), fonts.iter().find(|it| it.name() == font).unwrap());
        let (mut drawn, mut typeset) = (Vec::new(), Vec::new());
        for row in characters.chunks(30) {
            let text_box = TextBox::new(row.concat()).at([0.0, 0.0, 1.0, 1.0]).font(font);
            let design = Design::new("").text(text_box).size(row.len() as u32 * 28 + 14, SIDE + 8);
            let layout = model.catalog().lay_out(&design, &mut Vec::new()).unwrap();
            let (stencil, set) = (to_host(model.stencil(&layout, 0)).unwrap(), &layout.boxes[0].typeset);
            for &placed in &set.characters {
                let (left, top) = (placed.x as u32, (placed.baseline - 0.95 * set.size) as u32);
                let cell = Area { left, top, right: left + 28, bottom: top + SIDE };
                let coverage = typeface.coverage(placed, set.size);
                drawn.extend(
                    cell.pixels()
                        .map(|[x, y]| (stencil[(y as usize * layout.shape()[2] + x as usize) * 3] + 1.0) / 2.0),
                );
                typeset.extend(cell.pixels().map(|[x, y]| coverage.at(x as i32, y as i32)));
            }
        }
        let [drawn, typeset] =
            [drawn, typeset].map(|values| exact().tensor(values, [characters.len(), 28 * SIDE as usize]));
        let distances = typeset.clone().square().sum_dim(1).transpose() - drawn.matmul(typeset.transpose()) * 2.0;
        let nearest = to_host(distances.argmin(1).float()).unwrap();
        let confused =
            characters.iter().zip(nearest).map(|(own, at)| (own, &characters[at as usize])).filter(|(a, b)| a != b);
        assert_eq!(confused.collect::<Vec<_>>(), [], "{font}");
    }
}
