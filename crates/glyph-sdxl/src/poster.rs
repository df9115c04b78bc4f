use std::path::Path;

use glyph_nn::write_whole;
use image::{ImageFormat, RgbImage};

use crate::{Error, Warning};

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
