//! The arithmetic of an optimiser, on flat tensors of `f32`.

use burn::Tensor;
use glyph_kernels::AdamStep;

use crate::{ComputeError, to_host};

/// The weights and their two running averages, after one step.
pub fn adamw(step: AdamStep, state: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
    #[cfg(feature = "cpu")]
    if crate::cpu::holds(&gradient) {
        return crate::cpu::adamw(step, state, gradient);
    }
    crate::portable::adamw(step, state, gradient)
}

/// The length of all these as one vector.
pub fn norm_of(tensors: &[Tensor<1>]) -> Result<f32, ComputeError> {
    #[cfg(feature = "cpu")]
    if tensors.iter().all(crate::cpu::holds) {
        return Ok(tensors.iter().map(crate::cpu::squared_length).sum::<f32>().sqrt());
    }
    let squares = tensors.iter().map(|tensor| tensor.clone().square().sum()).collect();
    Ok(to_host(Tensor::cat(squares, 0).sum())?[0].sqrt())
}
