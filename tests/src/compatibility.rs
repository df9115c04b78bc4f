//! For the tests of other people's files.

use std::path::{Path, PathBuf};

use burn::Tensor;
use glyph_design::{Design, TextBox};
use glyph_diffusion::{GlyphSdxl, Sampler, SdxlPaths};
use glyph_nn::{Named, Storage, TensorFile, save_tensors};
use glyph_sdxl::{Options, PipelineBuilder};
use image::RgbImage;

use crate::{Expected, exact, fixtures};

/// A file that `reference/make_compatibility_fixtures.py` wrote.
pub fn compatibility(name: &str) -> PathBuf {
    fixtures().join("compatibility").join(name)
}

/// What plain SDXL makes of that script's caption and noise.
pub fn last_latent(loras: Vec<(PathBuf, f32)>, sampler: Sampler, steps: usize) -> Tensor<4> {
    let files = SdxlPaths { base: fixtures().join("sdxl"), loras, ..SdxlPaths::default() }.open(&exact()).unwrap();
    let layout = files.catalog().lay_out(&Design::new("Summer (evening:1.3)").size(64, 64), false, &mut Vec::new());
    let model = GlyphSdxl::load(&files, None, &exact()).unwrap();
    let (guided, levels) =
        (model.condition(&layout.unwrap(), 5.0, None).unwrap(), files.noise_table.levels(sampler, steps));
    let noises = Expected::open(&compatibility("expected.safetensors")).images("noises");
    sampler.steps(&guided.for_steps(steps), &levels, noises.iter_dim(0)).last().unwrap().noisy
}

fn try_to_draw(builder: &PipelineBuilder) -> Result<RgbImage, glyph_sdxl::Error> {
    let options = Options { steps: Some(1), ..Options::default() };
    Ok(builder.load()?.generate(&Design::new("The poster").text(TextBox::new("Hi")).size(64, 64), &options)?.image)
}

/// One small design, in one step.
#[track_caller]
pub fn draw(builder: PipelineBuilder) -> RgbImage {
    try_to_draw(&builder).unwrap()
}

/// Why that fails, which must take one line.
#[track_caller]
pub fn refusal(builder: PipelineBuilder) -> String {
    let message = try_to_draw(&builder).map(drop).expect_err("it must fail").to_string();
    assert!(!message.contains('\n'), "{message}");
    message
}

/// Saves what `change` makes of each tensor in a file.
pub fn rewrite<Tensors: IntoIterator<Item = Named>>(from: &Path, to: &Path, change: impl FnMut(Named) -> Tensors) {
    let tensors = TensorFile::open(from).unwrap().read_all(&exact()).unwrap();
    save_tensors(to, tensors.into_iter().flat_map(change), Storage::F32, Default::default()).unwrap();
}

/// A file whose tensors each hold a single 1.
pub fn save_ones(path: &Path, names: &[&str]) {
    let tensors = names.iter().map(|&name| (name.into(), vec![1, 1], exact().number(1.0)));
    save_tensors(path, tensors, Storage::F32, Default::default()).unwrap();
}
