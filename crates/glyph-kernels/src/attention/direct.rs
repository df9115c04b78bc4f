//! Attention a query at a time, in `f32`: for small regions, relative biases and gradients.

use rayon::prelude::*;

use super::{Attention, AttentionGradients};
use crate::{
    Isa,
    lanes::LANES,
    math::{add_scaled, dot, exp, max_of, sum_of},
    output::Scatter,
};

/// Queries in one task.
const QUERY_BLOCK: usize = 256;

/// A small matrix with its rows padded to whole vectors, so that no loop over it has a remainder.
struct Small {
    blocks: Vec<[f32; LANES]>,
    row_blocks: usize,
}

impl Small {
    fn zeros(rows: usize, columns: usize) -> Self {
        let row_blocks = columns.div_ceil(LANES);
        Self { blocks: vec![[0.0; LANES]; rows * row_blocks], row_blocks }
    }

    /// One head of the given rows: `[rows, head_width]`.
    fn gather(attention: &Attention, values: &[f32], rows: &[usize], head: usize) -> Self {
        let mut matrix = Self::zeros(rows.len(), attention.head_width);
        for (index, &row) in rows.iter().enumerate() {
            matrix.row(index)[..attention.head_width].copy_from_slice(attention.part(values, row, head));
        }
        matrix
    }

    /// The same as `[head_width, rows]`.
    fn gather_transposed(attention: &Attention, values: &[f32], rows: &[usize], head: usize) -> Self {
        let mut matrix = Self::zeros(attention.head_width, rows.len());
        for (index, &row) in rows.iter().enumerate() {
            for (channel, &value) in attention.part(values, row, head).iter().enumerate() {
                matrix.row(channel)[index] = value;
            }
        }
        matrix
    }

    #[inline(always)]
    fn row(&mut self, index: usize) -> &mut [f32] {
        self.blocks[index * self.row_blocks..][..self.row_blocks].as_flattened_mut()
    }

    /// `result = factors · self`, for a result of one row.
    #[inline(always)]
    fn combine(&self, factors: &[f32], result: &mut Self) {
        for (block, result) in result.blocks.iter_mut().enumerate() {
            let mut sums = [0.0; LANES];
            for (row, factor) in factors.iter().enumerate() {
                let values = &self.blocks[row * self.row_blocks + block];
                sums = std::array::from_fn(|lane| values[lane].mul_add(*factor, sums[lane]));
            }
            *result = sums;
        }
    }

    /// `self += factorsᵀ · row`
    #[inline(always)]
    fn add_outer(&mut self, factors: &[f32], row: &Self) {
        for (block, &values) in row.blocks.iter().enumerate() {
            for (index, factor) in factors.iter().enumerate() {
                let sums = &mut self.blocks[index * self.row_blocks + block];
                *sums = std::array::from_fn(|lane| values[lane].mul_add(*factor, sums[lane]));
            }
        }
    }
}

/// One head of some queries of a region.
struct Task<'a> {
    attention: &'a Attention<'a>,
    queries: &'a [usize],
    keys: &'a [usize],
    head: usize,
}

fn tasks<'a>(attention: &'a Attention<'a>) -> Vec<Task<'a>> {
    let blocks = attention.regions.iter().flat_map(|r| r.queries.chunks(QUERY_BLOCK).map(|queries| (queries, &r.keys)));
    blocks
        .flat_map(|(queries, keys)| (0..attention.heads).map(move |head| Task { attention, queries, keys, head }))
        .collect()
}

