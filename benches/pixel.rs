//! Our side of `pixel.py`: `pixel sample|see PATH DTYPE COUNT` prints the seconds that so many pictures take.

use std::time::Instant;

use anyhow::bail;
use glyph_nn::{Compute, DeviceChoice};
use glyph_pixel::{InceptionFile, PixelModel, Sampling};
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The best of three, or of fewer if they are long.
fn time<T>(run: impl Fn() -> Result<T, glyph_pixel::PixelError>) -> anyhow::Result<f64> {
    let mut times = Vec::new();
    while times.len() < 3 && times.iter().sum::<f64>() < 3.0 {
        let started = Instant::now();
        times.push(run().map(|_| started.elapsed().as_secs_f64())?);
    }
    Ok(times.into_iter().fold(f64::MAX, f64::min))
}

fn main() -> anyhow::Result<()> {
    let [_, job, path, dtype, count] = &std::env::args().collect::<Vec<_>>()[..] else { bail!("pixel.py runs this") };
    let (compute, count) = (Compute::new(DeviceChoice::Cpu, dtype.parse()?)?, count.parse()?);
    let seconds = if job == "sample" {
        let (model, prompts) =
            (PixelModel::open(path, &compute)?, vec![("a man riding a wave on top of a surfboard", 0); count]);
        time(|| model.grids(&prompts, Sampling::default()))?
    } else {
        let inception = InceptionFile::open(path.as_ref())?.load(&compute)?;
        let picture = image::RgbImage::from_fn(256, 256, |x, y| [x as u8, y as u8, (x * y) as u8].into());
        time(|| (0..count).into_par_iter().try_for_each(|_| inception.see(&picture).map(drop)))?
    };
    println!("{seconds}");
    Ok(())
}
