//! What users of the embedded model wait for, through the library.

use criterion::Criterion;
use glyph_sdxl::{Design, Options, Pipeline, TextBox};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn design(side: u32, boxes: usize) -> Design {
    let text = |index| TextBox::new(format!("Line {index}: fresh bread and coffee"));
    (0..boxes).map(text).fold(Design::new("Mountains at dawn").size(side, side), Design::text)
}

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let (pipeline, checker, options) = (Pipeline::embedded()?, Pipeline::builder().checker()?, Options::default());
    criterion.bench_function("load", |bencher| bencher.iter(Pipeline::embedded));
    for (side, boxes) in [(512, 1), (512, 20), (1024, 1), (1024, 20)] {
        let design = design(side, boxes);
        pipeline.generate(&design, &options)?;
        criterion.bench_function(&format!("check {side} px, {boxes} boxes"), |bencher| {
            bencher.iter(|| checker.check(&design, &options))
        });
        criterion.bench_function(&format!("draw {side} px, {boxes} boxes"), |bencher| {
            bencher.iter(|| pipeline.generate(&design, &options))
        });
    }
    Ok(())
}
