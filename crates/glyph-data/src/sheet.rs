//! A contact sheet: many samples in one picture.

use std::ops::Range;

use image::{DynamicImage, RgbImage, imageops};
use rayon::prelude::*;

use crate::{DataError, Generator, Sample};

const COLUMNS: u32 = 8;
const GAP: u32 = 4;

/// Pictures in rows of eight, on grey.
pub fn picture_sheet(pictures: &[RgbImage]) -> RgbImage {
    let largest = |side: fn(&RgbImage) -> u32| pictures.iter().map(side).max().unwrap_or(0);
    let (count, width, height) = (pictures.len() as u32, largest(RgbImage::width), largest(RgbImage::height));
    let corner = |cells: u32, side: u32| GAP + cells * (side + GAP);
    let mut sheet = RgbImage::from_pixel(
        corner(count.min(COLUMNS), width),
        corner(count.div_ceil(COLUMNS), height),
        [128; 3].into(),
    );
    for (picture, index) in pictures.iter().zip(0..) {
        let (left, top) = (corner(index % COLUMNS, width), corner(index / COLUMNS, height));
        imageops::replace(&mut sheet, picture, left.into(), top.into());
    }
    sheet
}

pub(crate) fn of_groups(
    samples: Range<u64>,
    negatives: usize,
    group: impl Fn(u64) -> Result<Vec<Sample>, DataError> + Sync,
) -> Result<RgbImage, DataError> {
    const CELLS: usize = 48;
    const SIDE: u32 = 224;
    let samples: Vec<_> = samples.take(CELLS.div_ceil(negatives.saturating_add(1))).collect();
    let shrink =
        |it: Sample| DynamicImage::from(it.image).resize(SIDE, SIDE, imageops::FilterType::Triangle).into_rgb8();
    let thumbnails = |index| Ok(group(index)?.into_iter().map(shrink).collect::<Vec<_>>());
    let groups: Vec<_> = samples.into_par_iter().map(thumbnails).collect::<Result<_, DataError>>()?;
    Ok(picture_sheet(&groups.into_iter().flatten().take(CELLS).collect::<Vec<_>>()))
}

impl Generator {
    /// The first 48 pictures of these `samples`, negatives included, row by row.
    pub fn contact_sheet(&self, samples: Range<u64>, negatives: usize) -> Result<RgbImage, DataError> {
        of_groups(samples, negatives, |index| self.group(index, negatives))
    }
}
