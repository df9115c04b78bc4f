//! From ByT5's states to tokens that SDXL's cross-attention reads.

use burn::Tensor;
use glyph_nn::{Dropping, Linear, Norm, Regions, TensorFile, Weights, WeightsError};

use crate::T5Sizes;
use crate::blocks::Blocks;

/// A few more T5 blocks, and a change of width.
pub struct Mapper {
    blocks: Blocks,
    layer_norm: Norm,
    channel_mapper: Linear,
    final_layer_norm: Norm,
}

impl Mapper {
    /// The sizes that a checkpoint's shapes imply.
    pub fn sizes(file: &TensorFile) -> Result<T5Sizes, WeightsError> {
        T5Sizes::of(file, "blocks")
    }

    /// `context_width` is the UNet's.
    pub fn new(weights: &Weights, sizes: T5Sizes, context_width: usize) -> Self {
        Self {
            blocks: Blocks::new(&weights.at("blocks"), sizes),
            layer_norm: Norm::rms(&weights.at("layer_norm"), sizes.width),
            channel_mapper: Linear::new(&weights.at("channel_mapper"), [context_width, sizes.width]),
            final_layer_norm: Norm::rms(&weights.at("final_layer_norm"), context_width),
        }
    }

    /// `[tokens, width]` to `[tokens, context_width]`.
    pub fn forward(&self, states: Tensor<2>, regions: &Regions, dropping: &Dropping) -> Tensor<2> {
        let states = self.layer_norm.forward(self.blocks.forward(states, regions, dropping));
        self.final_layer_norm.forward(self.channel_mapper.forward(states))
    }
}
