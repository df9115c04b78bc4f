//! One run of the sampler that branches, is judged, and goes on from a branch.

use burn::Tensor;
use glyph_diffusion::{Ddim, Denoiser};
use glyph_nn::{Compute, gaussian_noise};
use glyph_train::TrainError;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::{SpoSettings, select};

/// A latent that a step starts from, with the policy's estimate of it.
pub struct Start {
    /// The one that is tried.
    pub step: Ddim,
    /// The latent that it starts from.
    pub noisy: Tensor<4>,
    /// The denoiser's estimate there.
    pub clean: Tensor<4>,
}

/// One step that was taken.
pub struct Transition {
    /// Among the rollout's.
    pub start: usize,
    /// What it reached.
    pub next: Tensor<4>,
}

/// What there is to learn from one prompt.
#[derive(Default)]
pub struct Rollout {
    /// A winner and a loser that branch from one latent share it.
    pub starts: Vec<Start>,
    /// Each winner's step, and the loser's.
    pub pairs: Vec<[Transition; 2]>,
    /// The scores of the candidates, each time that they were judged.
    pub verdicts: Vec<Vec<f32>>,
}

pub(crate) fn noise(compute: &Compute, shape: [usize; 4], random: &mut ChaCha8Rng) -> Tensor<4> {
    compute.exact().tensor(gaussian_noise(random.random(), shape.iter().product()), shape)
}

/// Takes `steps` without branching.
pub(crate) fn advance(
    denoiser: &dyn Denoiser,
    steps: &[Ddim],
    x: Tensor<4>,
    compute: &Compute,
    random: &mut ChaCha8Rng,
) -> Tensor<4> {
    steps.iter().fold(x, |x, step| {
        step.take(x.clone(), denoiser.denoise(x.clone(), step.from), noise(compute, x.dims(), random))
    })
}

/// A whole run, for a batch of this `shape`.
pub(crate) fn sample(
    denoiser: &dyn Denoiser,
    steps: &[Ddim],
    shape: [usize; 4],
    compute: &Compute,
    random: &mut ChaCha8Rng,
) -> Tensor<4> {
    advance(denoiser, steps, steps[0].start(noise(compute, shape, random)), compute, random)
}

impl Rollout {
    /// `judge` scores a batch of clean latents, given the timestep at which they were estimated.
    pub fn draw(
        (denoiser, shape): (&dyn Denoiser, [usize; 4]),
        (steps, settings): (&[Ddim], &SpoSettings),
        mut judge: impl FnMut(Tensor<4>, usize) -> Result<Vec<f32>, TrainError>,
        compute: &Compute,
        random: &mut ChaCha8Rng,
    ) -> Result<Self, TrainError> {
        let (mut rollout, mut at) = (Self::default(), settings.divert_step);
        let batch = [settings.candidates, shape[1], shape[2], shape[3]];
        let mut x = steps[0].start(noise(compute, shape, random));
        x = advance(denoiser, &steps[..at], x, compute, random);
        let mut clean = denoiser.denoise(x.clone(), steps[at].from);
        loop {
            // The first step of a segment starts from one latent, and the others from one for each candidate.
            let (mut segment, end) = (Vec::new(), (at + settings.inner_steps + 1).min(steps.len() - 1));
            for index in at..end {
                let next = steps[index].take(x.clone(), clean.clone(), noise(compute, batch, random));
                segment.push((Start { step: steps[index], noisy: x, clean }, next.clone()));
                (clean, x) = (denoiser.denoise(next.clone(), steps[index + 1].from), next);
            }
            at = end;
            let is_last = at == steps.len() - 1;
            let scores = if is_last {
                let next = steps[at].take(x.clone(), clean.clone(), noise(compute, batch, random));
                segment.push((Start { step: steps[at], noisy: x.clone(), clean: clean.clone() }, next.clone()));
                judge(next, 0)?
            } else {
                judge(clean.clone(), steps[at].from.timestep as usize)?
            };
            if let Some(chosen) = select(&scores, settings.threshold) {
                segment.into_iter().for_each(|(starts, next)| rollout.keep(starts, next, chosen));
            }
            rollout.verdicts.push(scores);
            if is_last {
                return Ok(rollout);
            }
            // Going on from the winner would teach the model only on paths that are better than its own.
            let branch = random.random_range(0..settings.candidates);
            (x, clean) = (x.narrow(0, branch, 1), clean.narrow(0, branch, 1));
        }
    }

    fn keep(&mut self, Start { step, noisy, clean }: Start, next: Tensor<4>, chosen: [usize; 2]) {
        let (first, row) = (self.starts.len(), |all: &Tensor<4>, index| all.clone().narrow(0, index, 1));
        let rows = if noisy.dims()[0] == 1 { &[0][..] } else { &chosen };
        self.starts.extend(rows.iter().map(|&it| Start { step, noisy: row(&noisy, it), clean: row(&clean, it) }));
        self.pairs
            .push([0, 1].map(|side| Transition { start: first + side % rows.len(), next: row(&next, chosen[side]) }));
    }
}
