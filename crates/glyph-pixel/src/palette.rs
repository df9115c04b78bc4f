//! The colours that pixels are classed into.

use image::RgbImage;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const SAMPLED_PIXELS: usize = 1 << 16;
const ROUNDS: usize = 12;

/// One colour for each token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Palette(pub Vec<[u8; 3]>);

fn distance(a: [u8; 3], b: [u8; 3]) -> u32 {
    (0..3).map(|channel| u32::from(a[channel].abs_diff(b[channel])).pow(2)).sum()
}

impl Palette {
    /// How many it has.
    pub const COLORS: usize = 512;

    /// By k-means on a sample of the pixels, started as in k-means++ (Arthur and Vassilvitskii 2007).
    pub fn of(pictures: &[&RgbImage]) -> Self {
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        let pixel = |_| {
            let picture = pictures[random.random_range(0..pictures.len())];
            picture[(random.random_range(0..picture.width()), random.random_range(0..picture.height()))].0
        };
        let mut pixels: Vec<_> = (0..SAMPLED_PIXELS).map(pixel).map(|color| (color, 1 << 18)).collect();
        let next = |_| {
            let color = pixels.choose_weighted(random, |(_, nearest)| u64::from(*nearest)).unwrap_or(&pixels[0]).0;
            pixels.iter_mut().for_each(|(pixel, nearest)| *nearest = distance(*pixel, color).min(*nearest));
            color
        };
        let mut palette = Self((0..Self::COLORS).map(next).collect());
        let pixels: Vec<_> = pixels.into_iter().map(|(color, _)| color).collect();
        for _ in 0..ROUNDS {
            let mut sums = vec![([0; 3], 0); Self::COLORS];
            let tokens: Vec<_> =
                pixels.par_chunks(1024).flat_map_iter(|some| palette.tokens(some.as_flattened())).collect();
            for (pixel, token) in pixels.iter().zip(tokens) {
                let (sum, count) = &mut sums[token];
                (*sum, *count) = (std::array::from_fn(|channel| sum[channel] + u32::from(pixel[channel])), *count + 1);
            }
            for (color, (sum, count)) in palette.0.iter_mut().zip(sums).filter(|(_, (_, count))| *count > 0) {
                *color = sum.map(|total| ((total + count / 2) / count) as u8);
            }
        }
        palette
    }

    /// The nearest colour to each pixel, given its red, green and blue.
    pub fn tokens(&self, pixels: &[u8]) -> Vec<usize> {
        // In planes, and with the token under the distance, the search is one minimum that the compiler vectorises.
        let [reds, greens, blues] =
            [0, 1, 2].map(|channel| Vec::from_iter(self.0.iter().map(|it| f32::from(it[channel]))));
        let nearest = |pixel: &[u8; 3]| {
            let ([red, green, blue], colors) = (pixel.map(f32::from), reds.iter().zip(&greens).zip(&blues));
            let distances = colors.map(|((r, g), b)| (r - red).powi(2) + (g - green).powi(2) + (b - blue).powi(2));
            let keys = distances
                .zip(0..Self::COLORS as i32)
                .map(|(it, token)| (it + 8_388_608.0).to_bits() as i32 % (1 << 18) * Self::COLORS as i32 + token);
            keys.min().unwrap_or(0) as usize % Self::COLORS
        };
        pixels.as_chunks().0.iter().map(nearest).collect()
    }

    /// A vector for each colour, one after another, of about unit variance. Like colours have like vectors: they are random
    /// Fourier features (Rahimi and Recht 2007), whose scales run from the whole colour cube to a few of its cells.
    pub(crate) fn vectors(&self, width: usize) -> Vec<f32> {
        let waves = glyph_nn::gaussian_noise(0, 4 * width);
        let feature = |color: [u8; 3], index: usize| {
            let (wave, frequency) = (&waves[4 * index..], 20_f32.powf(index as f32 / width as f32));
            let along: f32 = color.iter().zip(wave).map(|(&value, step)| f32::from(value) / 255.0 * step).sum();
            (frequency * along + 10.0 * wave[3]).cos() * std::f32::consts::SQRT_2
        };
        self.0.iter().flat_map(|&color| (0..width).map(move |index| feature(color, index))).collect()
    }

    /// The square picture that some tokens stand for.
    pub fn picture(&self, tokens: &[usize]) -> RgbImage {
        let side = tokens.len().isqrt() as u32;
        RgbImage::from_fn(side, side, |x, y| self.0[tokens[(y * side + x) as usize]].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pixel_gets_its_nearest_colour_and_few_colours_are_kept_exactly() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        let (palette, pixels) =
            (Palette((0..512).map(|_| random.random()).collect()), random.random::<[[u8; 3]; 32]>());
        for (&pixel, token) in pixels.iter().zip(palette.tokens(pixels.as_flattened())) {
            assert!(palette.0.iter().all(|&color| distance(color, pixel) >= distance(palette.0[token], pixel)));
        }
        let picture = RgbImage::from_fn(8, 8, |x, y| [30 * x as u8, 30 * y as u8, 255].into());
        let palette = Palette::of(&[&picture]);
        assert_eq!(palette.picture(&palette.tokens(&picture)), picture);
    }
}
