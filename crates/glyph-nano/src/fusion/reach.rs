//! A long convolution along rows and columns. From it a cell learns how far it is from the edges of its region, which
//! SDXL's cells learn from dozens of layers.

use burn::Tensor;
use glyph_nn::{Compute, Linear, Norm, Weights};

use super::network::{HIDDEN, WIDTH};

/// So many channels are summed,
const CHANNELS: usize = 8;
/// in each direction, with weights that fade over these distances in cells.
const DISTANCES: [f32; 4] = [2.0, -2.0, 16.0, -16.0];

pub struct Reach {
    norm: Norm,
    emit: Linear,
    widen: Linear,
    narrow: Linear,
    compute: Compute,
}

impl Reach {
    pub fn new(weights: &Weights) -> Self {
        Self {
            norm: Norm::layer(&weights.at("norm"), WIDTH),
            emit: Linear::new(&weights.at("emit"), [CHANNELS, WIDTH]),
            widen: Linear::geglu(&weights.at("widen"), [HIDDEN, 2 * CHANNELS * DISTANCES.len()]),
            narrow: Linear::new(&weights.at("narrow"), [WIDTH, HIDDEN]),
            compute: weights.compute().clone(),
        }
    }

    /// From `[images, lines, CHANNELS, length]` to `[images, lines, CHANNELS · DISTANCES, length]`.
    fn along(&self, x: Tensor<4>) -> Tensor<4> {
        let [images, lines, _, length] = x.dims();
        let weight = |index: usize| {
            let (from, distance, to) =
                (index / length / DISTANCES.len(), DISTANCES[index / length % DISTANCES.len()], index % length);
            let far = (to as f32 - from as f32) / distance;
            if far > 0.0 && far < 20.0 { 0.5 * (-far).exp() / distance.abs().sqrt() } else { 0.0 }
        };
        let shape = [length, DISTANCES.len() * length];
        let weights = self.compute.tensor((0..shape[0] * shape[1]).map(weight).collect(), shape);
        Linear::product(x.flatten(0, 2), weights, self.compute.precision()).reshape([
            images,
            lines,
            CHANNELS * DISTANCES.len(),
            length,
        ])
    }

    /// `x` is `[images · rows · columns, WIDTH]`.
    pub fn forward(&self, x: Tensor<2>, [images, rows, columns]: [usize; 3]) -> Tensor<2> {
        let emitted = self.emit.forward(self.norm.forward(x.clone())).reshape([images, rows, columns, CHANNELS]);
        let across = self.along(emitted.clone().swap_dims(2, 3)).swap_dims(2, 3);
        let down = self.along(emitted.permute([0, 2, 3, 1])).permute([0, 3, 1, 2]);
        self.narrow.forward_onto(self.widen.forward(Tensor::cat(vec![across, down], 3).flatten(0, 2)), Some(x))
    }
}
