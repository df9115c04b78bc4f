use std::path::Path;

use crate::color_space::ColorSpace;
use crate::png_file::write_png;
use crate::{Error, Reading, Record, RgbImage, Verdict, Warning};

/// A finished image.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Poster {
    /// The pixels.
    pub image: RgbImage,
    /// What did not come out as the design asks.
    pub warnings: Vec<Warning>,
    /// How it was made.
    pub record: Record,
    /// One for each box, once it has been [verified](crate::Pipeline::verify).
    pub readings: Vec<Reading>,
    /// The runs of the sampler that verifying took.
    pub redraws: usize,
}

impl Poster {
    pub(crate) fn new(image: RgbImage, warnings: Vec<Warning>, record: Record) -> Self {
        Self { record: record.describing(&image), image, warnings, readings: Vec::new(), redraws: 0 }
    }

    /// Whether every box has been read back, and was right.
    pub fn is_confirmed(&self) -> bool {
        self.readings.iter().filter(|it| it.verdict == Verdict::Correct).count() == self.record.design.boxes.len()
    }

    /// Writes a PNG with its record, whole or not at all, and makes missing folders.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        write_png(path.as_ref(), &self.image.clone().into(), &ColorSpace::default(), Some(&self.record.to_json()))
    }
}

/// Saves any image as [`Poster::save`] does, with no metadata.
pub fn save_png(image: &RgbImage, path: &Path) -> Result<(), Error> {
    write_png(path, &image.clone().into(), &ColorSpace::default(), None)
}
