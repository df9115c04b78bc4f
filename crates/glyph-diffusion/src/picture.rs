//! Between a denoiser's pixels and an image.

use burn::Tensor;
use glyph_design::{Area, Size};
use glyph_nn::{Compute, ComputeError, to_host};
use image::RgbImage;

/// The top left `size` of `[1, height, width, 3]`, whose values run from −1 to 1. Nothing if one is not finite.
pub fn to_picture(pixels: Tensor<4>, size: Size) -> Result<Option<RgbImage>, ComputeError> {
    let values = to_host(pixels.narrow(1, 0, size.height as usize).narrow(2, 0, size.width as usize))?;
    let bytes = values.iter().map(|value| (127.5 * (value + 1.0) + 0.5) as u8).collect();
    Ok(RgbImage::from_raw(size.width, size.height, bytes).filter(|_| values.iter().all(|value| value.is_finite())))
}

/// The other way, in `f32`. The last column and row are repeated up to `size`.
pub fn from_picture(picture: &RgbImage, size: Size, compute: &Compute) -> Tensor<4> {
    let pixel = |[x, y]: [u32; 2]| picture[(x.min(picture.width() - 1), y.min(picture.height() - 1))].0;
    let values = Area::whole(size).pixels().flat_map(pixel).map(|value| f32::from(value) / 127.5 - 1.0);
    compute.exact().tensor(values.collect(), [1, size.height as usize, size.width as usize, 3])
}
