//! The denoiser of looks, which is the part of the model that SPO tunes.
//!
//! ```text
//! motif and colours ─┐
//! boxes and their ink ┼─ perceptron ─ expected look ─┐
//! noisy look, σ ──────┴──────────────────────────────┴─ clean look
//! ```

use burn::Tensor;
use glyph_design::Color;
use glyph_diffusion::{Ddim, Denoiser, Level, NoiseTable};
use glyph_nn::{Activation, Compute, ComputeError, Linear, Weights, activate, gaussian_noise, to_host};

use crate::network::{CLASSES, SLOTS, trust};
use crate::sheet::Reading;
use crate::{Layout, Look};

const WIDTH: usize = 96;
/// It is told how much of each square of such a grid the boxes cover.
const GRID: usize = 4;
const FEATURES: usize = SLOTS * CLASSES + GRID * GRID + 4;

/// Without its perceptron it expects the look of all zeros, whatever the design.
pub struct Stylist {
    perceptron: Option<[Linear; 3]>,
    compute: Compute,
}

/// What it is told of a design. No word of the text is in it, so translations share their background.
pub struct Brief(Tensor<2>);

impl Brief {
    pub(crate) fn new(layout: &Layout, reading: Reading, compute: &Compute) -> Self {
        let mut features: Vec<_> =
            reading.iter().flat_map(|&answer| (0..CLASSES).map(move |class| f32::from(class == answer))).collect();
        let within = |start: f64, length: f64, square: usize| {
            ((start + length) * GRID as f64 - square as f64).clamp(0.0, 1.0)
                - (start * GRID as f64 - square as f64).clamp(0.0, 1.0)
        };
        features.extend((0..GRID * GRID).map(|square| {
            let covered = layout.boxes.iter().map(|it| {
                within(it.rect.left, it.rect.width, square % GRID) * within(it.rect.top, it.rect.height, square / GRID)
            });
            covered.sum::<f64>().min(1.0) as f32
        }));
        let mean = |of: fn(Option<Color>) -> f32| {
            layout.boxes.iter().map(|it| of(it.color)).sum::<f32>() / layout.boxes.len().max(1) as f32
        };
        features.extend([
            mean(|color| color.map_or(0.0, |it| (it.contrast(Color::BLACK) / it.contrast(Color::WHITE)).ln())),
            mean(|color| color.map_or(0.0, |it| it.contrast(Color::BLACK).min(it.contrast(Color::WHITE)).ln())),
            mean(|color| f32::from(color.is_none())),
            (layout.size.width as f32 / layout.size.height as f32).ln().clamp(-1.0, 1.0),
        ]);
        Self(compute.tensor(features, [1, FEATURES]))
    }
}

impl Stylist {
    /// What its tensors' names start with in a model's file.
    pub const PREFIX: &str = "stylist";
    /// Of DDIM, on SDXL's noise levels.
    pub const STEPS: usize = 10;

    /// One that has not been tuned.
    pub fn untuned(compute: &Compute) -> Self {
        Self { perceptron: None, compute: compute.clone() }
    }

    /// With fresh weights it is the same as that.
    pub fn new(weights: &Weights) -> Self {
        let weights = weights.at(Self::PREFIX);
        let perceptron = [
            Linear::new(&weights.at(0).starting_at(2.0), [WIDTH, FEATURES + Look::VALUES + 1]),
            Linear::new(&weights.at(1), [WIDTH, WIDTH]),
            Linear::new(&weights.at(2).starting_at(0.0), [Look::VALUES, WIDTH]),
        ];
        Self { perceptron: Some(perceptron), compute: weights.compute().clone() }
    }

    /// Looks are `[looks, 1, 1, VALUES]`.
    pub fn briefed<'a>(&'a self, brief: &'a Brief) -> impl Denoiser + 'a {
        Briefed(self, brief)
    }

    pub(crate) fn look(&self, brief: &Brief, seed: u64) -> Result<Look, ComputeError> {
        let noise = gaussian_noise(seed, (Self::STEPS + 1) * Look::VALUES);
        let noise = self.compute.exact().tensor(noise, [Self::STEPS + 1, 1, 1, Look::VALUES]);
        let steps = Ddim::run(&NoiseTable::of_sdxl(), Self::STEPS, 1.0);
        let look = steps.iter().zip(1..).fold(steps[0].start(noise.clone().narrow(0, 0, 1)), |x, (step, index)| {
            step.take(x.clone(), self.briefed(brief).denoise(x, step.from), noise.clone().narrow(0, index, 1))
        });
        Ok(Look(to_host(look)?.try_into().expect("one look was drawn")))
    }
}

struct Briefed<'a>(&'a Stylist, &'a Brief);

impl Denoiser for Briefed<'_> {
    /// The best guess at a look that is a unit Gaussian around the expected one.
    fn denoise(&self, noisy: Tensor<4>, Level { sigma, .. }: Level) -> Tensor<4> {
        let (Self(Stylist { perceptron, compute }, Brief(features)), shape @ [looks, ..]) = (self, noisy.dims());
        let guess = noisy.clone() * trust(sigma);
        let Some([first, second, last]) = perceptron else { return guess };
        let inputs = vec![
            features.clone().repeat_dim(0, looks),
            (noisy / sigma.hypot(1.0)).flatten(1, 3).cast(compute.dtype()),
            compute.tensor(vec![sigma.ln() as f32 / 2.0; looks], [looks, 1]),
        ];
        let hidden = [first, second]
            .iter()
            .fold(Tensor::cat(inputs, 1), |x, it| activate(Activation::Silu, it.forward(x), None));
        last.forward(hidden).cast(guess.dtype()).reshape(shape) * (1.0 - trust(sigma)) + guess
    }
}
