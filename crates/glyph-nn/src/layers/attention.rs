use burn::Tensor;
use burn::tensor::TensorData;

use crate::{Compute, Linear, Precision, Regions, Weights};

/// Multi-head attention within regions. It has no weights of its own.
#[derive(Clone)]
pub struct Attention {
    /// The number of heads, which must divide the width.
    pub heads: usize,
    /// Multiplies the scores; by default, one over the root of a head's width.
    pub scale: Option<f32>,
    /// `[heads, 2·reach + 1]`, added to a score by `key − query`, clamped to `±reach`.
    pub relative_bias: Option<Tensor<2>>,
    /// That of the two products.
    pub precision: Precision,
}

impl Attention {
    /// The usual kind.
    pub fn new(weights: &Weights, heads: usize) -> Self {
        Self { heads, scale: None, relative_bias: None, precision: weights.compute().precision() }
    }

    /// Queries, keys and values are `[tokens, width]`, and the result is shaped like the queries.
    pub fn forward(&self, query_key_value: [Tensor<2>; 3], regions: &Regions) -> Tensor<2> {
        if regions.is_causal() && self.relative_bias.is_none() {
            // A bias by distance hides the later keys. It is far below any score, and finite even in f16.
            let (hiding, like) =
                (TensorData::new([0.0, 0.0, -6e4_f32].repeat(self.heads), [self.heads, 3]), &query_key_value[0]);
            let relative_bias = Some(Tensor::from_data(hiding, (&like.clone().inner().device(), like.dtype())));
            return Self { relative_bias, ..self.clone() }.forward(query_key_value, regions);
        }
        #[cfg(feature = "cpu")]
        if crate::cpu::holds(&query_key_value[0]) {
            return crate::cpu::attend(self, query_key_value, regions);
        }
        crate::portable::attend(self, query_key_value, regions)
    }
}

/// One layer's keys and values for some tokens. They do not change from step to step, so they are made once per image.
#[derive(Clone)]
pub struct Context {
    key: Tensor<2>,
    value: Tensor<2>,
}

impl Context {
    /// Room for `[tokens, width]`, as a cache that is [filled](Self::fill) while decoding.
    pub fn blank(shape: [usize; 2], compute: &Compute) -> Self {
        let [key, value] = [(); 2].map(|()| Tensor::zeros(shape, (compute.device(), compute.dtype())));
        Self { key, value }
    }

    /// Its tokens are sequences of one length, and `new` has one more token for each, which goes at `place`.
    pub fn fill(&mut self, place: usize, new: Self) {
        let ([sequences, width], shape) = (new.key.dims(), self.key.dims());
        for (cache, new) in [(&mut self.key, new.key), (&mut self.value, new.value)] {
            let columns = place * width..(place + 1) * width;
            cache.inplace(|it| {
                it.reshape([sequences as i64, -1]).slice_assign([0..sequences, columns], new).reshape(shape)
            });
        }
    }

    /// The same values, outside any graph.
    pub fn untracked(&self) -> Self {
        Self { key: self.key.clone().inner(), value: self.value.clone().inner() }
    }
}

/// Attention between projections, as diffusers names them.
pub struct AttentionLayer {
    to_q: Linear,
    to_k: Linear,
    to_v: Linear,
    to_out: Linear,
    attention: Attention,
}

impl AttentionLayer {
    /// Queries are `width` wide, and the tokens that they attend to `context_width`.
    pub fn new(weights: &Weights, width: usize, context_width: usize, heads: usize) -> Self {
        Self::with_projections(weights, [width, context_width], heads, Linear::unbiased)
    }

    /// Self-attention whose projections all have a bias.
    pub fn biased(weights: &Weights, width: usize, heads: usize) -> Self {
        Self::with_projections(weights, [width, width], heads, Linear::new)
    }

    fn with_projections(
        weights: &Weights,
        shape: [usize; 2],
        heads: usize,
        project: fn(&Weights, [usize; 2]) -> Linear,
    ) -> Self {
        Self {
            to_q: project(&weights.at("to_q"), [shape[0]; 2]),
            to_k: project(&weights.at("to_k"), shape),
            to_v: project(&weights.at("to_v"), shape),
            to_out: Linear::new(&weights.at("to_out.0"), [shape[0]; 2]),
            attention: Attention::new(weights, heads),
        }
    }

    /// Projects `[tokens, context_width]`.
    pub fn context(&self, tokens: Tensor<2>) -> Context {
        Context { key: self.to_k.forward(tokens.clone()), value: self.to_v.forward(tokens) }
    }

    /// What `x` reads in `context`, added to `residual`.
    pub fn forward(
        &self,
        x: Tensor<2>,
        context: &Context,
        regions: &Regions,
        residual: Option<Tensor<2>>,
    ) -> Tensor<2> {
        let attended =
            self.attention.forward([self.to_q.forward(x), context.key.clone(), context.value.clone()], regions);
        self.to_out.forward_onto(attended, residual)
    }

    /// What `x` reads in itself, added to `residual`.
    pub fn forward_self(&self, x: Tensor<2>, regions: &Regions, residual: Tensor<2>) -> Tensor<2> {
        self.forward(x.clone(), &self.context(x), regions, Some(residual))
    }

    /// `residual` plus what any query reads in tokens that are all zero: their values are zero, so only a bias is left.
    pub fn forward_empty(&self, residual: Tensor<2>) -> Tensor<2> {
        self.to_out.bias().into_iter().fold(residual, |x, bias| x + bias.unsqueeze())
    }
}
