//! The UNet as a denoiser, with classifier-free guidance (Ho and Salimans 2022).

use burn::Tensor;
use burn::tensor::DType;
use glyph_unet::{Conditioning, Unet};

use crate::{Denoiser, Level};

/// The UNet, and all that it has made of one design.
pub struct Guided<'a> {
    pub(super) unet: &'a Unet,
    pub(super) dtype: DType,
    /// What the design asks for.
    pub wanted: Conditioning,
    /// What guidance steers away from. Without guidance there is none, and a step takes half the time.
    pub unwanted: Option<Conditioning>,
    pub(super) guidance: f64,
}

impl Denoiser for Guided<'_> {
    fn denoise(&self, noisy: Tensor<4>, Level { sigma, timestep }: Level) -> Tensor<4> {
        let input = (noisy.clone() / sigma.hypot(1.0)).cast(self.dtype);
        let predict = |conditioning| self.unet.forward(input.clone(), timestep, conditioning).cast(DType::F32);
        let noise = match self.unwanted.as_ref().map(predict) {
            Some(unwanted) => unwanted.clone() + (predict(&self.wanted) - unwanted) * self.guidance,
            None => predict(&self.wanted),
        };
        noisy - noise * sigma
    }
}
