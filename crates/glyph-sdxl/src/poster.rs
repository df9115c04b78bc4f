use std::path::Path;

use burn::Tensor;
use glyph_nn::{to_host, write_whole};
use image::{ImageFormat, RgbImage};

use crate::{Error, Size, Warning};

/// A finished image.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Poster {
    /// The pixels.
    pub image: RgbImage,
    /// What did not come out as the design asks.
    pub warnings: Vec<Warning>,
}

impl Poster {
    /// Writes a PNG, whole or not at all, and makes missing folders.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        save_png(&self.image, path.as_ref())
    }
}

/// Saves any image as [`Poster::save`] does.
pub fn save_png(image: &RgbImage, path: &Path) -> Result<(), Error> {
    let mut png = std::io::Cursor::new(Vec::new());
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        return Err(Error::Options(format!("{}: posters are saved as .png", path.display())));
    }
    let encoded = image.write_to(&mut png, ImageFormat::Png).map_err(std::io::Error::other);
    encoded.and_then(|()| write_whole(path, png.get_ref())).map_err(|cause| Error::Io { path: path.into(), cause })
}

/// The top left `size` of `[1, height, width, 3]`, whose values run from −1 to 1.
pub fn to_image(pixels: Tensor<4>, size: Size) -> Result<RgbImage, Error> {
    let values = to_host(pixels.narrow(1, 0, size.height as usize).narrow(2, 0, size.width as usize))?;
    if !values.iter().all(|value| value.is_finite()) {
        return Err(Error::NotFinite);
    }
    let bytes = values.into_iter().map(|value| (127.5 * (value + 1.0) + 0.5) as u8).collect();
    Ok(RgbImage::from_raw(size.width, size.height, bytes).expect("three bytes for each pixel"))
}
