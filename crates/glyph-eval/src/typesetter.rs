//! A box as the bundled fonts set it, black on white. It is shown to the judge, and never to a user.

use std::sync::{Arc, LazyLock};

use glyph_data::Font;
use glyph_design::{Area, FontChain, PlacedBox, Size, Typeset};
use image::RgbImage;

static FONTS: LazyLock<Vec<Arc<Font>>> = LazyLock::new(|| {
    let all = Font::of_the_embedded_model();
    all.into_iter().filter(|font| ["sans", "cjk", "japanese"].contains(&font.name())).collect()
});

/// Nothing if no font has one of its characters. The text has the size and the lines that it would have on `canvas`.
pub fn typeset(placed: &PlacedBox, canvas: Size) -> Option<RgbImage> {
    let mut fonts: Vec<_> = FONTS.iter().collect();
    if placed.language == glyph_design::Language::Japanese {
        fonts.swap(1, 2);
    }
    let metrics: Vec<_> = fonts.iter().map(|font| font.metrics(placed.text.chars())).collect();
    let has_square = placed.text.contains(|character| character >= glyph_data::FIRST_SQUARE);
    let chain = FontChain::new(&metrics, Some(has_square.into()), &placed.text, placed.language);
    let Typeset { size, characters, ink, .. } = Typeset::fit(placed, &chain, canvas);

    let [left, top] = [ink[0], ink[1]].map(|edge| (edge - size).floor());
    let page = Size::new((ink[2] + size - left) as u32, (ink[3] + size - top) as u32);
    let mut picture = RgbImage::from_pixel(page.width, page.height, [255; 3].into());
    for mut character in characters {
        (character.x, character.baseline) = (character.x - left, character.baseline - top);
        let coverage = fonts[chain.font_of(character.character)?].coverage(character, size);
        for [x, y] in Area::around(character.ink(&chain, size), page).pixels() {
            let pixel = &mut picture[(x, y)];
            pixel.0 = [pixel[0].saturating_sub((255.0 * coverage.at(x as i32, y as i32)) as u8); 3];
        }
    }
    Some(picture)
}
