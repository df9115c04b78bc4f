//! SDXL's autoencoder (Rombach et al. 2022).

mod decoder;
mod encoder;
mod tiles;

use burn::Tensor;
use glyph_nn::{AttentionLayer, GroupNorm, Regions, Resnet, Weights};
use serde::{Deserialize, Serialize};

pub use decoder::VaeDecoder;
pub use encoder::VaeEncoder;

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

    /// The values in the decoder's largest activation, for a latent of so many `cells`.
    pub(crate) fn widest(&self, cells: usize) -> usize {
        cells * Self::SCALE.pow(2) * self.block_out_channels[1]
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.block_out_channels.iter().all(|&width| width > 0 && width.is_multiple_of(self.norm_num_groups))
    }
}

/// The coarsest level of either half.
struct Middle {
    resnets: [Resnet; 2],
    group_norm: GroupNorm,
    attention: AttentionLayer,
}

impl Middle {
    fn new(half: &Weights, config: &VaeConfig) -> Self {
        let (weights, width, groups) = (half.at("mid_block"), config.block_out_channels[3], config.norm_num_groups);
        Self {
            resnets: [0, 1].map(|index| Resnet::new(&weights.at("resnets").at(index), [width; 2], groups, EPSILON)),
            group_norm: GroupNorm::new(&weights.at("attentions.0.group_norm"), width, groups, EPSILON),
            attention: AttentionLayer::biased(&weights.at("attentions.0"), width, 1),
        }
    }

    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let x = self.resnets[0].forward(x, None);
        let shape @ [images, rows, columns, _] = x.dims();
        let cells = Regions::sequences(images, rows * columns);
        let x = self.attention.forward_self(self.group_norm.forward(x.clone()).flatten(0, 2), &cells, x.flatten(0, 2));
        self.resnets[1].forward(x.reshape(shape), None)
    }
}
