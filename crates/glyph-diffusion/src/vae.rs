//! The decoder of SDXL's autoencoder (Rombach et al. 2022).

use burn::Tensor;
use burn::tensor::DType;
use glyph_nn::{AttentionLayer, Conv3x3, GroupNorm, Linear, Regions, Resample, Resnet, Weights};
use glyph_unet::UnetConfig;
use serde::{Deserialize, Serialize};

const EPSILON: f32 = 1e-6;

/// The sizes in a `vae/config.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VaeConfig {
    block_out_channels: [usize; 4],
    layers_per_block: u8,
    norm_num_groups: usize,
    scaling_factor: f32,
}

impl VaeConfig {
    /// A latent cell is this many pixels a side.
    pub const SCALE: usize = 8;

    /// SDXL 1.0's.
    pub const SDXL: Self = Self {
        block_out_channels: [128, 256, 512, 512],
        layers_per_block: 2,
        norm_num_groups: 32,
        scaling_factor: 0.13025,
    };

    pub(crate) fn is_consistent(&self) -> bool {
        self.block_out_channels.iter().all(|&width| width > 0 && width.is_multiple_of(self.norm_num_groups))
    }
}

/// From a latent to pixels.
pub struct VaeDecoder {
    scaling_factor: f32,
    /// That of the latent, and that of the large images on the way up.
    dtypes: [DType; 2],
    post_quant_conv: Linear,
    conv_in: Conv3x3,
    middle: [Resnet; 2],
    group_norm: GroupNorm,
    attention: AttentionLayer,
    up: Vec<(Vec<Resnet>, Option<Conv3x3>)>,
    conv_norm_out: GroupNorm,
    conv_out: Conv3x3,
}

impl VaeDecoder {
    /// Whether a tensor of the autoencoder's file belongs to its other half.
    pub fn is_encoder_tensor(name: &str) -> bool {
        name.starts_with("encoder.") || name.starts_with("quant_conv.")
    }

    /// The constructor.
    pub fn new(weights: &Weights, config: &VaeConfig) -> Self {
        let (decoder, widths, groups) = (weights.at("decoder"), config.block_out_channels, config.norm_num_groups);
        let (middle, widest, mut width) = (decoder.at("mid_block"), widths[3], widths[3]);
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
            middle: [0, 1].map(|index| Resnet::new(&middle.at("resnets").at(index), [widest; 2], groups, EPSILON)),
            group_norm: GroupNorm::new(&middle.at("attentions.0.group_norm"), widest, groups, EPSILON),
            attention: AttentionLayer::biased(&middle.at("attentions.0"), widest, 1),
            up: widths.into_iter().rev().enumerate().map(level).collect(),
            conv_norm_out: GroupNorm::new(&decoder.at("conv_norm_out"), widths[0], groups, EPSILON),
            conv_out: Conv3x3::new(&decoder.at("conv_out"), [3, widths[0]], Resample::Keep),
        }
    }

    /// From `[images, rows, columns, 4]` to `[images, 8·rows, 8·columns, 3]`, from about −1 to 1.
    pub fn forward(&self, latent: Tensor<4>) -> Tensor<4> {
        let latent = (latent / self.scaling_factor).cast(self.dtypes[0]);
        let x = self.middle[0].forward(self.conv_in.forward(self.post_quant_conv.forward(latent)), None);
        let shape @ [images, rows, columns, _] = x.dims();
        let cells = Regions::sequences(images, rows * columns);
        let x = self.attention.forward_self(self.group_norm.forward(x.clone()).flatten(0, 2), &cells, x.flatten(0, 2));
        let mut x = self.middle[1].forward(x.reshape(shape), None).cast(self.dtypes[1]);
        for (resnets, double) in &self.up {
            x = resnets.iter().fold(x, |x, resnet| resnet.forward(x, None));
            x = double.iter().fold(x, |x, double| double.forward(x));
        }
        self.conv_out.fused(Some(&self.conv_norm_out), x, None, None)
    }
}
