//! Samplers, in the terms of Karras et al. 2022: a noisy image is `clean + σ·noise`.

use std::fmt;
use std::str::FromStr;

use burn::Tensor;

/// How noisy an image is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// The deviation of the noise.
    pub sigma: f64,
    /// The same level as SDXL's UNet is told it.
    pub timestep: f64,
}

/// The one seam between networks and samplers: a network together with its conditioning.
pub trait Denoiser {
    /// Estimates the clean image. Both are `[images, height, width, channels]`, in `f32`.
    fn denoise(&self, noisy: Tensor<4>, level: Level) -> Tensor<4>;
}

/// Where a step has got to.
pub struct Step {
    /// The image at the next level, which after the last step is the result.
    pub noisy: Tensor<4>,
    /// What the denoiser expected the result to be.
    pub clean: Tensor<4>,
}

/// A way from noise to an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sampler {
    /// DPM-Solver++ 2M (Lu et al. 2022), on Karras's noise levels.
    #[default]
    DpmPlusPlus2mKarras,
    /// Euler's method, on evenly spaced timesteps.
    Euler,
}

impl Sampler {
    /// Takes one step for each level, from unit `noise`. The step after the last level reaches σ = 0.
    pub fn steps(
        self,
        denoiser: &(impl Denoiser + ?Sized),
        levels: &[Level],
        noise: Tensor<4>,
    ) -> impl Iterator<Item = Step> {
        let mut x = noise * levels[0].sigma.hypot(1.0);
        let mut previous: Option<(Tensor<4>, f64)> = None;
        levels.iter().enumerate().map(move |(index, &level)| {
            let (sigma, next) = (level.sigma, levels.get(index + 1).map_or(0.0, |next| next.sigma));
            let clean = denoiser.denoise(x.clone(), level);
            let target = match previous.replace((clean.clone(), sigma)) {
                // Second order: extrapolate the last two estimates in log σ.
                Some((earlier, before)) if self == Self::DpmPlusPlus2mKarras && next > 0.0 => {
                    clean.clone() + (clean.clone() - earlier) * ((sigma / next).ln() / (2.0 * (before / sigma).ln()))
                }
                _ => clean.clone(),
            };
            x = x.clone() * (next / sigma) + target * (1.0 - next / sigma);
            Step { noisy: x.clone(), clean }
        })
    }
}

impl FromStr for Sampler {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = [Self::DpmPlusPlus2mKarras, Self::Euler].into_iter().find(|sampler| sampler.to_string() == text);
        named.ok_or("choose dpmpp-2m-karras or euler")
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::DpmPlusPlus2mKarras => "dpmpp-2m-karras",
            Self::Euler => "euler",
        })
    }
}
