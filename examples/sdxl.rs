//! A design file through Glyph-SDXL, with progress and previews:
//! `cargo run --release --example sdxl -- SDXL_FOLDER GLYPH_FOLDER examples/designs/sdxl.json`

use std::ops::ControlFlow;

use glyph_sdxl::{Design, Options, Pipeline};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, base, glyph, design] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: sdxl SDXL_FOLDER GLYPH_FOLDER DESIGN.json".into());
    };
    let (builder, options) =
        (Pipeline::builder().model(base).glyph(glyph), Options { steps: Some(30), ..Options::default() });

    // Checking takes no time, and loading does.
    let (design, mut warnings) = Design::open(design)?;
    warnings.extend(builder.checker()?.check(&design, &options)?);
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

    let poster = builder.load()?.generate_with(&design, &options, |progress| {
        eprintln!("step {} of {}", progress.step, progress.steps);
        let saved = progress.step != 10 || progress.preview().is_ok_and(|image| image.save("preview.png").is_ok());
        if saved { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(poster.save("poster.png")?)
}
