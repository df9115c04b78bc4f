//! Multi-head attention in which each query meets only the keys of its own region.

mod blocked;
mod direct;
mod flash;
mod single;

use rayon::prelude::*;

use crate::{Format, Isa, math::add_scaled, output::Scatter};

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

/// What some queries add to the gradients of one head's keys, values and bias.
struct Share<'a> {
    keys: &'a [usize],
    head: usize,
    /// From one key's values to the next's.
    row_length: usize,
    d_keys: Vec<f32>,
    d_values: Vec<f32>,
    d_bias: Vec<f32>,
}

#[inline(always)]
fn bias_index(query: usize, key: usize, span: usize) -> usize {
    (key + span / 2).saturating_sub(query).min(span - 1)
}

impl Attention<'_> {
    /// `softmax(scale · Q·Kᵀ + bias) · V`, shaped like the queries. Large regions are multiplied in `format`, which is
    /// `F32` or `Bf16`, where the processor can. The scores are never stored whole.
    pub fn apply(&self, isa: Isa, format: Format) -> Vec<f32> {
        self.assert_separate_queries();
        match (self.worth_packing(), self.relative_bias) {
            (true, None) => flash::attend(self, isa, isa.arithmetic(format)),
            (true, Some(_)) => blocked::attend(self, isa, isa.arithmetic(format)),
            (false, _) if single::suits(self) => single::attend(self, isa),
            (false, _) => direct::attend(self, isa),
        }
    }

    /// The operands' gradients, given that of the result. The scores are recomputed a few rows at a time.
    pub fn gradients(&self, isa: Isa, format: Format, gradient: &[f32]) -> AttentionGradients {
        self.assert_separate_queries();
        match self.worth_packing() {
            true => blocked::gradients(self, isa, isa.arithmetic(format), gradient),
            false => direct::gradients(self, isa, gradient),
        }
    }

    /// Packing keys for the tile pays only when there are many, and many queries share them. A bias is then added a row
    /// at a time, which needs unbroken runs.
    fn worth_packing(&self) -> bool {
        let queries: usize = self.regions.iter().map(|region| region.queries.len()).sum();
        let pairs: usize = self.regions.iter().map(|region| region.queries.len() * region.keys.len()).sum();
        let unbroken = |rows: &[usize]| !rows.is_empty() && rows.is_sorted_by(|a, b| a + 1 == *b);
        pairs >= 16 * queries
            && queries >= 16 * self.regions.len()
            && (self.relative_bias.is_none()
                || self.regions.iter().all(|it| unbroken(&it.queries) && unbroken(&it.keys)))
    }

    /// Runs tasks that write their queries' gradients. Regions share keys, so the other gradients are added up in order
    /// afterwards, a bounded number of tasks at a time.
    fn gather_shares<'a, Task: Sync>(
        &self,
        isa: Isa,
        tasks: &'a [Task],
        differentiate: impl Fn(&'a Task, &Scatter) -> Share<'a> + Sync,
    ) -> AttentionGradients {
        let zeros = |like: &[f32]| vec![0.0; like.len()];
        let (mut key, mut value) = (zeros(self.key), zeros(self.value));
        let mut relative_bias = zeros(self.relative_bias.unwrap_or_default());
        let query = Scatter::over_zeros(self.query.len(), |query| {
            for tasks in tasks.chunks(512) {
                let shares: Vec<_> = tasks.par_iter().map(|task| differentiate(task, query)).collect();
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for Share { keys, head, row_length, d_keys, d_values, d_bias } in shares {
                            for (index, &row) in keys.iter().enumerate() {
                                let (start, from) = (self.offset(row, head), index * row_length);
                                add_scaled(&mut key[start..][..self.head_width], 1.0, &d_keys[from..]);
                                add_scaled(&mut value[start..][..self.head_width], 1.0, &d_values[from..]);
                            }
                            add_scaled(&mut relative_bias[head * d_bias.len()..], 1.0, &d_bias);
                        }
                    },
                );
            }
        });
        AttentionGradients { query, key, value, relative_bias }
    }

    /// One head's row of the relative bias; empty without one.
    fn bias_of(&self, head: usize) -> &[f32] {
        let bias = self.relative_bias.unwrap_or_default();
        let span = bias.len() / self.heads;
        &bias[head * span..][..span]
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
