//! A stack of T5 encoder blocks (Raffel et al. 2020, with the gated feed-forward layer of version 1.1).

use burn::Tensor;
use glyph_nn::{
    Activation, Attention, Dropping, Init, Linear, Norm, Regions, TensorFile, Weights, WeightsError, activate,
};
use serde::{Deserialize, Serialize};

const BUCKETS: usize = 32;
/// Each direction has 16 buckets of distance, which begin here.
const BUCKET_STARTS: [usize; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91];
const BIAS_TABLE: &str = "0.layer.0.SelfAttention.relative_attention_bias.weight";

/// `offset` is the key's position less the query's.
fn bucket(offset: isize) -> usize {
    let distance = BUCKET_STARTS.partition_point(|&start| start <= offset.unsigned_abs()) - 1;
    if offset > 0 { BUCKETS / 2 + distance } else { distance }
}

/// Each head starts by looking at one neighbour, so that the bytes of a character or a word find each other at once.
fn looking_at_neighbours(index: usize, shape: &[usize]) -> f32 {
    let (row, head) = (index / shape[1], (index % shape[1]) as isize);
    let neighbour = (head / 2 + 1) * if head % 2 == 0 { -1 } else { 1 };
    if row == bucket(neighbour) { 6.0 } else { 0.0 }
}

/// The dimensions of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct T5Sizes {
    /// How many there are.
    pub blocks: usize,
    /// Of a token.
    pub width: usize,
    /// In each attention.
    pub heads: usize,
    /// Of one of those.
    pub head_width: usize,
    /// The width inside that layer.
    pub feed_forward: usize,
}

impl T5Sizes {
    /// Reads them off the shapes of the blocks under `prefix`.
    pub(crate) fn of(file: &TensorFile, prefix: &str) -> Result<Self, WeightsError> {
        let [_, heads] = file.shape(&format!("{prefix}.{BIAS_TABLE}"))?;
        let [inner, width] = file.shape(&format!("{prefix}.0.layer.0.SelfAttention.q.weight"))?;
        let [feed_forward, _] = file.shape(&format!("{prefix}.0.layer.1.DenseReluDense.wi_0.weight"))?;
        let blocks = file.names().filter(|name| name.ends_with("SelfAttention.q.weight")).count();
        Ok(Self { blocks, width, heads, head_width: inner.div_ceil(heads), feed_forward })
    }
}

struct Block {
    attention_norm: Norm,
    query_key_value: [Linear; 3],
    output: Linear,
    feed_forward_norm: Norm,
    gate_and_value: [Linear; 2],
    narrow: Linear,
}

impl Block {
    fn new(weights: &Weights, sizes: T5Sizes) -> Self {
        let T5Sizes { width, feed_forward, .. } = sizes;
        let (attention, dense) = (weights.at("layer.0.SelfAttention"), weights.at("layer.1.DenseReluDense"));
        let inner = sizes.heads * sizes.head_width;
        Self {
            attention_norm: Norm::rms(&weights.at("layer.0.layer_norm"), width),
            // Scores are not scaled, so the queries start small instead.
            query_key_value: [("q", 0.1), ("k", 1.0), ("v", 1.0)]
                .map(|(name, gain)| Linear::unbiased(&attention.at(name).starting_at(gain), [inner, width])),
            output: Linear::unbiased(&attention.at("o"), [width, inner]),
            feed_forward_norm: Norm::rms(&weights.at("layer.1.layer_norm"), width),
            gate_and_value: ["wi_0", "wi_1"].map(|name| Linear::unbiased(&dense.at(name), [feed_forward, width])),
            narrow: Linear::unbiased(&dense.at("wo"), [width, feed_forward]),
        }
    }

    fn forward(&self, x: Tensor<2>, attention: &Attention, regions: &Regions, dropping: &Dropping) -> Tensor<2> {
        let y = self.attention_norm.forward(x.clone());
        let attended =
            attention.forward(self.query_key_value.each_ref().map(|layer| layer.forward(y.clone())), regions);
        let x = dropping.onto(x, &self.output, attended);
        let y = self.feed_forward_norm.forward(x.clone());
        let [gate, value] = self.gate_and_value.each_ref().map(|layer| layer.forward(y.clone()));
        dropping.onto(x, &self.narrow, dropping.forward(activate(Activation::GeluTanh, gate, Some(value))))
    }
}

pub struct Blocks {
    blocks: Vec<Block>,
    attention: Attention,
    /// `[buckets, heads]`. The first block holds it, and all use it.
    bias_table: Tensor<2>,
    buckets: Tensor<1, burn::tensor::Int>,
}

impl Blocks {
    pub fn new(weights: &Weights, sizes: T5Sizes) -> Self {
        let reach = BUCKET_STARTS[BUCKET_STARTS.len() - 1] as isize;
        Self {
            blocks: (0..sizes.blocks).map(|index| Block::new(&weights.at(index), sizes)).collect(),
            attention: Attention { scale: Some(1.0), ..Attention::new(weights, sizes.heads) },
            bias_table: weights.tensor(BIAS_TABLE, [BUCKETS, sizes.heads], Init::With(looking_at_neighbours)),
            buckets: weights.compute().indices((-reach..=reach).map(bucket)),
        }
    }

    /// `[tokens, width]`
    pub fn forward(&self, x: Tensor<2>, regions: &Regions, dropping: &Dropping) -> Tensor<2> {
        let relative_bias = Some(self.bias_table.clone().select(0, self.buckets.clone()).transpose());
        let attention = Attention { relative_bias, ..self.attention.clone() };
        self.blocks.iter().fold(x, |x, block| block.forward(x, &attention, regions, dropping))
    }
}
