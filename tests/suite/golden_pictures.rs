//! Whole runs of the golden cases, in each precision.

use std::path::Path;

use glyph_sdxl::{Design, Noise, Options, Pipeline, Precision, RgbImage};
use glyph_tests::{Expected, golden, model_in, test_device};

const CASES: [&str; 3] = ["latin", "cjk", "overlap"];

fn draw(case: &Path, precision: Precision) -> RgbImage {
    let paths = model_in(&golden().join("glyph-tiny"));
    let builder =
        Pipeline::builder().model(paths.base).glyph(paths.glyph.unwrap()).device(test_device()).precision(precision);
    let noise = Noise::open(case.join("expected.safetensors")).unwrap();
    let options = Options { steps: Some(5), noise: Some(noise), ..Options::default() };
    builder.load().unwrap().generate(&Design::open(case.join("design.json")).unwrap().0, &options).unwrap().image
}

/// The mean and the largest error of a channel, out of 255.
fn errors(name: &str, precision: Precision) -> (f64, u8) {
    let case = golden().join("glyph-tiny/cases").join(name);
    let (found, expected) = (draw(&case, precision), Expected::of(&case).picture("dpm.image"));
    assert_eq!(found.dimensions(), expected.dimensions());
    let errors = || found.iter().zip(expected.iter()).map(|(a, b)| a.abs_diff(*b));
    let (mean, largest) = (errors().map(f64::from).sum::<f64>() / found.len() as f64, errors().max().unwrap());
    println!("{name} in {precision}: mean error {mean:.2}, largest {largest}");
    (mean, largest)
}

#[test]
#[ignore = "needs the golden vectors"]
fn one_case_exactly() {
    assert!(errors(CASES[0], Precision::F32).1 <= 1);
}

#[test]
#[ignore = "needs the golden vectors"]
fn every_case_in_f16() {
    assert!(CASES.iter().all(|name| errors(name, Precision::F16).0 <= 0.5));
}

#[cfg(feature = "cpu")]
#[test]
#[ignore = "needs the golden vectors"]
fn every_case_in_bf16_and_int8() {
    for name in CASES {
        assert!(errors(name, Precision::Bf16).0 <= 1.0 && errors(name, Precision::Int8).0 <= 3.0);
    }
}
