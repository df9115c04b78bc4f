use burn::Tensor;
use glyph_kernels::Resample;

use crate::{Conv3x3, GroupNorm, Linear, Weights};

/// The residual block of SDXL's UNet and VAE.
pub struct Resnet {
    norm1: GroupNorm,
    conv1: Conv3x3,
    norm2: GroupNorm,
    conv2: Conv3x3,
    conv_shortcut: Option<Linear>,
}

impl Resnet {
    /// `groups` and `epsilon` are those of both norms.
    pub fn new(weights: &Weights, [outputs, inputs]: [usize; 2], groups: usize, epsilon: f32) -> Self {
        Self {
            norm1: GroupNorm::new(&weights.at("norm1"), inputs, groups, epsilon),
            conv1: Conv3x3::new(&weights.at("conv1"), [outputs, inputs], Resample::Keep),
            norm2: GroupNorm::new(&weights.at("norm2"), outputs, groups, epsilon),
            conv2: Conv3x3::new(&weights.at("conv2"), [outputs, outputs], Resample::Keep),
            conv_shortcut: (inputs != outputs)
                .then(|| Linear::pointwise(&weights.at("conv_shortcut"), [outputs, inputs])),
        }
    }

    /// `shift`, `[outputs]`, is added between the two convolutions.
    pub fn forward(&self, x: Tensor<4>, shift: Option<Tensor<1>>) -> Tensor<4> {
        let hidden = self.conv1.fused(Some(&self.norm1), x.clone(), shift, None);
        self.conv2.fused(Some(&self.norm2), hidden, None, Some(self.shortcut(x)))
    }

    /// With `prepare` in the place of each norm and its SiLU.
    pub fn forward_with(&self, x: Tensor<4>, mut prepare: impl FnMut(&GroupNorm, Tensor<4>) -> Tensor<4>) -> Tensor<4> {
        let hidden = self.conv1.forward(prepare(&self.norm1, x.clone()));
        self.conv2.fused(None, prepare(&self.norm2, hidden), None, Some(self.shortcut(x)))
    }

    fn shortcut(&self, x: Tensor<4>) -> Tensor<4> {
        self.conv_shortcut.iter().fold(x, |x, shortcut| shortcut.forward(x))
    }
}
