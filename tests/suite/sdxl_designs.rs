//! What SDXL makes of designs that the authors' code gets wrong or cannot run.

use glyph_diffusion::ClipTokenizer;
use glyph_sdxl::{Design, DesignError, Error, Language, Options, Pipeline, Size, TextBox, Warning};
use glyph_tests::fixtures;
use glyph_unet::CellRect;
use rand::{RngExt, SeedableRng};

fn check(text_box: TextBox, options: &Options) -> Result<Vec<Warning>, Error> {
    Pipeline::builder().glyph(fixtures().join("glyph")).checker()?.check(&Design::default().text(text_box), options)
}

fn warnings(text_box: TextBox) -> Vec<String> {
    check(text_box, &Options::default()).unwrap().iter().map(ToString::to_string).collect()
}

#[test]
fn one_box_holds_494_bytes() {
    assert!(check(TextBox::new("é".repeat(247)), &Options::default()).is_ok());
    let error = check(TextBox::new("é".repeat(247) + "."), &Options::default()).unwrap_err();
    assert!(matches!(error, Error::Design(DesignError::TooLong { number: 1, needed: 512, .. })), "{error}");
}

#[test]
fn a_colour_warns_only_if_the_table_changes_it_visibly() {
    assert!(warnings(TextBox::new("Hi").color("#fe0101").unwrap()).is_empty());
    let changed = warnings(TextBox::new("Hi").color("#63a228").unwrap());
    assert_eq!(changed, ["box 1: #63a228 is not in SDXL's table, and becomes olivedrab (#6b8e23)"]);
}

#[test]
fn fonts_are_matched_to_scripts() {
    assert!(warnings(TextBox::new("夏").font("jp-Font0")).is_empty());
    assert!(warnings(TextBox::new("2030").font("kr-Font0")).is_empty());
    assert!(warnings(TextBox::new("여름").font("en-Font0"))[0].contains("meant for another script"));
    assert!(warnings(TextBox::new("Лето").font("cn-Font0"))[0].contains("meant for another script"));
    let error = check(TextBox::new("Hi").font("en-font1x"), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("the nearest are en-Font1"), "{error}");
}

#[test]
fn the_default_font_follows_the_language_and_then_the_script() {
    let paths = glyph_tests::model_in(&fixtures());
    let catalog = glyph_diffusion::SdxlCatalog::of_sdxl(glyph_diffusion::GlyphFiles::open(&paths.glyph).unwrap().fonts);
    let ids = |text_box| catalog.lay_out(&Design::default().text(text_box), false, &mut Vec::new()).unwrap().prompt.ids;
    assert_eq!(ids(TextBox::new("夏")), ids(TextBox::new("夏").font("cn-Font0")));
    assert_eq!(ids(TextBox::new("夏").language(Language::Japanese)), ids(TextBox::new("夏").font("jp-Font0")));
    assert_eq!(ids(TextBox::new("여름").language(Language::French)), ids(TextBox::new("여름").font("kr-Font0")));
}

#[test]
fn a_thin_box_warns_unless_it_is_grown() {
    let thin = || TextBox::new("thin").at([0.1, 0.1, 0.5, 0.02]);
    assert_eq!(check(thin(), &Options::default()).unwrap(), [Warning::MissesCells { number: 1 }]);
    assert_eq!(check(thin(), &Options { grow_boxes: true, ..Options::default() }).unwrap(), []);

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..2000 {
        let [left, top, width, height]: [f64; 4] = random.random();
        let (rect, grid) = ([left, top, width.powi(3), height.powi(3)], [random.random_range(1..40) * 4, 128]);
        let (cells, grown) = (CellRect::new(rect.into(), grid), CellRect::new(rect.into(), grid).grown(grid));
        assert!(grown.reaches_coarsest_level() && grown.rows.end <= grid[0], "{cells:?}");
        assert!(!cells.reaches_coarsest_level() || grown == cells, "{cells:?}");
    }
}

#[test]
fn a_caption_cannot_spell_a_control_token() {
    let tokenizer = ClipTokenizer::open(&fixtures().join("sdxl/tokenizer")).unwrap();
    assert!(!tokenizer.encode("a <|endoftext|> b").unwrap().contains(&tokenizer.end()));
}

#[test]
fn sides_need_not_be_multiples_of_anything() {
    let pipeline = Pipeline::builder().model(fixtures().join("sdxl")).glyph(fixtures().join("glyph")).load().unwrap();
    let options = Options { steps: Some(1), size: Some(Size::new(33, 101)), ..Options::default() };
    for design in [Design::default(), Design::default().text(TextBox::new("Hi"))] {
        assert_eq!(pipeline.generate(&design, &options).unwrap().image.dimensions(), (33, 101));
    }
}
