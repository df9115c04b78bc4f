//! Attention a query at a time, in `f32`: for small regions.

use rayon::prelude::*;

use super::{Attention, AttentionGradients, Share, bias_index};
use crate::{
    Isa,
    lanes::LANES,
    math::{dot, softmax},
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

impl<'a> Task<'a> {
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
        softmax(scores);
    }

    #[inline(always)]
    fn attend(&self, output: &Scatter) {
        let Self { attention, keys, head, .. } = *self;
        let keys_transposed = Small::gather_transposed(attention, attention.key, keys, head);
        let values = Small::gather(attention, attention.value, keys, head);
        let (mut weights, mut result) = (Small::zeros(1, keys.len()), Small::zeros(1, attention.head_width));
        let bias = attention.bias_of(head);
        for &query in self.queries {
            self.softmax(query, &keys_transposed, bias, &mut weights);
            values.combine(&weights.row(0)[..keys.len()], &mut result);
            // SAFETY: a query is in one region, and this task alone has this head of it.
            unsafe { output.write(attention.offset(query, head), &result.row(0)[..attention.head_width]) };
        }
    }

    /// Writes the queries' gradients.
    #[inline(always)]
    fn differentiate(&self, gradient: &[f32], query_gradient: &Scatter) -> Share<'a> {
        let Self { attention, keys, head, .. } = *self;
        let (count, width, bias) = (keys.len(), attention.head_width, attention.bias_of(head));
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
        let row_length = d_keys.row_blocks * LANES;
        let [d_keys, d_values] = [d_keys, d_values].map(|matrix| matrix.blocks.into_flattened());
        Share { keys, head, row_length, d_keys, d_values, d_bias }
    }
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
    attention.gather_shares(isa, &tasks(attention), |task, query| {
        isa.vectorise(
            #[inline(always)]
            || task.differentiate(gradient, query),
        )
    })
}
