//! From a rough grid to a finished picture.

use burn::Tensor;
use glyph_nn::{Activation, Compute, Conv3x3, Linear, Resample, Weights, activate, bicubic_weights};

use crate::SIDE;

/// The convolutions work at this side, and each of their pixels ends as a square of the picture.
const WORKING_SIDE: usize = 64;
const SQUARE: usize = SIDE as usize / WORKING_SIDE;
const WIDTH: usize = 32;
const BLOCKS: usize = 2;

/// A residual network on top of bicubic enlargement, which is how it takes a grid of any side.
pub struct Refiner {
    conv_in: Conv3x3,
    blocks: Vec<[Conv3x3; 2]>,
    out: Linear,
    compute: Compute,
}

impl Refiner {
    pub fn new(weights: &Weights) -> Self {
        let convolution = |weights: Weights, inputs| Conv3x3::new(&weights, [WIDTH, inputs], Resample::Keep);
        let block = |block| [0, 1].map(|index| convolution(weights.at("blocks").at(block).at(index), WIDTH));
        Self {
            conv_in: convolution(weights.at("conv_in"), 3),
            blocks: (0..BLOCKS).map(block).collect(),
            out: Linear::new(&weights.at("out").starting_at(0.01), [SQUARE * SQUARE * 3, WIDTH]),
            compute: weights.compute().clone(),
        }
    }

    fn enlarged(&self, grids: Tensor<4>, side: usize) -> Tensor<4> {
        let grid = grids.dims()[1];
        let weights = self.compute.tensor(bicubic_weights(side, grid, false).concat(), [1, 1, side, grid]);
        let down = |x: Tensor<4>| weights.clone().matmul(x).swap_dims(2, 3);
        down(down(grids.permute([0, 3, 1, 2]))).permute([0, 2, 3, 1])
    }

    /// From `[grids, side, side, 3]` to `[grids, 256, 256, 3]`, both from about −1 to 1.
    pub fn forward(&self, grids: Tensor<4>) -> Tensor<4> {
        let (count, side, silu) = (grids.dims()[0], SIDE as usize, |x| activate(Activation::Silu, x, None));
        let x = self.conv_in.forward(self.enlarged(grids.clone(), WORKING_SIDE));
        let x = self
            .blocks
            .iter()
            .fold(x, |x, [first, second]| second.fused(None, silu(first.forward(silu(x.clone()))), None, Some(x)));
        let squares = self.out.forward(x).reshape([count * WORKING_SIDE, WORKING_SIDE, SQUARE, SQUARE * 3]);
        self.enlarged(grids, side) + squares.swap_dims(1, 2).reshape([count, side, side, 3])
    }
}
