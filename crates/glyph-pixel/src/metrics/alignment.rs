//! Alignment accuracy, which the paper does not define. Here it is R-precision (Xu et al. 2018).

use glyph_nn::to_host;
use image::RgbImage;
use rand::SeedableRng;
use rand::seq::index::sample;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::{PixelError, PixelModel};

const CANDIDATES: usize = 100;
/// So many pictures or captions are encoded at once.
const BATCH: usize = 64;

/// How often a matcher ranks a picture's own caption first. Shares run from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Alignment {
    /// The share of the pictures.
    pub accuracy: f64,
    /// What guessing would score.
    pub chance: f64,
}

impl PixelModel {
    /// Each grid's caption is ranked among up to 99 others of the set, which the matcher can all tell from it.
    pub(super) fn alignment(&self, pictures: &[(&RgbImage, &str)]) -> Result<Alignment, PixelError> {
        let (grids, own): (Vec<_>, Vec<_>) =
            pictures.iter().map(|&(grid, text)| (grid.clone(), self.vocabulary.encode(text))).unzip();
        let mut captions = own.clone();
        captions.sort();
        captions.dedup();
        let seen = grids
            .chunks(BATCH)
            .map(|some| to_host(self.matcher.pictures(some)))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        let read = captions
            .chunks(BATCH)
            .map(|some| to_host(self.matcher.captions(some)))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        let (width, others) = (seen.len() / grids.len(), captions.len().min(CANDIDATES) - 1);
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let is_first = |(picture, caption): &(&[f32], &Vec<usize>)| {
            let score = |index: usize| super::dot(picture, &read[index * width..][..width]);
            let own = captions.partition_point(|other| other < caption);
            sample(random, captions.len() - 1, others)
                .into_iter()
                .all(|other| score(other + usize::from(other >= own)) < score(own))
        };
        let right = seen.chunks(width).zip(&own).filter(is_first).count();
        Ok(Alignment { accuracy: right as f64 / grids.len() as f64, chance: 1.0 / (others + 1) as f64 })
    }
}
