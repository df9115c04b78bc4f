//! The judge of alignment: two small encoders, trained by CLIP's loss (Radford et al. 2021), that share nothing with the
//! Transformer. It sees grids, so real pictures and drawn ones reach it at the same resolution.

use burn::Tensor;
use glyph_nn::{Activation, Compute, Conv3x3, Dropping, Linear, Resample, Weights, activate, cross_entropy};
use image::RgbImage;

use crate::grid::as_tensor;
use crate::text_encoder::TextEncoder;

const WIDTH: usize = 128;
/// Of the picture's encoder, at the grid's side and then at half and a quarter of it.
const CHANNELS: [usize; 3] = [32, 64, 64];
const TEMPERATURE: f64 = 0.07;

pub struct Matcher {
    text: TextEncoder,
    text_out: Linear,
    conv_in: Conv3x3,
    /// Each turns four pixels into one.
    merges: [Linear; 2],
    picture_out: Linear,
    compute: Compute,
}

/// Each row at a length of 1.
pub fn normalised(rows: Tensor<2>) -> Tensor<2> {
    rows.clone() / (rows.square().sum_dim(1) + 1e-12).sqrt()
}

impl Matcher {
    pub fn new(weights: &Weights, grid: usize, tokens: usize) -> Self {
        Self {
            text: TextEncoder::new(&weights.at("text"), tokens, [WIDTH, 4, 2]),
            text_out: Linear::new(&weights.at("text_out"), [WIDTH; 2]),
            conv_in: Conv3x3::new(&weights.at("conv_in"), [CHANNELS[0], 3], Resample::Keep),
            merges: [0, 1]
                .map(|level| Linear::new(&weights.at("merges").at(level), [CHANNELS[level + 1], 4 * CHANNELS[level]])),
            picture_out: Linear::new(&weights.at("picture_out"), [WIDTH, (Self::side(grid) / 4).pow(2) * CHANNELS[2]]),
            compute: weights.compute().clone(),
        }
    }

    /// That of the grids which it sees, beside a Transformer's of this side.
    pub fn side(grid: usize) -> usize {
        grid.next_multiple_of(4)
    }

    /// `[captions, WIDTH]`
    pub fn captions(&self, captions: &[Vec<usize>]) -> Tensor<2> {
        normalised(self.text_out.forward(self.text.forward(captions, &Dropping::default()).pooled))
    }

    /// `[grids, WIDTH]`
    pub fn pictures(&self, grids: &[RgbImage]) -> Tensor<2> {
        let side = Self::side(grids[0].width() as usize) as u32;
        let grids: Vec<_> = grids.iter().map(|grid| crate::grid::squeezed(grid, side)).collect();
        let silu = |x| activate(Activation::Silu, x, None);
        let x = self.merges.iter().fold(silu(self.conv_in.forward(as_tensor(&grids, &self.compute))), |x, merge| {
            let [count, side, _, channels] = x.dims();
            let fours = x.reshape([count * side / 2, 2, side / 2, 2 * channels]).swap_dims(1, 2);
            silu(merge.forward(fours.reshape([count, side / 2, side / 2, 4 * channels])))
        });
        normalised(self.picture_out.forward(x.flatten(1, 3)))
    }

    /// Of picking each grid's caption among them all, and each caption's grid.
    pub fn loss(&self, captions: &[Vec<usize>], grids: &[RgbImage]) -> Tensor<1> {
        let scores = self.pictures(grids).matmul(self.captions(captions).transpose()) / TEMPERATURE;
        let own: Vec<_> = (0..grids.len()).collect();
        (cross_entropy(scores.clone(), &own) + cross_entropy(scores.transpose(), &own)).mean() / 2.0
    }
}
