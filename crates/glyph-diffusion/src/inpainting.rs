//! Redrawing part of an image with a denoiser that was never trained to (Song et al. 2021, appendix I.2).

use burn::Tensor;

use crate::{Denoiser, Level};

/// A denoiser that always sees a known image outside a mask, with the noise of its level.
pub struct Inpainting<'a> {
    /// What draws inside the mask.
    pub denoiser: &'a dyn Denoiser,
    /// The clean image.
    pub known: Tensor<4>,
    /// `[1, height, width, 1]`: 1 where it is drawn again, and 0 elsewhere.
    pub mask: Tensor<4>,
    /// The unit noise that the run starts from.
    pub noise: Tensor<4>,
}

impl Denoiser for Inpainting<'_> {
    fn denoise(&self, noisy: Tensor<4>, level: Level) -> Tensor<4> {
        let blend =
            |inside: Tensor<4>, outside: Tensor<4>| inside * self.mask.clone() + outside * (1.0 - self.mask.clone());
        let noisy = blend(noisy, self.known.clone() + self.noise.clone() * level.sigma);
        blend(self.denoiser.denoise(noisy, level), self.known.clone())
    }
}
