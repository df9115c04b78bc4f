//! The noise levels that a sampler visits.

use crate::{Level, Sampler};

/// From `highest` to `lowest`, evenly in `σ^(1/7)` (Karras et al. 2022, equation 5).
pub fn karras_sigmas(highest: f64, lowest: f64, steps: usize) -> impl Iterator<Item = f64> {
    let [first, last] = [highest, lowest].map(|sigma| sigma.powf(1.0 / 7.0));
    (0..steps).map(move |step| (first + (last - first) * step as f64 / (steps - 1).max(1) as f64).powi(7))
}

/// σ for each of the timesteps that SDXL was trained on.
#[derive(Clone, Debug)]
pub struct NoiseTable(Vec<f64>);

impl NoiseTable {
    /// How many it has.
    pub const TIMESTEPS: usize = 1000;
    /// The evenly spaced timesteps that LCM is distilled on.
    const LCM_TIMESTEPS: usize = 50;

    /// The most steps that it has room for.
    pub fn step_limit(sampler: Sampler) -> usize {
        if matches!(sampler, Sampler::Lcm | Sampler::LcmTrailing) { Self::LCM_TIMESTEPS } else { Self::TIMESTEPS - 1 }
    }

    /// SDXL 1.0's.
    pub fn of_sdxl() -> Self {
        Self::scaled_linear(0.00085, 0.012)
    }

    /// β rises from `first` to `last`, evenly in its root, over 1000 timesteps.
    pub fn scaled_linear(first: f64, last: f64) -> Self {
        let betas = (0..Self::TIMESTEPS as u16)
            .map(|step| (first.sqrt() + (last.sqrt() - first.sqrt()) * f64::from(step) / 999.0).powi(2));
        let sigmas = betas.scan(1.0, |signal: &mut f64, beta| {
            *signal *= 1.0 - beta;
            Some(((1.0 - *signal) / *signal).sqrt())
        });
        Self(sigmas.collect())
    }

    /// The levels for a run of 1 to the [limit](Self::step_limit) of `steps`, noisiest first.
    pub fn levels(&self, sampler: Sampler, steps: usize) -> Vec<Level> {
        let (all, distilled) = (Self::TIMESTEPS, Self::LCM_TIMESTEPS);
        let at = |timestep: &dyn Fn(usize) -> usize| (0..steps).map(|step| self.level(timestep(step))).collect();
        match sampler {
            Sampler::DpmPlusPlus2mKarras => karras_sigmas(self.0[all - 1], self.0[0], steps)
                .map(|sigma| Level { sigma, timestep: self.nearest_timestep(sigma) as f64 })
                .collect(),
            Sampler::Euler | Sampler::EulerAncestral | Sampler::Ddim => {
                at(&|step| (steps - 1 - step) * (all / steps) + 1)
            }
            Sampler::Lcm => {
                at(&|step| all - 1 - (step as f64 * (distilled as f64 / steps as f64)) as usize * (all / distilled))
            }
            _ => {
                // Rounded as NumPy's `arange` rounds it, which decides the ties.
                let stride = all as f64 - (all as f64 - all as f64 / steps as f64);
                at(&|step| (all as f64 - step as f64 * stride).round_ties_even() as usize - 1)
            }
        }
    }

    /// One of its own.
    pub fn level(&self, timestep: usize) -> Level {
        Level { sigma: self.0[timestep], timestep: timestep as f64 }
    }

    fn nearest_timestep(&self, sigma: f64) -> usize {
        // Nearest in log σ, so the borders are geometric means.
        self.0.windows(2).take_while(|pair| (pair[0] * pair[1]).sqrt() < sigma).count()
    }
}
