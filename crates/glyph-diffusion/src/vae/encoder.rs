//! From pixels to the distribution of a latent.

use burn::Tensor;
use burn::tensor::DType;
use glyph_nn::{Conv3x3, GroupNorm, Linear, Resample, Resnet, Weights};
use glyph_unet::UnetConfig;

use super::{EPSILON, Middle, VaeConfig};

/// The half that training and inpainting need.
pub struct VaeEncoder {
    scaling_factor: f32,
    /// That of the large images on the way down, and that of the latent.
    dtypes: [DType; 2],
    conv_in: Conv3x3,
    down: Vec<(Vec<Resnet>, Option<Conv3x3>)>,
    middle: Middle,
    conv_norm_out: GroupNorm,
    conv_out: Conv3x3,
    quant_conv: Linear,
}

/// This encoder pads only below and on the right, so its stride starts one pixel further in than the UNet's.
fn halve(convolution: &Conv3x3, x: Tensor<4>) -> Tensor<4> {
    let padded =
        [1, 2].into_iter().fold(x, |x, axis| Tensor::cat(vec![x.clone().narrow(axis, 0, 1).zeros_like(), x], axis));
    convolution.forward(padded).slice(burn::tensor::s![.., 1.., 1..])
}

impl VaeEncoder {
    /// Whether a tensor of the autoencoder's file is one of its own.
    pub fn owns(name: &str) -> bool {
        name.starts_with("encoder.") || name.starts_with("quant_conv.")
    }

    /// The constructor.
    pub fn new(weights: &Weights, config: &VaeConfig) -> Self {
        let (encoder, widths, groups) = (weights.at("encoder"), config.block_out_channels, config.norm_num_groups);
        let (mut width, moments) = (widths[0], 2 * UnetConfig::CHANNELS);
        let level = |(level, outputs): (usize, usize)| {
            let block = encoder.at("down_blocks").at(level);
            let mut shape = || [outputs, std::mem::replace(&mut width, outputs)];
            let resnets = (0..config.layers_per_block)
                .map(|index| Resnet::new(&block.at("resnets").at(index), shape(), groups, EPSILON));
            (
                resnets.collect(),
                (level < 3).then(|| Conv3x3::new(&block.at("downsamplers.0.conv"), [outputs; 2], Resample::Halve)),
            )
        };
        Self {
            scaling_factor: config.scaling_factor,
            dtypes: [weights.compute().compact_dtype(), weights.compute().dtype()],
            conv_in: Conv3x3::new(&encoder.at("conv_in"), [widths[0], 3], Resample::Keep),
            down: widths.into_iter().enumerate().map(level).collect(),
            middle: Middle::new(&encoder, config),
            conv_norm_out: GroupNorm::new(&encoder.at("conv_norm_out"), widths[3], groups, EPSILON),
            conv_out: Conv3x3::new(&encoder.at("conv_out"), [moments, widths[3]], Resample::Keep),
            quant_conv: Linear::pointwise(&weights.at("quant_conv"), [moments; 2]),
        }
    }

    /// From `[images, 8·rows, 8·columns, 3]`, from −1 to 1, to the mean and the deviation of `[images, rows, columns, 4]`
    /// in `f32`, at the UNet's scale.
    pub fn forward(&self, pixels: Tensor<4>) -> [Tensor<4>; 2] {
        let mut x = self.conv_in.forward(pixels.cast(self.dtypes[0]));
        for (resnets, convolution) in &self.down {
            x = resnets.iter().fold(x, |x, resnet| resnet.forward(x, None));
            x = convolution.iter().fold(x, |x, convolution| halve(convolution, x));
        }
        let x = self.conv_out.fused(Some(&self.conv_norm_out), self.middle.forward(x.cast(self.dtypes[1])), None, None);
        let moments = self.quant_conv.forward(x).cast(DType::F32);
        let [mean, log_variance] =
            [0, 1].map(|half| moments.clone().narrow(3, half * UnetConfig::CHANNELS, UnetConfig::CHANNELS));
        [mean, (log_variance.clamp(-30.0, 20.0) / 2.0).exp()].map(|it| it * self.scaling_factor)
    }
}
