//! One poster from the embedded model: `cargo run --release --example poster`

use glyph_sdxl::{Design, Error, Options, Pipeline, TextBox};

fn main() -> Result<(), Error> {
    let design = Design::new("Poster. A bakery window at sunrise.")
        .text(TextBox::new("Crème brûlée").at([0.1, 0.1, 0.8, 0.2]).color("saddlebrown")?.font("serif"))
        .text(TextBox::new("Fresh every morning").at([0.2, 0.33, 0.6, 0.1]));
    let poster = Pipeline::embedded()?.generate(&design, &Options::default())?;
    poster.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    poster.save("poster.png")
}
