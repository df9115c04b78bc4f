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
        unet.condition(self.pooled.clone(), self.size, self.text.as_ref().map(|(tokens, map)| (tokens.clone(), map)))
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
        let (wanted, unwanted) = (self.wanted.condition(unet), self.unwanted.as_ref().map(|it| it.condition(unet)));
        Guided { unet, compute: compute.clone(), wanted, unwanted, guidance: self.scale }
    }
}

/// The UNet, and all that it has made of one design.
pub struct Guided<'a> {
    pub(super) unet: &'a Unet,
    pub(super) compute: Compute,
    /// What the design asks for.
    pub wanted: Conditioning,
    /// What guidance steers away from. Without guidance there is none, and a step takes half the time.
    pub unwanted: Option<Conditioning>,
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
        let predict = |conditioning| self.unet.forward(latent.clone(), timestep.clone(), conditioning).cast(DType::F32);
        let Some(unwanted) = &self.unwanted else { return predict(&self.wanted) };
        let (unwanted, wanted) = self.compute.both(|| predict(unwanted), || predict(&self.wanted));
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
