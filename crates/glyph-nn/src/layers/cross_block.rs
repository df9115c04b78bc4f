use burn::Tensor;

use crate::{AttentionLayer, Context, Linear, Norm, Regions, Weights};

/// Region-wise cross-attention and a GEGLU feed-forward layer: the part of a transformer block that reads the text.
pub struct CrossBlock {
    norm2: Norm,
    attn2: AttentionLayer,
    norm3: Norm,
    widen: Linear,
    narrow: Linear,
}

impl CrossBlock {
    /// `hidden` is the width inside the feed-forward layer.
    pub fn new(weights: &Weights, width: usize, context_width: usize, heads: usize, hidden: usize) -> Self {
        Self {
            norm2: Norm::layer(&weights.at("norm2"), width),
            attn2: AttentionLayer::new(&weights.at("attn2"), width, context_width, heads),
            norm3: Norm::layer(&weights.at("norm3"), width),
            widen: Linear::geglu(&weights.at("ff.net.0.proj"), [hidden, width]),
            narrow: Linear::new(&weights.at("ff.net.2"), [width, hidden]),
        }
    }

    /// This block's keys and values for `[tokens, context_width]`.
    pub fn context(&self, tokens: Tensor<2>) -> Context {
        self.attn2.context(tokens)
    }

    /// `x` is `[cells, width]`. No `text` stands for tokens that are all zero.
    pub fn forward(&self, x: Tensor<2>, text: Option<(&Context, &Regions)>) -> Tensor<2> {
        let x = match text {
            Some((context, regions)) => self.attn2.forward(self.norm2.forward(x.clone()), context, regions, Some(x)),
            None => self.attn2.forward_empty(x),
        };
        self.narrow.forward_onto(self.widen.forward(self.norm3.forward(x.clone())), Some(x))
    }
}
