//! From a latent to pixels.

use burn::Tensor;
use glyph_nn::{Compute, Conv3x3, GroupNorm, Linear, Resample, Resnet, Weights};
use glyph_unet::UnetConfig;

use super::tiles::{Prepare, in_tiles};
use super::{EPSILON, Middle, VaeConfig};

/// The half that draws.
pub struct VaeDecoder {
    scaling_factor: f32,
    compute: Compute,
    post_quant_conv: Linear,
    conv_in: Conv3x3,
    middle: Middle,
    /// Each level's resnets, after the doubling that leads to it.
    up: Vec<(Option<Conv3x3>, Vec<Resnet>)>,
    conv_norm_out: GroupNorm,
    conv_out: Conv3x3,
}

impl VaeDecoder {
    /// The constructor.
    pub fn new(weights: &Weights, config: &VaeConfig) -> Self {
        let (decoder, widths, groups) = (weights.at("decoder"), config.block_out_channels, config.norm_num_groups);
        let (widest, mut width) = (widths[3], widths[3]);
        let level = |(level, outputs): (usize, usize)| {
            let [before, block] = [level.saturating_sub(1), level].map(|level| decoder.at("up_blocks").at(level));
            let double =
                (level > 0).then(|| Conv3x3::new(&before.at("upsamplers.0.conv"), [width; 2], Resample::Double));
            let mut shape = || [outputs, std::mem::replace(&mut width, outputs)];
            let resnets = (0..=config.layers_per_block)
                .map(|index| Resnet::new(&block.at("resnets").at(index), shape(), groups, EPSILON));
            (double, resnets.collect())
        };
        Self {
            scaling_factor: config.scaling_factor,
            compute: weights.compute().clone(),
            post_quant_conv: Linear::pointwise(&weights.at("post_quant_conv"), [UnetConfig::CHANNELS; 2]),
            conv_in: Conv3x3::new(&decoder.at("conv_in"), [widest, UnetConfig::CHANNELS], Resample::Keep),
            middle: Middle::new(&decoder, config),
            up: widths.into_iter().rev().enumerate().map(level).collect(),
            conv_norm_out: GroupNorm::new(&decoder.at("conv_norm_out"), widths[0], groups, EPSILON),
            conv_out: Conv3x3::new(&decoder.at("conv_out"), [3, widths[0]], Resample::Keep),
        }
    }

    /// From `[images, rows, columns, 4]` to `[images, 8·rows, 8·columns, 3]`, from about −1 to 1.
    pub fn forward(&self, latent: Tensor<4>) -> Tensor<4> {
        self.conv_out.fused(Some(&self.conv_norm_out), self.rise(latent, self.up.len()), None, None)
    }

    /// Nearly the same for one image, with the two finest levels in tiles.
    pub fn forward_in_tiles(&self, latent: Tensor<4>) -> Tensor<4> {
        let finish = |mut x: Tensor<4>, prepare: Prepare| {
            for (double, resnets) in &self.up[2..] {
                x = double.iter().fold(x, |x, double| double.forward(x));
                x = resnets.iter().fold(x, |x, resnet| resnet.forward_with(x, &mut *prepare));
            }
            self.conv_out.forward(prepare(&self.conv_norm_out, x))
        };
        // Each convolution sees one more pixel of its own level, which is a half or a quarter of a pixel here.
        let convolutions = 1 + 2 * self.up[2].1.len();
        in_tiles(self.rise(latent, 2), (3 * convolutions + 1).div_ceil(4), &self.compute, finish)
    }

    /// Through the middle and so many `levels`.
    fn rise(&self, latent: Tensor<4>, levels: usize) -> Tensor<4> {
        let latent = (latent / self.scaling_factor).cast(self.compute.dtype());
        let x = self.middle.forward(self.conv_in.forward(self.post_quant_conv.forward(latent)));
        self.up[..levels].iter().fold(x.cast(self.compute.compact_dtype()), |x, (double, resnets)| {
            let x = double.iter().fold(x, |x, double| double.forward(x));
            resnets.iter().fold(x, |x, resnet| resnet.forward(x, None))
        })
    }
}
