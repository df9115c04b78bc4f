//! Samplers, in the terms of Karras et al. 2022: a noisy image is `clean + σ·noise`.

use std::fmt;
use std::str::FromStr;

use burn::Tensor;

use crate::Ddim;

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

/// A way from noise to an image. Each is diffusers' scheduler of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sampler {
    /// DPM-Solver++ 2M (Lu et al. 2022), on Karras's noise levels.
    #[default]
    DpmPlusPlus2mKarras,
    /// Euler's method, on evenly spaced timesteps that end at the first.
    Euler,
    /// The same on timesteps that start at the last (Lin et al. 2023), as SDXL-Lightning needs.
    EulerTrailing,
    /// Euler's method, with fresh noise at each step.
    EulerAncestral,
    /// The same with trailing timesteps.
    EulerAncestralTrailing,
    /// DDIM (Song et al. 2021) without fresh noise, which comes to the same as Euler's method.
    Ddim,
    /// The same with trailing timesteps.
    DdimTrailing,
    /// Latent consistency (Luo et al. 2023): each step jumps to the clean image, and adds noise again.
    Lcm,
    /// The same with trailing timesteps, as DMD2 needs.
    LcmTrailing,
}

impl Sampler {
    /// Each, with its name.
    pub const ALL: [(Self, &str); 9] = [
        (Self::DpmPlusPlus2mKarras, "dpmpp-2m-karras"),
        (Self::Euler, "euler"),
        (Self::EulerTrailing, "euler-trailing"),
        (Self::EulerAncestral, "euler-ancestral"),
        (Self::EulerAncestralTrailing, "euler-ancestral-trailing"),
        (Self::Ddim, "ddim"),
        (Self::DdimTrailing, "ddim-trailing"),
        (Self::Lcm, "lcm"),
        (Self::LcmTrailing, "lcm-trailing"),
    ];

    /// Takes one step for each level. The step after the last level reaches σ = 0. It starts from the first of the unit
    /// `noises`, and one that adds fresh noise takes another for each step but the last.
    pub fn steps(
        self,
        denoiser: &(impl Denoiser + ?Sized),
        levels: &[Level],
        noises: impl IntoIterator<Item = Tensor<4>>,
    ) -> impl Iterator<Item = Step> {
        let mut noises = noises.into_iter();
        let mut noise = move || noises.next().expect("there is noise for each step that needs it");
        let is_pure_noise = matches!(self, Self::EulerTrailing | Self::EulerAncestralTrailing);
        let mut x = noise() * levels[0].sigma.hypot(if is_pure_noise { 0.0 } else { 1.0 });
        let mut previous: Option<(Tensor<4>, f64)> = None;
        levels.iter().enumerate().map(move |(index, &from)| {
            let clean = denoiser.denoise(x.clone(), from);
            let (noisy, earlier) = (x.clone(), previous.replace((clean.clone(), from.sigma)));
            x = levels.get(index + 1).map_or(clean.clone(), |&to| {
                let (clean, kept) = (clean.clone(), to.sigma / from.sigma);
                let toward = |target: Tensor<4>| noisy.clone() * kept + target * (1.0 - kept);
                match (self, earlier) {
                    // Second order: extrapolate the last two estimates in log σ.
                    (Self::DpmPlusPlus2mKarras, Some((earlier, before))) => {
                        let reach = (from.sigma / to.sigma).ln() / (2.0 * (before / from.sigma).ln());
                        toward(clean.clone() + (clean - earlier) * reach)
                    }
                    (Self::EulerAncestral | Self::EulerAncestralTrailing, _) => {
                        Ddim { from, to, eta: 1.0 }.take(noisy, clean, noise())
                    }
                    (Self::Lcm | Self::LcmTrailing, _) => clean + noise() * to.sigma,
                    _ => toward(clean),
                }
            });
            Step { noisy: x.clone(), clean }
        })
    }
}

impl FromStr for Sampler {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map(|(sampler, _)| sampler).ok_or(
            "choose dpmpp-2m-karras, or euler, euler-ancestral, ddim or lcm, each with or without -trailing after it",
        )
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::ALL[*self as usize].1)
    }
}
