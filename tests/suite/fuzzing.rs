//! Whatever is done to a good file, reading it gives a result or an error, and never a panic.

use std::path::Path;

use glyph_diffusion::SdxlPaths;
use glyph_nn::TensorFile;
use glyph_sdxl::{Design, Options, Picture, Pipeline, Size, TextBox, Translation};
use glyph_tests::{compatibility, exact, fixtures, repository};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SPLICES: [&str; 22] = [
    "",
    "\"",
    ",",
    ";",
    "\t",
    "\r\n",
    "[",
    "]",
    "{",
    "}",
    "null",
    "-",
    "0",
    "9",
    "1e999",
    "18446744073709551616",
    ".",
    "_",
    "\\u0000",
    "\u{feff}",
    "e\u{301}",
    "/*",
];

/// Has `read` try damaged copies of a file, and requires that it takes some and refuses others. Only the first `reach`
/// bytes are changed. If the length is `fixed` nothing moves, which binary formats need to get past their first check.
fn fuzz(good: &[u8], (reach, fixed): (usize, bool), rounds: usize, read: impl Fn(&Path) -> bool) {
    let (mut random, folder) = (rand_chacha::ChaCha8Rng::seed_from_u64(7), tempfile::tempdir().unwrap());
    let taken = (0..rounds).filter(|round| {
        let (mut bytes, path) = (good.to_vec(), folder.path().join(round.to_string()));
        for _ in 0..random.random_range(1..3) {
            let (at, splice) = (random.random_range(0..reach.min(bytes.len())), SPLICES.choose(&mut random).unwrap());
            let end = bytes.len().min(at + random.random_range(0..3));
            match (fixed, random.random_bool(0.3)) {
                (true, true) => bytes[at] = random.random(),
                (true, false) => bytes[at] = splice.bytes().next().unwrap_or(bytes[at]),
                (false, _) => drop(bytes.splice(at..end, splice.bytes())),
            }
        }
        std::fs::write(&path, bytes).unwrap();
        read(&path)
    });
    let taken = taken.count();
    assert!(0 < taken && taken < rounds, "{taken} of {rounds} were taken");
}

const TEXT: (usize, bool) = (usize::MAX, false);

#[test]
fn designs() {
    let checkers =
        [Pipeline::builder(), Pipeline::builder().glyph(fixtures().join("glyph"))].map(|it| it.checker().unwrap());
    fuzz(&std::fs::read(fixtures().join("cases/square/design.json")).unwrap(), TEXT, 2000, |path| {
        let Ok((design, _)) = Design::open(path) else { return false };
        assert_eq!(
            Design::from_json(&serde_json::to_string(&design).unwrap())
                .map_or(design.boxes.len(), |it| it.0.boxes.len()),
            design.boxes.len()
        );
        checkers.iter().filter(|checker| checker.check(&design, &Options::default()).is_ok()).count() > 0
    });
}

#[test]
fn translations_and_sizes() {
    let (design, _) = Design::open(repository("examples/designs/festival.json")).unwrap();
    let table = std::fs::read(repository("examples/designs/festival.csv")).unwrap();
    fuzz(&table, TEXT, 1000, |path| Translation::open(path, &design).is_ok());
    fuzz(b"1080x1350", TEXT, 300, |path| std::fs::read_to_string(path).is_ok_and(|text| text.parse::<Size>().is_ok()));
}

#[test]
fn a_posters_record() {
    let (pipeline, folder) = (Pipeline::embedded().unwrap(), tempfile::tempdir().unwrap());
    let poster =
        pipeline.generate(&Design::default().text(TextBox::new("A")).size(32, 32), &Options::default()).unwrap();
    let png = folder.path().join("poster.png");
    poster.save(&png).unwrap();
    let reader = png::Decoder::new(std::io::Cursor::new(std::fs::read(&png).unwrap())).read_info().unwrap();
    fuzz(reader.info().utf8_text[0].get_text().unwrap().as_bytes(), TEXT, 600, |path| {
        let mut encoder = png::Encoder::new(std::fs::File::create(&png).unwrap(), 32, 32);
        encoder.set_color(png::ColorType::Rgb);
        encoder
            .add_itxt_chunk("glyph-sdxl".into(), String::from_utf8_lossy(&std::fs::read(path).unwrap()).into())
            .unwrap();
        encoder.write_header().unwrap().write_image_data(&poster.image).unwrap();
        let record = Picture::open(&png).and_then(|picture| picture.record());
        record.and_then(|it| pipeline.repeat(&it, &it.options(), glyph_sdxl::unobserved)).is_ok()
    });
}

#[test]
fn weights_and_the_keys_of_loras() {
    let lora = std::fs::read(compatibility("rest-kohya.safetensors")).unwrap();
    fuzz(&lora, (4000, true), 150, |path| {
        SdxlPaths { base: fixtures().join("sdxl"), loras: vec![(path.into(), 1.0)], ..Default::default() }
            .open(&exact())
            .is_ok()
    });
    let archive = std::fs::read(fixtures().join("glyph/checkpoints/byt5_mapper.pt")).unwrap();
    for file in [lora, archive] {
        fuzz(&file, (4000, true), 500, |path| TensorFile::open(path).and_then(|file| file.digest()).is_ok());
    }
}
