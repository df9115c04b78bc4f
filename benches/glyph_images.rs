//! Our side of `pillow.py`: `glyph_images LANGUAGE FONT SAMPLES` prints the seconds that one thread takes to make that many
//! samples with 15 negatives each, and then the seconds that all threads take.

use std::time::Instant;

use anyhow::bail;
use glyph_data::{DataSettings, Generator};
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let [_, language, font, samples, ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("pillow.py runs this")
    };
    let settings =
        DataSettings { languages: vec![language.into()], fonts: vec![font.into()], ..DataSettings::default() };
    let samples: u64 = samples.parse()?;
    for threads in [1, 0] {
        let (pool, started) = (rayon::ThreadPoolBuilder::new().num_threads(threads).build()?, Instant::now());
        let generator = Generator::new(&settings)?;
        pool.install(|| (0..samples).into_par_iter().try_for_each(|index| generator.group(index, 15).map(drop)))?;
        println!("{}", started.elapsed().as_secs_f64());
    }
    Ok(())
}
