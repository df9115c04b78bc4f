//! Our side of `compare.py`, which times the lines that this prints: `contestant MODEL WORK_FOLDER DTYPE STEPS`.

use std::path::Path;

use anyhow::bail;
use glyph_diffusion::{Denoiser, FontTable, GlyphSdxl, Sampler, SdxlCatalog, SdxlPaths};
use glyph_nn::{Compute, DeviceChoice, Storage, TensorFile, save_tensors, to_host};
use glyph_sdxl::Design;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let [_, model, work, dtype, steps] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("compare.py runs this")
    };
    let (model, work, compute) =
        (Path::new(model), Path::new(work), Compute::new(DeviceChoice::best(), dtype.parse()?)?);
    let paths = SdxlPaths { base: model.join("sdxl"), glyph: model.join("glyph"), ..SdxlPaths::default() };
    let catalog = SdxlCatalog::new(FontTable::open(&paths.glyph)?, &paths.unet_config()?);
    let layout = catalog.lay_out(&Design::open(work.join("design.json"))?.0, false, &mut Vec::new())?;
    let sdxl = GlyphSdxl::load(&paths, catalog.fonts(), &compute)?;
    let guided = sdxl.condition(&layout, 5.0, None)?;
    let file = TensorFile::open(&work.join("noise.safetensors"))?;
    let noise = compute.exact().tensor::<4>(file.values("noise")?, file.shape("noise")?).permute([0, 2, 3, 1]);
    println!("ready");

    let level = sdxl.noise_table.levels(Sampler::default(), 50)[0];
    let noisy = noise.clone() * level.sigma.hypot(1.0);
    let mut predicted = Vec::new();
    for _ in 0..steps.parse::<usize>()? {
        predicted =
            to_host(((noisy.clone() - guided.denoise(noisy.clone(), level)) / level.sigma).permute([0, 3, 1, 2]))?;
        println!("step");
    }
    drop(guided);
    let pixels = to_host(sdxl.decode(noise)?.permute([0, 3, 1, 2]))?;
    println!("decoded");
    let results =
        [("noise", predicted), ("pixels", pixels)].map(|(name, values)| (name.into(), vec![values.len()], values));
    Ok(save_tensors(&work.join("result.safetensors"), results, Storage::F32, Default::default())?)
}
