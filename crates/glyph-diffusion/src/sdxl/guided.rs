//! The UNet as a denoiser, with classifier-free guidance (Ho and Salimans 2022).

use std::cell::RefCell;

use burn::Tensor;
use burn::tensor::DType;
use glyph_design::Size;
use glyph_nn::{Compute, Replay};
use glyph_unet::{Conditioning, RegionMap, Unet};

use crate::{Denoiser, Level};

/// Recording a step costs four more, which a short run would not win back.
const STEPS_WORTH_RECORDING: usize = 16;

/// What the UNet is told in one pass.
pub struct Told {
    pub(super) pooled: Tensor<2>,
    pub(super) size: Size,
    pub(super) text: Option<(Tensor<2>, RegionMap)>,
}

impl Told {
    /// What a UNet makes of it.
    pub fn condition(&self, unet: &Unet) -> Conditioning {
        let text = self.text.as_ref().map(|(tokens, map)| (tokens.clone(), std::slice::from_ref(map)));
        unet.condition(self.pooled.clone(), self.size, text)
    }

    /// For a batch whose images alternate between this and `other`.
    fn condition_beside(&self, other: &Self, unet: &Unet) -> Option<Conditioning> {
        let (tokens, map) = self.text.clone()?;
        let (more, other_map) = other.text.clone().unwrap_or_else(|| {
            (
                tokens.clone().narrow(0, 0, 1).zeros_like(),
                RegionMap { grid: map.grid, caption: 0..1, boxes: Vec::new() },
            )
        });
        let (pooled, maps) =
            (vec![self.pooled.clone(), other.pooled.clone()], [map, other_map.after(tokens.dims()[0])]);
        Some(unet.condition(Tensor::cat(pooled, 0), self.size, Some((Tensor::cat(vec![tokens, more], 0), &maps))))
    }
}

/// What the text encoders make of one design.
pub struct Guidance {
    pub(super) wanted: Told,
    pub(super) unwanted: Option<Told>,
    pub(super) scale: f64,
}

impl Guidance {
    /// Each pass, with its weight in the guided noise.
    pub fn passes(&self) -> Vec<(&Told, f64)> {
        match &self.unwanted {
            Some(unwanted) => vec![(&self.wanted, self.scale), (unwanted, 1.0 - self.scale)],
            None => vec![(&self.wanted, 1.0)],
        }
    }

    /// All that the text encoders gave.
    pub fn tensors(&self) -> impl Iterator<Item = Tensor<2>> {
        let all = [&self.wanted].into_iter().chain(&self.unwanted);
        all.flat_map(|told| told.text.iter().map(|(tokens, _)| tokens).chain([&told.pooled])).cloned()
    }

    /// Conditions a UNet on it.
    pub fn guide<'a>(&self, unet: &'a Unet, compute: &Compute) -> Guided<'a> {
        let passes = match &self.unwanted {
            None => Passes::One(self.wanted.condition(unet)),
            Some(unwanted) => {
                let together = compute.has_cuda_kernels().then(|| self.wanted.condition_beside(unwanted, unet));
                let apart = || Passes::Apart(Box::new([&self.wanted, unwanted].map(|told| told.condition(unet))));
                together.flatten().map_or_else(apart, Passes::Together)
            }
        };
        Guided { unet, compute: compute.clone(), passes, guidance: self.scale }
    }
}

/// For what the design asks for, and then for what guidance steers away from.
pub(super) enum Passes {
    /// Without guidance a step takes half the time.
    One(Conditioning),
    /// The second needs no cross-attention, unless there is a negative prompt.
    Apart(Box<[Conditioning; 2]>),
    /// One image's products are too small to fill a large GPU.
    Together(Conditioning),
}

/// The UNet, and all that it has made of one design.
pub struct Guided<'a> {
    pub(super) unet: &'a Unet,
    pub(super) compute: Compute,
    pub(super) passes: Passes,
    pub(super) guidance: f64,
}

/// A [`Guided`] for one run. On a GPU, a long run records its first step and replays it for the others.
pub struct GuidedRun<'a> {
    guided: &'a Guided<'a>,
    records: bool,
    replay: RefCell<Option<Replay<'a>>>,
}

impl Guided<'_> {
    /// The denoiser for a run of `steps`.
    pub fn for_steps(&self, steps: usize) -> GuidedRun<'_> {
        let records = !self.compute.on_cpu() && steps >= STEPS_WORTH_RECORDING;
        GuidedRun { guided: self, records, replay: RefCell::new(None) }
    }

    /// The noise in a latent of unit variance.
    fn noise(&self, latent: Tensor<4>, timestep: Tensor<1>) -> Tensor<4> {
        let latent = latent.cast(self.compute.dtype());
        let predict = |latent, conditioning| self.unet.forward(latent, timestep.clone(), conditioning).cast(DType::F32);
        let (wanted, unwanted) = match &self.passes {
            Passes::One(wanted) => return predict(latent, wanted),
            Passes::Apart(each) => {
                self.compute.both(|| predict(latent.clone(), &each[0]), || predict(latent.clone(), &each[1]))
            }
            Passes::Together(both) => {
                let shape @ [images, rows, columns, channels] = latent.dims();
                let twice = latent.reshape([images, 1, rows * columns * channels]).repeat_dim(1, 2);
                let noise = predict(twice.reshape([2 * images, rows, columns, channels]), both);
                let noise = noise.reshape([images, 2, rows * columns * channels]);
                [0, 1].map(|pass| noise.clone().narrow(1, pass, 1).reshape(shape)).into()
            }
        };
        unwanted.clone() + (wanted - unwanted) * self.guidance
    }
}

impl GuidedRun<'_> {
    /// Whether steps are being replayed from a graph.
    pub fn is_recorded(&self) -> bool {
        self.replay.borrow().as_ref().is_some_and(Replay::is_recorded)
    }
}

impl Denoiser for GuidedRun<'_> {
    fn denoise(&self, noisy: Tensor<4>, Level { sigma, timestep }: Level) -> Tensor<4> {
        let (guided, replay) = (self.guided, &mut *self.replay.borrow_mut());
        let (latent, timestep) = (noisy.clone() / sigma.hypot(1.0), guided.compute.number(timestep));
        let noise = match replay {
            Some(replay) => replay.run(latent, timestep),
            None if self.records => {
                let (recorded, noise) =
                    Replay::record(|latent, timestep| guided.noise(latent, timestep), latent, timestep);
                *replay = Some(recorded);
                noise
            }
            None => guided.noise(latent, timestep),
        };
        noisy - noise * sigma
    }
}
