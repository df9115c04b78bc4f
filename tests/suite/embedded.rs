//! The embedded model, through the library.

use std::ops::ControlFlow;

use glyph_nano::NanoFile;
use glyph_sdxl::{Design, DesignError, Error, Options, Pipeline, RgbImage, TextBox, Warning};
use glyph_tests::{exact, repository};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn draw(design: &Design) -> RgbImage {
    Pipeline::embedded().unwrap().generate(design, &Options::default()).unwrap().image
}

fn count(image: &RgbImage, color: [u8; 3]) -> usize {
    image.pixels().filter(|pixel| pixel.0 == color).count()
}

#[test]
fn its_file_is_at_most_9_mb() {
    assert!(repository("crates/glyph-nano/model/nano.safetensors").metadata().unwrap().len() <= 9_000_000);
}

#[test]
fn solid_ink_has_exactly_the_colour_asked_for() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for font in ["sans", "serif", "italic", "condensed", "mono"] {
        let mut text_box = TextBox::new("HB").at([0.0, 0.0, 1.0, 1.0]).font(font);
        let color = random.random();
        text_box.color = Some(glyph_sdxl::Color(color));
        let image = draw(&Design::new("plain").text(text_box).size(160, 96));
        let near = image.pixels().filter(|pixel| pixel.0.iter().zip(color).all(|(a, b)| a.abs_diff(b) <= 2)).count();
        assert!(near > 1000 && count(&image, color) * 100 >= near * 95, "{font}: {} of {near}", count(&image, color));
    }
}

#[test]
fn text_without_a_colour_contrasts_with_its_background() {
    let on = |caption| draw(&Design::new(caption).text(TextBox::new("Hello")).size(256, 256));
    let (dark, light) = (on("on a navy background"), on("on a yellow background"));
    assert!(count(&dark, [255; 3]) > 500 && count(&dark, [0; 3]) == 0);
    assert!(count(&light, [0; 3]) > 500 && count(&light, [255; 3]) == 0);
}

#[test]
fn every_motif_and_colour_word_is_understood() {
    let model = NanoFile::embedded().unwrap().load(&exact()).unwrap();
    let (motifs, colors) = (&model.catalog().motifs, &model.catalog().colors);
    let unnamed = colors.len();
    for (motif, word) in
        motifs.iter().enumerate().flat_map(|(index, words)| words.iter().map(move |word| (index, word)))
    {
        assert_eq!(model.read(&format!("A poster of the {word}.")).unwrap(), [motif, unnamed, unnamed], "{word}");
    }
    for (color, word) in
        colors.iter().enumerate().flat_map(|(index, words)| words.iter().map(move |word| (index, word)))
    {
        assert_eq!(model.read(&format!("Mountains on a {word} background")).unwrap(), [0, color, unnamed], "{word}");
        assert_eq!(model.read(&format!("{} MOUNTAINS", word.to_uppercase())).unwrap(), [0, unnamed, color], "{word}");
    }
    assert_eq!(model.read("").unwrap(), [motifs.len() - 1, unnamed, unnamed]);
}

#[test]
fn a_seed_gives_one_picture_whatever_else_is_running() {
    let pipeline = Pipeline::embedded().unwrap();
    let draw = |seed| {
        pipeline.generate(&Design::new("hills").text(TextBox::new("Hi")).size(128, 96).seed(seed), &Options::default())
    };
    let images = std::thread::scope(|scope| {
        [1, 1, 2].map(|seed| scope.spawn(move || draw(seed))).map(|it| it.join().unwrap().unwrap().image)
    });
    assert_eq!(images[0], images[1]);
    assert_ne!(images[0], images[2]);
}

#[test]
fn pasted_spaces_and_invisible_marks_change_nothing() {
    let poster =
        |text| draw(&Design::new("").text(TextBox::new(text).at([0.0, 0.0, 1.0, 1.0]).font("serif")).size(300, 30));
    for text in ["A\u{a0}Very fresh\u{a0}T", "A\tVe\u{ad}ry\u{200b} fresh T \n"] {
        assert_eq!(poster(text), poster("A Very fresh T"), "{text:?}");
    }
}

#[test]
fn the_callback_previews_and_cancels() {
    let (options, mut seen) = (Options { steps: Some(4), ..Options::default() }, Vec::new());
    let outcome = Pipeline::embedded().unwrap().generate_with(&Design::new("").size(50, 30), &options, |progress| {
        seen.push((progress.step, progress.steps, progress.preview().unwrap().dimensions()));
        if progress.step == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert_eq!(seen, [(1, 4, (50, 30)), (2, 4, (50, 30))]);
}

fn check(text_box: TextBox) -> Result<Vec<Warning>, Error> {
    Pipeline::builder()
        .checker()?
        .check(&Design::default().text(TextBox::new("Fine")).text(text_box), &Options::default())
}

#[test]
fn what_it_cannot_draw_is_an_error_that_names_the_box() {
    let error = |text_box| match check(text_box) {
        Err(Error::Design(error)) => error,
        other => panic!("{other:?}"),
    };
    assert!(matches!(error(TextBox::new("aก")), DesignError::UnknownCharacter { number: 2, character: 'ก' }));
    assert!(matches!(error(TextBox::new("a ".repeat(2000))), DesignError::TooLong { number: 2, .. }));
    assert!(matches!(error(TextBox::new("W".repeat(60))), DesignError::Overflow { number: 2 }));
    assert!(matches!(error(TextBox::new("\u{200b}")), DesignError::NoText { number: 2 }));
    assert!(matches!(error(TextBox::new("a").font("Arial")), DesignError::UnknownFont { number: 2, .. }));
}

#[test]
fn the_authors_fonts_are_replaced_with_a_warning() {
    let warnings = check(TextBox::new("Hi").font("en-Poppins-Italic")).unwrap();
    assert_eq!(
        warnings,
        [Warning::FontReplaced { number: 2, font: "en-Poppins-Italic".into(), replacement: "italic".into() }]
    );
}

#[test]
fn random_designs_are_drawn_exactly_when_they_pass_the_check() {
    let (pipeline, checker) = (Pipeline::embedded().unwrap(), Pipeline::builder().checker().unwrap());
    let (mut random, mut drawn) = (ChaCha8Rng::seed_from_u64(2), 0);
    for _ in 0..60 {
        let mut design = Design::new("stars").size(random.random_range(14..200), random.random_range(14..200));
        for _ in 0..random.random_range(0..3) {
            let pieces = ["j", "W", "É", "я", ".", " ", "\n", "_", "\t", "\u{a0}", "e\u{301}"];
            let text: String = (0..random.random_range(1..9)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            let text_box = TextBox::new(text).font("italic");
            design = design.text(if random.random() {
                text_box.at([(); 4].map(|()| random.random_range(-0.1..1.0)))
            } else {
                text_box
            });
        }
        let (checked, poster) =
            (checker.check(&design, &Options::default()), pipeline.generate(&design, &Options::default()));
        assert_eq!(checked.ok(), poster.as_ref().ok().map(|poster| poster.warnings.clone()), "{design:?}");
        drawn += poster.iter().len();
    }
    assert!(drawn >= 30);
}
