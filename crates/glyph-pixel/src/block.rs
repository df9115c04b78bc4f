//! A pre-norm Transformer layer (Vaswani et al. 2017).

use burn::Tensor;
use glyph_nn::{Activation, AttentionLayer, Context, Dropping, Linear, Norm, Regions, Weights, activate};

/// Attention that is added to its input.
pub struct Attending {
    pub norm: Norm,
    pub attention: AttentionLayer,
}

impl Attending {
    pub fn new(weights: &Weights, width: usize, heads: usize) -> Self {
        Self {
            norm: Norm::layer(&weights.at("norm"), width),
            attention: AttentionLayer::new(weights, width, width, heads),
        }
    }

    /// Without a `context`, `x` reads itself.
    pub fn forward(
        &self,
        x: Tensor<2>,
        context: Option<&Context>,
        regions: &Regions,
        dropping: &Dropping,
    ) -> Tensor<2> {
        let normed = self.norm.forward(x.clone());
        let context = context.cloned().unwrap_or_else(|| self.attention.context(normed.clone()));
        match dropping.is_on() {
            true => x + dropping.forward(self.attention.forward(normed, &context, regions, None)),
            false => self.attention.forward(normed, &context, regions, Some(x)),
        }
    }
}

/// Two layers that are added to their input.
pub struct FeedForward {
    norm: Norm,
    widen: Linear,
    narrow: Linear,
}

impl FeedForward {
    pub fn new(weights: &Weights, width: usize) -> Self {
        Self {
            norm: Norm::layer(&weights.at("norm"), width),
            widen: Linear::new(&weights.at("widen"), [4 * width, width]),
            narrow: Linear::new(&weights.at("narrow"), [width, 4 * width]),
        }
    }

    pub fn forward(&self, x: Tensor<2>, dropping: &Dropping) -> Tensor<2> {
        let hidden = activate(Activation::Gelu, self.widen.forward(self.norm.forward(x.clone())), None);
        dropping.onto(x, &self.narrow, hidden)
    }
}
