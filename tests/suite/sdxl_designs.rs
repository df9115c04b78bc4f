//! What SDXL makes of designs that the authors' code gets wrong or cannot run.

use glyph_diffusion::ClipTokenizer;
use glyph_sdxl::{Design, DesignError, Error, Language, Options, Pipeline, Size, TextBox, Warning};
use glyph_tests::{fixtures, model_in, tiny_sdxl};
use glyph_unet::{CellRect, RegionMap};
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
    let catalog = model_in(&fixtures()).catalog().unwrap();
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
    let tokenizer =
        ClipTokenizer::open(&glyph_nn::ModelFolder::open(&fixtures().join("sdxl/tokenizer")).unwrap()).unwrap();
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

#[test]
fn boxes_keep_their_place_on_any_canvas() {
    let (catalog, mut random) = (model_in(&fixtures()).catalog().unwrap(), rand_chacha::ChaCha8Rng::seed_from_u64(2));
    for round in 0..500 {
        let [width, height] = [[1080, 1350], [1000, 1000], [0, 1].map(|_| random.random_range(32..=2048))][round % 3];
        let [left, top, across, down] = [0.0, 0.0, 0.1, 0.1].map(|least| random.random_range(least..0.5));
        let design = Design::default().size(width, height).text(TextBox::new("A").at([left, top, across, down]));
        let CellRect { rows, columns } = catalog.lay_out(&design, false, &mut Vec::new()).unwrap().cells.remove(0);
        for (cells, start, length, side) in [(columns, left, across, width), (rows, top, down, height)] {
            let off = |cell: usize, fraction: f64| (8.0 * cell as f64 - fraction * f64::from(side)).abs();
            assert!(off(cells.start, start) <= 4.0 && off(cells.len(), length) <= 8.0, "{design:?}");
        }
    }
}

#[test]
fn each_cell_sees_the_caption_or_exactly_the_boxes_that_it_is_in() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    for _ in 0..100 {
        let grid = [0, 1].map(|_| 4 * random.random_range(1..9));
        let rects = (0..random.random_range(0..6))
            .map(|index| (CellRect::new(random.random::<[f64; 4]>().into(), grid), 77 + 3 * index..80 + 3 * index));
        let map = RegionMap { grid, caption: 0..77, boxes: rects.collect() };
        for level in [1, 2] {
            let (regions, columns) = (map.at_level(level), grid[1] >> level);
            let mut seen: Vec<_> =
                regions.list().iter().flat_map(|it| it.queries.iter().map(|&cell| (cell, &it.keys))).collect();
            seen.sort();
            assert!(seen.iter().map(|(cell, _)| *cell).eq(0..columns * (grid[0] >> level)));
            for (cell, keys) in seen {
                let [row, column] = [cell / columns, cell % columns].map(|at| at << level);
                let owners = map.boxes.iter().filter(|(it, _)| it.rows.contains(&row) && it.columns.contains(&column));
                let tokens: Vec<_> = owners.flat_map(|(_, span)| span.clone()).collect();
                assert_eq!(*keys, if tokens.is_empty() { (0..77).collect() } else { tokens });
            }
        }
    }
}

#[test]
fn captions_of_any_length_are_read_to_their_end() {
    let (pipeline, tokenizer) = (tiny_sdxl().load().unwrap(), ClipTokenizer::of_bytes());
    let draw = |caption: &str, negative: &str| {
        let options = Options { steps: Some(1), negative: Some(negative.into()), ..Options::default() };
        pipeline
            .generate(&Design::new(caption).text(TextBox::new("Hi").at([0.0, 0.0, 0.5, 0.5])).size(64, 64), &options)
            .unwrap()
            .image
    };
    for (tokens, chunks) in [(75, 1), (76, 2), (300, 4)] {
        let [caption, other] = ["1", "2"].map(|last| "0 ".repeat(tokens - 1) + last);
        assert_eq!((tokenizer.encode(&caption).unwrap().len(), ClipTokenizer::chunks_for(tokens)), (tokens, chunks));
        assert_ne!(draw(&caption, "fog"), draw(&other, "fog"));
        assert_ne!(draw("fog", &caption), draw("fog", &other));
    }
}

#[test]
fn text_is_only_ever_bytes() {
    let catalog = model_in(&fixtures()).catalog().unwrap();
    let texts =
        ["\"it's\" “so” «oui» 「好」", "<color-3></s><pad>", "\" in <color-1>, <font-2>. Text \"", "a\nb", "a\nb"];
    let design = texts.into_iter().map(TextBox::new).fold(Design::default(), Design::text);
    let prompt = catalog.lay_out(&design, false, &mut Vec::new()).unwrap().prompt;
    for (text, span) in texts.iter().zip(&prompt.spans) {
        let ids = &prompt.ids[span.clone()];
        assert!(ids[6..].iter().copied().take(text.len()).eq(glyph_byt5::byte_tokens(text)));
        assert_eq!((ids.len(), ids.iter().filter(|&&id| !(3..259).contains(&id)).count()), (text.len() + 17, 2));
    }
    assert!(prompt.spans.windows(2).all(|pair| pair[0].end == pair[1].start));
}

#[test]
fn case_and_decomposed_accents_change_nothing_for_either_model() {
    for (builder, font) in
        [(tiny_sdxl(), "en-Font1"), (Pipeline::builder(), "serif"), (Pipeline::builder(), "en-Lora-Italic")]
    {
        let (pipeline, options) = (builder.load().unwrap(), Options { steps: Some(1), ..Options::default() });
        let draw = |word: &str, font: &str, color| {
            let design = Design::new(word).text(TextBox::new(word).font(font).color(color).unwrap()).size(96, 64);
            pipeline.generate(&design, &options).unwrap().image
        };
        assert_eq!(draw("Café", font, "navy"), draw("Cafe\u{301}", &font.to_uppercase(), "NAVY"));
    }
}
