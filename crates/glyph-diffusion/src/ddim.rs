//! DDIM's stochastic step (Song et al. 2021). As everywhere here, a noisy latent is `clean + σ·noise`.

use burn::Tensor;

use crate::{Level, NoiseTable};

/// From one level to the next. What it reaches is Gaussian, so it has a likelihood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ddim {
    /// Where it starts.
    pub from: Level,
    /// Where it ends.
    pub to: Level,
    /// From 0, which adds no noise, to 1, which is DDPM.
    pub eta: f64,
}

impl Ddim {
    /// A whole run. As in diffusers, its last step ends at timestep 0, where a little noise is left.
    pub fn run(table: &NoiseTable, steps: usize, eta: f64) -> Vec<Self> {
        let levels = table.levels(crate::Sampler::Euler, steps);
        let ends = levels[1..].iter().copied().chain([table.level(0)]);
        levels.iter().zip(ends).map(|(&from, to)| Self { from, to, eta }).collect()
    }

    /// What a run starts from, given unit noise.
    pub fn start(&self, noise: Tensor<4>) -> Tensor<4> {
        noise * self.from.sigma.hypot(1.0)
    }

    /// That of the noise which it adds.
    pub fn deviation(&self) -> f64 {
        self.eta * self.to.sigma * (1.0 - (self.to.sigma / self.from.sigma).powi(2)).sqrt()
    }

    /// Where it goes without that noise, given the denoiser's estimate.
    pub fn mean(&self, noisy: Tensor<4>, clean: Tensor<4>) -> Tensor<4> {
        let kept = (self.to.sigma.powi(2) - self.deviation().powi(2)).sqrt() / self.from.sigma;
        noisy * kept + clean * (1.0 - kept)
    }

    /// Takes the step. One latent with several of unit `noise` gives several results.
    pub fn take(&self, noisy: Tensor<4>, clean: Tensor<4>, noise: Tensor<4>) -> Tensor<4> {
        self.mean(noisy, clean) + noise * self.deviation()
    }

    /// Of reaching `next`, for each latent: the mean over its values, when it is scaled to unit variance.
    pub fn log_probability(&self, noisy: Tensor<4>, clean: Tensor<4>, next: Tensor<4>) -> Tensor<1> {
        let noise = (next - self.mean(noisy, clean)) / self.deviation();
        let peak = -(self.deviation() / self.to.sigma.hypot(1.0) * std::f64::consts::TAU.sqrt()).ln();
        (noise.square().flatten::<2>(1, 3).mean_dim(1) * -0.5 + peak).flatten(0, 1)
    }
}
