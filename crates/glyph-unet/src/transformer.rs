//! The transformers between the UNet's resnets.

use burn::Tensor;
use glyph_nn::{AttentionLayer, Context, CrossBlock, GroupNorm, Linear, Norm, Regions, Weights};

use crate::UnetConfig;

/// Self-attention over all cells, then region-wise cross-attention and a feed-forward layer.
pub struct TransformerBlock {
    norm1: Norm,
    attn1: AttentionLayer,
    /// All that follows the self-attention.
    pub cross: CrossBlock,
}

impl TransformerBlock {
    /// A block of the given level.
    pub fn new(weights: &Weights, config: &UnetConfig, level: usize) -> Self {
        let (width, heads) = (config.widths[level], config.heads[level]);
        Self {
            norm1: Norm::layer(&weights.at("norm1"), width),
            attn1: AttentionLayer::new(&weights.at("attn1"), width, width, heads),
            cross: CrossBlock::new(weights, width, config.context_width, heads, 4 * width),
        }
    }

    /// `x` is `[cells, width]`, and `cells` lets all of them see each other.
    pub fn forward(&self, x: Tensor<2>, cells: &Regions, text: Option<(&Context, &Regions)>) -> Tensor<2> {
        self.cross.forward(self.attn1.forward_self(self.norm1.forward(x.clone()), cells, x), text)
    }
}

/// What one transformer reads: each block's keys and values, and who sees which.
pub struct Text(Vec<Context>, Regions);

impl Text {
    pub fn untracked(&self) -> Self {
        Self(self.0.iter().map(Context::untracked).collect(), self.1.clone())
    }
}

pub struct Transformer {
    norm: GroupNorm,
    proj_in: Linear,
    blocks: Vec<TransformerBlock>,
    proj_out: Linear,
    pub level: usize,
}

impl Transformer {
    pub fn new(weights: &Weights, config: &UnetConfig, level: usize) -> Self {
        let (width, blocks) = (config.widths[level], weights.at("transformer_blocks"));
        Self {
            norm: GroupNorm::new(&weights.at("norm"), width, config.groups, 1e-6),
            proj_in: Linear::new(&weights.at("proj_in"), [width; 2]),
            blocks: (0..config.depths[level])
                .map(|index| TransformerBlock::new(&blocks.at(index), config, level))
                .collect(),
            proj_out: Linear::new(&weights.at("proj_out"), [width; 2]),
            level,
        }
    }

    pub fn read(&self, tokens: &Tensor<2>, regions: Regions) -> Text {
        Text(self.blocks.iter().map(|block| block.cross.context(tokens.clone())).collect(), regions)
    }

    pub fn forward(&self, x: Tensor<4>, text: Option<&Text>) -> Tensor<4> {
        let shape @ [images, height, width, _] = x.dims();
        let cells = Regions::sequences(images, height * width);
        let mut hidden = self.proj_in.forward(self.norm.forward(x.clone()).flatten(0, 2));
        let text = text.map(|Text(contexts, regions)| (contexts, regions.repeated(images)));
        for (index, block) in self.blocks.iter().enumerate() {
            hidden =
                block.forward(hidden, &cells, text.as_ref().map(|(contexts, regions)| (&contexts[index], regions)));
        }
        self.proj_out.forward_onto(hidden.reshape(shape), Some(x))
    }
}
