//! A budget of memory.

use glyph_sdxl::{Design, Options, TextBox};
use glyph_tests::{refusal, tiny_sdxl};

#[test]
fn a_tight_one_decodes_nearly_the_same_picture_in_tiles() {
    let design = Design::new("Dusk").text(TextBox::new("Hi")).size(500, 420);
    let options = Options { steps: Some(1), guidance: Some(1.0), ..Options::default() };
    let [whole, roomy, tiled] = [tiny_sdxl(), tiny_sdxl().memory(8_000_000_000), tiny_sdxl().memory(705_000_000)]
        .map(|builder| builder.load().unwrap().generate(&design, &options).unwrap().image);
    assert!(whole == roomy && whole != tiled && whole.dimensions() == tiled.dimensions());
    let worst = whole.iter().zip(tiled.iter()).map(|(a, b)| a.abs_diff(*b)).max().unwrap();
    assert!(worst <= 8, "a pixel is off by {worst}");
}

#[test]
fn one_that_cannot_hold_the_unet_is_refused() {
    assert!(refusal(tiny_sdxl().memory(1)).starts_with("this model needs at least 0.8 GB"));
}