impl Task<'_> {
    /// This head's row of the relative bias; empty without one.
    fn bias(&self) -> &[f32] {
        let bias = self.attention.relative_bias.unwrap_or_default();
        let span = bias.len() / self.attention.heads;
        &bias[self.head * span..][..span]
    }

    /// Leaves the softmax of one query in `weights`, and zeros in its padding.
    #[inline(always)]
    fn softmax(&self, query: usize, keys_transposed: &Small, bias: &[f32], weights: &mut Small) {
        keys_transposed.combine(self.attention.part(self.attention.query, query, self.head), weights);
        let scores = weights.row(0);
        scores.iter_mut().for_each(|score| *score *= self.attention.scale);
        if !bias.is_empty() {
            scores
                .iter_mut()
                .zip(self.keys)
                .for_each(|(score, &key)| *score += bias[bias_index(query, key, bias.len())]);
        }
        scores[self.keys.len()..].fill(f32::NEG_INFINITY);
        let max = max_of(scores, |score| score);
        for block in &mut weights.blocks {
            // Weights too small to matter become zero, which keeps slow subnormal numbers out of the gradients.
            *block = std::array::from_fn(|lane| if block[lane] - max < -30.0 { 0.0 } else { exp(block[lane] - max) });
        }
        let scale = 1.0 / sum_of(weights.row(0), |weight| weight);
        weights.row(0).iter_mut().for_each(|weight| *weight *= scale);
    }

    #[inline(always)]
    fn attend(&self, output: &Scatter) {
        let Self { attention, keys, head, .. } = *self;
        let keys_transposed = Small::gather_transposed(attention, attention.key, keys, head);
        let values = Small::gather(attention, attention.value, keys, head);
        let (mut weights, mut result) = (Small::zeros(1, keys.len()), Small::zeros(1, attention.head_width));
        let bias = self.bias();
        for &query in self.queries {
            self.softmax(query, &keys_transposed, bias, &mut weights);
            values.combine(&weights.row(0)[..keys.len()], &mut result);
            // SAFETY: a query is in one region, and this task alone has this head of it.
            unsafe { output.write(attention.offset(query, head), &result.row(0)[..attention.head_width]) };
        }
    }

    /// Writes the queries' gradients, and returns this task's share of those of the keys, values and bias.
    #[inline(always)]
    fn differentiate(&self, gradient: &[f32], query_gradient: &Scatter) -> (Small, Small, Vec<f32>) {
        let Self { attention, keys, head, .. } = *self;
        let (count, width, bias) = (keys.len(), attention.head_width, self.bias());
        let key_rows = Small::gather(attention, attention.key, keys, head);
        let keys_transposed = Small::gather_transposed(attention, attention.key, keys, head);
        let values_transposed = Small::gather_transposed(attention, attention.value, keys, head);
        let (mut d_keys, mut d_values) = (Small::zeros(count, width), Small::zeros(count, width));
        let mut d_bias = vec![0.0; bias.len()];
        let (mut weights, mut d_scores, mut row) =
            (Small::zeros(1, count), Small::zeros(1, count), Small::zeros(1, width));
        for &query in self.queries {
            let d_output = attention.part(gradient, query, head);
            self.softmax(query, &keys_transposed, bias, &mut weights);
            row.row(0)[..width].copy_from_slice(d_output);
            d_values.add_outer(&weights.row(0)[..count], &row);

            values_transposed.combine(d_output, &mut d_scores);
            let (d_scores, weights) = (d_scores.row(0), weights.row(0));
            let mean = dot(d_scores, weights);
            d_scores.iter_mut().zip(&*weights).for_each(|(d, weight)| *d = (*d - mean) * weight);
            if !bias.is_empty() {
                d_scores.iter().zip(keys).for_each(|(d, &key)| d_bias[bias_index(query, key, bias.len())] += d);
            }
            d_scores.iter_mut().for_each(|d| *d *= attention.scale);

            row.row(0)[..width].copy_from_slice(attention.part(attention.query, query, head));
            d_keys.add_outer(&d_scores[..count], &row);
            key_rows.combine(&d_scores[..count], &mut row);
            // SAFETY: as in `attend`.
            unsafe { query_gradient.write(attention.offset(query, head), &row.row(0)[..width]) };
        }
        (d_keys, d_values, d_bias)
    }
}

#[inline(always)]
fn bias_index(query: usize, key: usize, span: usize) -> usize {
    (key + span / 2).saturating_sub(query).min(span - 1)
}

pub(super) fn attend(attention: &Attention, isa: Isa) -> Vec<f32> {
    Scatter::over_zeros(attention.query.len(), |output| {
        tasks(attention).par_iter().for_each(|task| {
            isa.vectorise(
                #[inline(always)]
                || task.attend(output),
            );
        });
    })
}

pub(super) fn gradients(attention: &Attention, isa: Isa, gradient: &[f32]) -> AttentionGradients {
    let zeros = |like: &[f32]| vec![0.0; like.len()];
    let (mut key, mut value) = (zeros(attention.key), zeros(attention.value));
    let mut relative_bias = zeros(attention.relative_bias.unwrap_or_default());
    let query = Scatter::over_zeros(attention.query.len(), |query| {
        // Regions share keys, so the shares are added in order afterwards, a bounded number at a time.
        for tasks in tasks(attention).chunks(512) {
            let differentiate = |task: &Task| {
                isa.vectorise(
                    #[inline(always)]
                    || task.differentiate(gradient, query),
                )
            };
            let shares: Vec<_> = tasks.par_iter().map(differentiate).collect();
            isa.vectorise(
                #[inline(always)]
                || {
                    for (task, (mut d_keys, mut d_values, d_bias)) in tasks.iter().zip(shares) {
                        for (index, &row) in task.keys.iter().enumerate() {
                            let start = attention.offset(row, task.head);
                            add_scaled(&mut key[start..][..attention.head_width], 1.0, d_keys.row(index));
                            add_scaled(&mut value[start..][..attention.head_width], 1.0, d_values.row(index));
                        }
                        add_scaled(&mut relative_bias[task.head * d_bias.len()..], 1.0, &d_bias);
                    }
                },
            );
        }
    });
    AttentionGradients { query, key, value, relative_bias }
}
