//! Multi-head attention in which each query meets only the keys of its own region.

mod direct;
mod flash;

use crate::{Format, Isa};

/// Queries that all see the same keys. Both are row numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// Each query belongs to at most one region. One that belongs to none gives zeros.
    pub queries: Vec<usize>,
    /// Never empty.
    pub keys: Vec<usize>,
}

/// The operands of attention. Rows are `heads · head_width` long, head after head.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// `[queries, width]`
    pub query: &'a [f32],
    /// `[keys, width]`
    pub key: &'a [f32],
    /// `[keys, width]`
    pub value: &'a [f32],
    /// The number of heads.
    pub heads: usize,
    /// The width of one head.
    pub head_width: usize,
    /// Multiplies the scores.
    pub scale: f32,
    /// Who sees whom.
    pub regions: &'a [Region],
    /// `[heads, 2·reach + 1]`, added to a score by `key − query`, clamped to `±reach`.
    pub relative_bias: Option<&'a [f32]>,
}

/// The gradients of [`Attention`]'s operands, shaped like them.
#[derive(Debug)]
pub struct AttentionGradients {
    /// Of the queries.
    pub query: Vec<f32>,
    /// Of the keys.
    pub key: Vec<f32>,
    /// Of the values.
    pub value: Vec<f32>,
    /// Of the relative bias; empty without one.
    pub relative_bias: Vec<f32>,
}

impl Attention<'_> {
    /// `softmax(scale · Q·Kᵀ + bias) · V`, shaped like the queries. Large regions are multiplied in `format`, which is
    /// `F32` or `Bf16`, where the processor can. The scores are never stored whole.
    pub fn apply(&self, isa: Isa, format: Format) -> Vec<f32> {
        self.assert_separate_queries();
        let queries: usize = self.regions.iter().map(|region| region.queries.len()).sum();
        let pairs: usize = self.regions.iter().map(|region| region.queries.len() * region.keys.len()).sum();
        // Packing keys for the tile pays only when there are many, and many queries share them.
        let worth_packing = pairs >= 16 * queries && queries >= 16 * self.regions.len();
        if worth_packing && self.relative_bias.is_none() {
            flash::attend(self, isa, isa.arithmetic(format))
        } else {
            direct::attend(self, isa)
        }
    }

    /// The operands' gradients, given that of the result. The scores are recomputed a row at a time.
    pub fn gradients(&self, isa: Isa, gradient: &[f32]) -> AttentionGradients {
        self.assert_separate_queries();
        direct::gradients(self, isa, gradient)
    }

    /// Threads write the rows of different regions at once, which is sound only if no row is in two.
    fn assert_separate_queries(&self) {
        let mut taken = vec![false; self.query.len() / (self.heads * self.head_width)];
        for &query in self.regions.iter().flat_map(|region| &region.queries) {
            assert!(!std::mem::replace(&mut taken[query], true), "query {query} is in two regions");
        }
    }

    #[inline(always)]
    fn offset(&self, row: usize, head: usize) -> usize {
        (row * self.heads + head) * self.head_width
    }

    #[inline(always)]
    fn part<'v>(&self, values: &'v [f32], row: usize, head: usize) -> &'v [f32] {
        &values[self.offset(row, head)..][..self.head_width]
    }
}
