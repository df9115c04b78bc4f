//! From a denoiser's pixels to an image.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::{ComputeError, to_host};
use image::RgbImage;

/// The top left `size` of `[1, height, width, 3]`, whose values run from −1 to 1. Nothing if one is not finite.
pub fn to_picture(pixels: Tensor<4>, size: Size) -> Result<Option<RgbImage>, ComputeError> {
    let values = to_host(pixels.narrow(1, 0, size.height as usize).narrow(2, 0, size.width as usize))?;
    let bytes = values.iter().map(|value| (127.5 * (value + 1.0) + 0.5) as u8).collect();
    Ok(RgbImage::from_raw(size.width, size.height, bytes).filter(|_| values.iter().all(|value| value.is_finite())))
}
