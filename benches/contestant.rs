//! Our side of `compare.py`, which times the lines that this prints: `contestant MODEL WORK_FOLDER DEVICE DTYPE STEPS`.
//! `contestant peak DTYPE` prints the operations a second that the processor can manage just now.

use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use glyph_diffusion::{Denoiser, GlyphSdxl, Sampler, SdxlPaths};
use glyph_kernels::{Format, Isa};
use glyph_nn::{Compute, Precision, Storage, TensorFile, save_tensors, to_host};
use glyph_sdxl::Design;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The steps that are timed are the first of a run as long as the default one.
const RUN: usize = 50;

fn main() -> anyhow::Result<()> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [peak, dtype] if peak == "peak" => {
            let format = match dtype.parse()? {
                Precision::F32 | Precision::F16 => Format::F32,
                Precision::Bf16 => Isa::best().two_byte_format(),
                Precision::Int8 => Format::Int8,
            };
            println!("{}", glyph_kernels::peak(Isa::best(), format, Duration::from_secs(1)));
            Ok(())
        }
        [model, work, device, dtype, steps] => {
            compete(model.as_ref(), work.as_ref(), &Compute::new(device.parse()?, dtype.parse()?)?, steps.parse()?)
        }
        _ => bail!("compare.py runs this"),
    }
}

fn compete(model: &Path, work: &Path, compute: &Compute, steps: usize) -> anyhow::Result<()> {
    let paths = SdxlPaths { base: model.join("sdxl"), glyph: Some(model.join("glyph")), ..SdxlPaths::default() };
    let files = paths.open(compute)?;
    let layout = files.catalog().lay_out(&Design::open(work.join("design.json"))?.0, false, &mut Vec::new())?;
    let sdxl = GlyphSdxl::load(&files, None, compute)?;
    let guided = sdxl.condition(&layout, 5.0, None)?;
    let file = TensorFile::open(&work.join("noise.safetensors"))?;
    let noise = compute.exact().tensor::<4>(file.values("noise")?, file.shape("noise")?).permute([0, 2, 3, 1]);
    compute.finish()?;
    println!("ready");

    let (run, level) = (guided.for_steps(RUN), sdxl.noise_table.levels(Sampler::default(), RUN)[0]);
    let noisy = noise.clone() * level.sigma.hypot(1.0);
    let mut predicted = Vec::new();
    for _ in 0..steps {
        predicted = to_host(((noisy.clone() - run.denoise(noisy.clone(), level)) / level.sigma).permute([0, 3, 1, 2]))?;
        println!("step");
    }
    eprintln!("{compute}; replayed from a graph: {}", run.is_recorded());
    drop(run);
    drop(guided);
    let mut pixels = Vec::new();
    // A GPU's first decoding compiles kernels.
    for _ in 0..if compute.on_cpu() { 1 } else { 2 } {
        pixels = to_host(sdxl.decode(noise.clone())?.permute([0, 3, 1, 2]))?;
        println!("decoded");
    }
    let results = [("noise", predicted), ("pixels", pixels)].map(|(name, values)| {
        let shape = [values.len()];
        (name.into(), shape.into(), compute.exact().tensor(values, shape))
    });
    Ok(save_tensors(&work.join("result.safetensors"), results, Storage::F32, Default::default())?)
}
