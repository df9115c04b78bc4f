use std::f64::consts::TAU;

use burn::Tensor;

use crate::Compute;

/// Cosines and then sines, at frequencies that fall from 1 to 1/10,000.
pub struct Sinusoids {
    /// `[1, width / 2]`, in turns and in `f32`.
    frequencies: Tensor<2>,
}

impl Sinusoids {
    /// `width` is even.
    pub fn new(width: usize, compute: &Compute) -> Self {
        let frequency = |index: usize| (10000_f64.powf(-2.0 * index as f64 / width as f64) / TAU) as f32;
        Self { frequencies: compute.exact().tensor((0..width / 2).map(frequency).collect(), [1, width / 2]) }
    }

    /// From `[count]` to `[1, count · width]`.
    pub fn forward(&self, values: Tensor<1>) -> Tensor<2> {
        let turns = values.unsqueeze_dim::<2>(1) * self.frequencies.clone();
        // A GPU's sine is accurate only near zero.
        let angles = (turns.clone() - turns.round()) * TAU;
        Tensor::cat(vec![angles.clone().cos(), angles.sin()], 1).reshape([1, -1])
    }
}
