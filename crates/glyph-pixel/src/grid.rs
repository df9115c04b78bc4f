//! Pictures as small squares, and as tensors.

use burn::Tensor;
use glyph_nn::Compute;
use image::RgbImage;
use image::imageops::{self, FilterType};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

const MOST_DEGREES: f32 = 10.0;
const MOST_BRIGHTENING: f32 = 0.1;

/// The whole picture, squeezed into a square.
pub fn squeezed(picture: &RgbImage, side: u32) -> RgbImage {
    match picture.width().min(picture.height()) >= 2 * side {
        true => imageops::thumbnail(picture, side, side),
        false => imageops::resize(picture, side, side, FilterType::Triangle),
    }
}

/// `[pictures, side, side, 3]`, from −1 to 1. They are all of one size.
pub fn as_tensor(pictures: &[RgbImage], compute: &Compute) -> Tensor<4> {
    let values = pictures.iter().flat_map(|it| it.as_raw()).map(|&value| f32::from(value) / 127.5 - 1.0);
    compute.tensor(values.collect(), [pictures.len(), pictures[0].height() as usize, pictures[0].width() as usize, 3])
}

/// A picture at twice the side of its grid, so that turning it does not blur the grid.
#[derive(Clone)]
pub struct Thumbnail(pub RgbImage);

impl Thumbnail {
    pub fn of(picture: &RgbImage, grid: usize) -> Self {
        Self(squeezed(picture, 2 * grid as u32))
    }

    pub fn grid(&self) -> RgbImage {
        squeezed(&self.0, self.0.width() / 2)
    }

    /// Turned and brightened a little, and mirrored half the time if it `may_flip`.
    pub fn augmented(&self, may_flip: bool, random: &mut ChaCha8Rng) -> Self {
        let mirror = if random.random() && may_flip { -1.0 } else { 1.0 };
        let (sine, cosine) = random.random_range(-MOST_DEGREES..=MOST_DEGREES).to_radians().sin_cos();
        let (gain, side) = (1.0 + random.random_range(-MOST_BRIGHTENING..=MOST_BRIGHTENING), self.0.width());
        let middle = (side - 1) as f32 / 2.0;
        Self(RgbImage::from_fn(side, side, |x, y| {
            let (x, y) = ((x as f32 - middle) * mirror, y as f32 - middle);
            // The corners repeat the edge.
            let [x, y] = [cosine * x - sine * y, sine * x + cosine * y].map(|it| it.clamp(-middle, middle) + middle);
            let pixel = imageops::interpolate_bilinear(&self.0, x, y).expect("it is within the picture");
            pixel.0.map(|value| (f32::from(value) * gain).round() as u8).into()
        }))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn augmenting_mirrors_only_when_it_may_and_stays_mild() {
        let halves = Thumbnail(RgbImage::from_fn(32, 32, |x, _| [if x < 16 { 200 } else { 0 }; 3].into()));
        let lefts = |may_flip| {
            let left = |seed| halves.augmented(may_flip, &mut ChaCha8Rng::seed_from_u64(seed)).grid()[(6, 2)][0];
            (0..100).map(left).collect::<Vec<_>>()
        };
        assert!(lefts(false).iter().all(|value| (180..=220).contains(value)));
        assert!((35..65).contains(&lefts(true).iter().filter(|&&value| value == 0).count()));
    }
}
