//! ByT5's encoder (Xue et al. 2022): T5 on bytes.

use burn::Tensor;
use glyph_nn::{Dropping, Embedding, Norm, Regions, TensorFile, Weights, WeightsError};

use crate::T5Sizes;
use crate::blocks::Blocks;

/// Token ids in, one state for each out.
pub struct ByteEncoder {
    embed_tokens: Embedding,
    blocks: Blocks,
    final_layer_norm: Norm,
}

impl ByteEncoder {
    /// The sizes that a checkpoint's shapes imply.
    pub fn sizes(file: &TensorFile) -> Result<T5Sizes, WeightsError> {
        T5Sizes::of(file, "block")
    }

    /// The constructor.
    pub fn new(weights: &Weights, vocabulary: usize, sizes: T5Sizes) -> Self {
        Self {
            embed_tokens: Embedding::new(&weights.at("embed_tokens"), [vocabulary, sizes.width]),
            blocks: Blocks::new(&weights.at("block"), sizes),
            final_layer_norm: Norm::rms(&weights.at("final_layer_norm"), sizes.width),
        }
    }

    /// `[ids, width]`. `regions` says which tokens see each other.
    pub fn forward(&self, ids: &[usize], regions: &Regions) -> Tensor<2> {
        self.forward_dropping(ids, regions, &Dropping::default())
    }

    /// The same, while it is being trained.
    pub fn forward_dropping(&self, ids: &[usize], regions: &Regions, dropping: &Dropping) -> Tensor<2> {
        let states = self.blocks.forward(dropping.forward(self.embed_tokens.forward(ids)), regions, dropping);
        dropping.forward(self.final_layer_norm.forward(states))
    }
}
