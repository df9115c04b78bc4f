//! Numbers that start or end on the host.

use burn::Tensor;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::ComputeError;

/// Unit Gaussian noise. It is drawn on the host, so a seed means the same on every device.
pub fn gaussian_noise(seed: u64, count: usize) -> Vec<f32> {
    ChaCha8Rng::seed_from_u64(seed).sample_iter(StandardNormal).take(count).collect()
}

/// Waits for a tensor and copies it out. A GPU's earlier failures surface here.
pub fn to_host<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, ComputeError> {
    tensor.try_into_vec_as().map_err(ComputeError::from_report)
}
