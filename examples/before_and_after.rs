//! Compares two small models by the rule, on the benchmark's designs with equal seeds:
//! `cargo run --release --example before_and_after -- BEFORE AFTER SHEET.png`

use glyph_sdxl::benchmark::Case;
use glyph_sdxl::data::picture_sheet;
use glyph_sdxl::train::{Judge, Rule};
use glyph_sdxl::{Options, Pipeline, RgbImage, save_png};

/// The mean difference of two pictures' values, out of 255.
fn distance(a: &RgbImage, b: &RgbImage) -> f64 {
    a.iter().zip(b.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(std::path::PathBuf::from).collect();
    let [before, after, sheet] = &arguments[..] else { return Err("give BEFORE AFTER SHEET.png".into()) };
    let models = [Pipeline::builder().model(before).load()?, Pipeline::builder().model(after).load()?];
    let cases: Vec<_> = Case::benchmark().into_iter().step_by(2).collect();
    let (mut wins, mut variety, mut shown) = (0_u32, [0.0; 2], [Vec::new(), Vec::new()]);
    for (index, Case { design, .. }) in cases.iter().enumerate() {
        let mut pictures = Vec::new();
        for (model, variety) in models.iter().zip(&mut variety) {
            let draw = |seed| model.generate(&design.clone().seed(seed), &Options::default()).map(|it| it.image);
            let picture = draw(design.seed)?;
            if index % 5 == 0 {
                *variety += distance(&picture, &draw(design.seed + 1)?) / cases.len().div_ceil(5) as f64;
            }
            pictures.push(picture);
        }
        let scores = Rule::default().score(&pictures, design, 0)?;
        wins += u32::from(scores[1] > scores[0]);
        shown.iter_mut().zip(pictures).filter(|_| index % 32 == 0).for_each(|(row, picture)| row.push(picture));
    }
    println!("The second wins {:.1}% of {} pairs.", 100.0 * f64::from(wins) / cases.len() as f64, cases.len());
    println!("Another seed changes a pixel by {:.1} of 255 before, and by {:.1} after.", variety[0], variety[1]);
    // A sheet has rows of eight, so each poster comes above its tuned twin.
    let rows = shown[0].chunks(8).zip(shown[1].chunks(8)).flat_map(|(before, after)| [before, after].concat());
    Ok(save_png(&picture_sheet(&rows.collect::<Vec<_>>()), sheet)?)
}
