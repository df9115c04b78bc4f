//! From a latent to pixels.

use burn::Tensor;
use burn::tensor::DType;
use glyph_nn::{Conv3x3, GroupNorm, Linear, Resample, Resnet, Weights};
use glyph_unet::UnetConfig;

use super::{EPSILON, Middle, VaeConfig};

/// The half that draws.
pub struct VaeDecoder {
    scaling_factor: f32,
    /// That of the latent, and that of the large images on the way up.
    dtypes: [DType; 2],
    post_quant_conv: Linear,
    conv_in: Conv3x3,
    middle: Middle,
    up: Vec<(Vec<Resnet>, Option<Conv3x3>)>,
    conv_norm_out: GroupNorm,
    conv_out: Conv3x3,
}

impl VaeDecoder {
    /// The constructor.
    pub fn new(weights: &Weights, config: &VaeConfig) -> Self {
        let (decoder, widths, groups) = (weights.at("decoder"), config.block_out_channels, config.norm_num_groups);
        let (widest, mut width) = (widths[3], widths[3]);
        let level = |(level, outputs): (usize, usize)| {
            let block = decoder.at("up_blocks").at(level);
            let mut shape = || [outputs, std::mem::replace(&mut width, outputs)];
            let resnets = (0..=config.layers_per_block)
                .map(|index| Resnet::new(&block.at("resnets").at(index), shape(), groups, EPSILON));
            (
                resnets.collect(),
                (level < 3).then(|| Conv3x3::new(&block.at("upsamplers.0.conv"), [outputs; 2], Resample::Double)),
            )
        };
        Self {
            scaling_factor: config.scaling_factor,
            dtypes: [weights.compute().dtype(), weights.compute().compact_dtype()],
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
        let latent = (latent / self.scaling_factor).cast(self.dtypes[0]);
        let mut x =
            self.middle.forward(self.conv_in.forward(self.post_quant_conv.forward(latent))).cast(self.dtypes[1]);
        for (resnets, double) in &self.up {
            x = resnets.iter().fold(x, |x, resnet| resnet.forward(x, None));
            x = double.iter().fold(x, |x, double| double.forward(x));
        }
        self.conv_out.fused(Some(&self.conv_norm_out), x, None, None)
    }
}
