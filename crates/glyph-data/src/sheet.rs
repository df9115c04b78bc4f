//! A contact sheet: many samples in one picture.

use image::{RgbImage, imageops};
use rayon::prelude::*;

use crate::{DataError, Generator};

const COLUMNS: u32 = 8;
const CELL: u32 = 224;
const GAP: u32 = 4;

impl Generator {
    /// The first 48 pictures of these `samples`, negatives included, row by row.
    pub fn contact_sheet(&self, samples: std::ops::Range<u64>, negatives: usize) -> Result<RgbImage, DataError> {
        const CELLS: usize = 48;
        let samples: Vec<_> = samples.take(CELLS.div_ceil(negatives.saturating_add(1))).collect();
        let thumbnails = |index| {
            let shrink =
                |image| image::DynamicImage::ImageRgb8(image).resize(CELL, CELL, imageops::FilterType::Triangle);
            Ok(self.group(index, negatives)?.into_iter().map(|it| shrink(it.image).into_rgb8()).collect::<Vec<_>>())
        };
        let groups: Vec<_> = samples.into_par_iter().map(thumbnails).collect::<Result<_, DataError>>()?;
        let pictures: Vec<_> = groups.into_iter().flatten().take(CELLS).collect();
        let (count, (width, height)) = (pictures.len() as u32, pictures.first().map_or((0, 0), RgbImage::dimensions));
        let corner = |cells: u32, side: u32| GAP + cells * (side + GAP);
        let mut sheet = RgbImage::from_pixel(
            corner(count.min(COLUMNS), width),
            corner(count.div_ceil(COLUMNS), height),
            [128; 3].into(),
        );
        for (picture, index) in pictures.iter().zip(0..) {
            imageops::replace(
                &mut sheet,
                picture,
                corner(index % COLUMNS, width).into(),
                corner(index / COLUMNS, height).into(),
            );
        }
        Ok(sheet)
    }
}
