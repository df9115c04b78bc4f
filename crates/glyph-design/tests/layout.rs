//! Properties of placing and typesetting, on seeded random designs.

use glyph_design::{Design, Estimate, Size, TextBox, Typeset, Warning};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const CANVAS: Size = Size::new(800, 600);

fn text(random: &mut ChaCha8Rng) -> String {
    let words = ["a", "Poster", "well-known", "Straße\n", "extraordinarily", "春节快乐", "да!"];
    (0..random.random_range(1..14)).map(|_| *words.choose(random).unwrap()).collect::<Vec<_>>().join(" ")
}

fn typeset(text: &str, rect: [f64; 4]) -> Typeset {
    Typeset::fit(
        &Design::default().text(TextBox::new(text).at(rect)).place(CANVAS, &mut Vec::new()).unwrap()[0],
        &Estimate,
        CANVAS,
    )
}

#[test]
fn text_is_whole_and_centred_in_its_box_or_in_the_size_that_would_do() {
    let (mut random, mut too_small) = (ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..400 {
        let (text, mut rect) =
            (text(&mut random), [0.1, 0.1, random.random_range(0.01..0.8), random.random_range(0.01..0.4)]);
        if let Some(needed) = typeset(&text, rect).needed {
            [rect[2], rect[3]] = [f64::from(needed.width) / 800.0, f64::from(needed.height) / 600.0];
            too_small += 1;
        }
        let (set, [left, top, width, height]) = (typeset(&text, rect), glyph_design::Rect::from(rect).pixels(CANVAS));
        assert_eq!(set.needed, None, "{text:?} {rect:?}");
        assert!(set.characters.iter().map(|it| it.character).eq(text.chars().filter(|it| !it.is_whitespace())));
        assert!(set.ink[0] >= left - 0.01 && set.ink[1] >= top - 0.51, "{text:?} {rect:?}");
        assert!(
            (set.ink[0] + set.ink[2] - 2.0 * left - width).abs() < 0.02
                && (set.ink[1] + set.ink[3] - 2.0 * top - height).abs() < 1.02
        );
    }
    assert!(too_small > 20);
}

#[test]
fn boxes_that_are_laid_out_keep_clear_of_all_others() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..200 {
        let fixed = Design::default().text(TextBox::new("fixed").at([0.1, random.random_range(0.0..0.8), 0.8, 0.2]));
        let design = (0..random.random_range(1..20)).map(|_| TextBox::new(text(&mut random))).fold(fixed, Design::text);
        let mut rects: Vec<_> =
            design.place(CANVAS, &mut Vec::new()).unwrap().iter().map(|placed| placed.rect).collect();
        rects.sort_by(|a, b| a.top.total_cmp(&b.top));
        assert!(rects.windows(2).all(|pair| pair[0].top + pair[0].height <= pair[1].top), "{rects:?}");
        assert!(rects.iter().all(|rect| rect.top >= 0.0 && rect.height > 0.0 && rect.top + rect.height <= 1.0));
    }
}

#[test]
fn a_box_past_the_edge_is_cut_and_not_moved() {
    let mut warnings = Vec::new();
    let placed =
        Design::default().text(TextBox::new("A").at([-0.25, 0.75, 0.5, 0.5])).place(CANVAS, &mut warnings).unwrap();
    assert_eq!(placed[0].rect, [0.0, 0.75, 0.25, 0.25].into());
    assert_eq!(warnings, [Warning::Cropped { number: 1 }]);
}
