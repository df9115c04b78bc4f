//! Draws a caption with a model that `train pixel` wrote: `cargo run --release --example pixel -- RUN "a red apple"`.

use glyph_sdxl::pixel::{PixelModel, Sampling};
use glyph_sdxl::{Compute, DeviceChoice, Precision, save_png};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, run, prompt] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a run and a caption".into());
    };
    let model = PixelModel::open(run, &Compute::new(DeviceChoice::best(), Precision::F32)?)?;
    model.vocabulary.warnings(prompt).iter().for_each(|warning| eprintln!("warning: {warning}"));
    let pictures = model.draw(&[(prompt, 0)], Sampling::default())?;
    Ok(save_png(&pictures[0], "pixel.png".as_ref())?)
}
