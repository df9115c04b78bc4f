//! Where the reference outputs are, and how ours are compared with them.

mod compatibility;
mod training;

use std::path::{Path, PathBuf};

use burn::Tensor;
use glyph_design::{Area, Design};
use glyph_diffusion::{GlyphSdxl, SdxlLayout, SdxlPaths};
use glyph_nn::{Compute, DeviceChoice, Precision, to_host};
use safetensors::{Dtype, SafeTensors};

pub use compatibility::{compatibility, draw, last_latent, refusal, rewrite, save_ones};
pub use training::{Stage, Workshop};

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The tiny model and the cases that `reference/make_fixtures.py` wrote.
pub fn fixtures() -> PathBuf {
    repository("tests/fixtures")
}

/// The outputs of the authors' code, which are not part of the repository.
pub fn golden() -> PathBuf {
    std::env::var_os("GLYPH_GOLDEN").expect("GLYPH_GOLDEN names the folder of golden vectors").into()
}

/// The model in a folder that has `sdxl/` and `glyph/`.
pub fn model_in(folder: &Path) -> SdxlPaths {
    SdxlPaths { base: folder.join("sdxl"), glyph: Some(folder.join("glyph")), ..SdxlPaths::default() }
}

/// The fixtures' tiny SDXL, in `f32`.
pub fn tiny_sdxl() -> glyph_sdxl::PipelineBuilder {
    glyph_sdxl::Pipeline::builder()
        .model(fixtures().join("sdxl"))
        .glyph(fixtures().join("glyph"))
        .precision(Precision::F32)
}

/// Requires two pictures to differ within `rects`, and nowhere further than the margin from them.
#[track_caller]
pub fn assert_differ_only_in(before: &image::RgbImage, after: &image::RgbImage, rects: &[[f64; 4]]) {
    assert_eq!(before.dimensions(), after.dimensions());
    let size = before.dimensions().into();
    let changed: Vec<_> = Area::whole(size).pixels().filter(|&[x, y]| before[(x, y)] != after[(x, y)]).collect();
    let areas: Vec<_> = rects.iter().map(|&rect| Area::of(rect.into(), size)).collect();
    assert!(areas.iter().all(|area| changed.iter().any(|&pixel| area.distance(pixel) == 0)), "a box has not changed");
    let stray = changed.iter().find(|&&pixel| areas.iter().all(|area| area.distance(pixel) > glyph_sdxl::MARGIN));
    assert_eq!(stray, None);
}

/// The model in `folder`, and the layout and expected outputs of its case `name`.
pub fn load_case(folder: &Path, name: &str, compute: &Compute) -> (GlyphSdxl, SdxlLayout, Expected) {
    let (files, case) = (model_in(folder).open(compute).unwrap(), folder.join("cases").join(name));
    let layout = files.catalog().lay_out(&Design::open(case.join("design.json")).unwrap().0, false, &mut Vec::new());
    (GlyphSdxl::load(&files, None, compute).unwrap(), layout.unwrap(), Expected::of(&case))
}

/// The device that `GLYPH_TEST_DEVICE` names, or the best one.
pub fn test_device() -> DeviceChoice {
    std::env::var("GLYPH_TEST_DEVICE").map_or_else(|_| DeviceChoice::best(), |name| name.parse().unwrap())
}

/// The [`test_device`] in `f32`.
pub fn exact() -> Compute {
    Compute::new(test_device(), Precision::F32).unwrap()
}

/// A JSON file.
pub fn json(path: impl AsRef<Path>) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A case's `expected.safetensors`.
pub struct Expected(Vec<u8>);

impl Expected {
    /// `case` is its folder.
    pub fn of(case: &Path) -> Self {
        Self::open(&case.join("expected.safetensors"))
    }

    /// Any such file.
    pub fn open(path: &Path) -> Self {
        Self(std::fs::read(path).unwrap())
    }

    /// A tensor of floats.
    pub fn tensor<const D: usize>(&self, name: &str) -> Tensor<D> {
        let view = SafeTensors::deserialize(&self.0).unwrap().tensor(name).unwrap();
        exact().tensor(bytemuck::pod_collect_to_vec(view.data()), view.shape().try_into().unwrap())
    }

    /// Images, with their channels moved last.
    pub fn images(&self, name: &str) -> Tensor<4> {
        self.tensor(name).permute([0, 2, 3, 1])
    }

    /// An image whose values run from −1 to 1, as a PNG would hold it.
    pub fn picture(&self, name: &str) -> image::RgbImage {
        let pixels = self.images(name);
        let ([_, height, width, _], values) = (pixels.dims(), to_host(pixels).unwrap());
        let bytes = values.iter().map(|value| (255.0 * (value / 2.0 + 0.5).clamp(0.0, 1.0)).round() as u8).collect();
        image::RgbImage::from_raw(width as u32, height as u32, bytes).unwrap()
    }

    /// A tensor of `u8` or `i64`, flat.
    pub fn integers(&self, name: &str) -> Vec<usize> {
        let view = SafeTensors::deserialize(&self.0).unwrap().tensor(name).unwrap();
        match view.dtype() {
            Dtype::U8 => view.data().iter().map(|&value| value.into()).collect(),
            _ => bytemuck::pod_collect_to_vec::<u8, i64>(view.data()).into_iter().map(|value| value as usize).collect(),
        }
    }
}

/// The largest difference, and the largest expected value.
pub fn difference<const D: usize>(found: Tensor<D>, expected: Tensor<D>) -> (f32, f32) {
    assert_eq!(found.dims(), expected.dims());
    let largest = |tensor: Tensor<D>| to_host(tensor.abs()).unwrap().into_iter().max_by(f32::total_cmp).unwrap();
    (largest(found - expected.clone()), largest(expected))
}

/// The tolerance for `f32`: 5e-5 of the largest value.
#[track_caller]
pub fn assert_close<const D: usize>(found: Tensor<D>, expected: Tensor<D>, what: &str) {
    let (error, scale) = difference(found, expected);
    assert!(error <= 5e-5 * scale, "{what} is off by {} of its largest value", error / scale);
}

/// No channel of any pixel may be off by more than 1.
#[track_caller]
pub fn assert_same_picture(found: &Path, expected: &image::RgbImage) {
    let found = image::open(found).unwrap().into_rgb8();
    assert_eq!(found.dimensions(), expected.dimensions());
    let worst = found.iter().zip(expected.iter()).map(|(a, b)| a.abs_diff(*b)).max().unwrap();
    assert!(worst <= 1, "a pixel is off by {worst}");
}

/// Copies a folder and all that is in it.
pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => std::fs::copy(entry.path(), to.join(entry.file_name())).map(drop).unwrap(),
        }
    }
}
