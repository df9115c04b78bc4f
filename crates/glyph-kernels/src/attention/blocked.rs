//! Attention as whole products on a block of queries at a time: for the gradients of large regions, and for relative
//! biases. Only that block's scores are ever stored.

use rayon::prelude::*;

use super::{Attention, AttentionGradients, Region, Share, bias_index};
use crate::{
    Dense, Format, Isa,
    math::{add_scaled, dot, softmax},
    output::Scatter,
};

const QUERY_BLOCK: usize = 96;

/// One head of one region.
struct Head<'a> {
    attention: &'a Attention<'a>,
    isa: Isa,
    format: Format,
    region: &'a Region,
    index: usize,
}

fn heads<'a>(attention: &'a Attention<'a>, isa: Isa, format: Format) -> Vec<Head<'a>> {
    let of = |region| (0..attention.heads).map(move |index| Head { attention, isa, format, region, index });
    attention.regions.iter().flat_map(of).collect()
}

impl<'a> Head<'a> {
    /// `[rows, head_width]`
    fn gather(&self, values: &[f32], rows: &[usize]) -> Vec<f32> {
        rows.iter().map(|&row| self.attention.part(values, row, self.index)).collect::<Vec<_>>().concat()
    }

    fn shape(&self) -> [usize; 2] {
        [self.region.keys.len(), self.attention.head_width]
    }

    /// Multiplies by the transpose of the keys or the values.
    fn across(&self, values: &[f32]) -> Dense {
        let row = |key: usize, row: &mut [f32]| {
            row.copy_from_slice(self.attention.part(values, self.region.keys[key], self.index));
        };
        Dense::new(self.isa, self.format, self.shape(), &row)
    }

    /// Multiplies by the keys or the values.
    fn along(&self, values: &[f32]) -> Dense {
        Dense::transposed(self.isa, self.format, self.shape(), &self.gather(values, &self.region.keys))
    }

    /// The bias's column for each distance in the region. A query's part starts as far in as the last query is after it.
    fn bias_columns(&self) -> Vec<usize> {
        let (Region { queries, keys }, span) = (self.region, self.attention.bias_of(self.index).len());
        let count = if span == 0 { 0 } else { queries.len() + keys.len() - 1 };
        (0..count).map(|offset| bias_index(queries[queries.len() - 1], keys[0] + offset, span)).collect()
    }

    /// Where the bias of `query` starts among the [`bias_columns`](Self::bias_columns).
    fn bias_start(&self, query: usize) -> usize {
        self.region.queries[self.region.queries.len() - 1] - query
    }

    /// Calls `visit` with each block's queries, their vectors, and their weights `[queries, keys]`.
    fn for_each_block(&self, mut visit: impl FnMut(&[usize], &[f32], &[f32])) {
        let Self { attention, region, .. } = *self;
        let (keys, table) = (self.across(attention.key), attention.bias_of(self.index));
        let bias: Vec<_> = self.bias_columns().into_iter().map(|column| table[column]).collect();
        for queries in region.queries.chunks(QUERY_BLOCK) {
            let vectors = self.gather(attention.query, queries);
            let mut weights = keys.apply(&vectors, None);
            self.isa.vectorise(
                #[inline(always)]
                || {
                    for (scores, &query) in weights.chunks_exact_mut(region.keys.len()).zip(queries) {
                        scores.iter_mut().for_each(|score| *score *= attention.scale);
                        if !bias.is_empty() {
                            add_scaled(scores, 1.0, &bias[self.bias_start(query)..]);
                        }
                        softmax(scores);
                    }
                },
            );
            visit(queries, &vectors, &weights);
        }
    }

    fn write(&self, output: &Scatter, queries: &[usize], rows: &[f32]) {
        for (&query, row) in queries.iter().zip(rows.chunks_exact(self.attention.head_width)) {
            // SAFETY: a query is in one region, and this task alone has this head of it.
            unsafe { output.write(self.attention.offset(query, self.index), row) };
        }
    }

    fn attend(&self, output: &Scatter) {
        let values = self.along(self.attention.value);
        self.for_each_block(|queries, _, weights| self.write(output, queries, &values.apply(weights, None)));
    }

    /// Writes the queries' gradients.
    fn differentiate(&self, gradient: &[f32], query_gradient: &Scatter) -> Share<'a> {
        let Self { attention, isa, format, region, index } = *self;
        let (shape @ [count, width], columns) = (self.shape(), self.bias_columns());
        let (values, keys) = (self.across(attention.value), self.along(attention.key));
        let (mut d_keys, mut d_values, mut by_distance) = (Vec::new(), Vec::new(), vec![0.0; columns.len()]);
        let add = |total: &mut Vec<f32>, part: Vec<f32>| match total.is_empty() {
            true => *total = part,
            false => isa.vectorise(
                #[inline(always)]
                || add_scaled(total, 1.0, &part),
            ),
        };
        self.for_each_block(|queries, vectors, weights| {
            let d_output = self.gather(gradient, queries);
            let mut d_scores = values.apply(&d_output, None);
            isa.vectorise(
                #[inline(always)]
                || {
                    let rows = d_scores.chunks_exact_mut(count).zip(weights.chunks_exact(count));
                    for ((d_scores, weights), &query) in rows.zip(queries) {
                        let mean = dot(d_scores, weights);
                        for (d, weight) in d_scores.iter_mut().zip(weights) {
                            *d = (*d - mean) * weight * attention.scale;
                        }
                        if !columns.is_empty() {
                            add_scaled(&mut by_distance[self.bias_start(query)..], attention.scale.recip(), d_scores);
                        }
                    }
                },
            );
            self.write(query_gradient, queries, &keys.apply(&d_scores, None));
            add(&mut d_keys, Dense::weight_gradient(isa, format, shape, vectors, &d_scores));
            add(&mut d_values, Dense::weight_gradient(isa, format, shape, &d_output, weights));
        });
        let mut d_bias = vec![0.0; attention.bias_of(index).len()];
        columns.iter().zip(by_distance).for_each(|(&column, slope)| d_bias[column] += slope);
        Share { keys: &region.keys, head: index, row_length: width, d_keys, d_values, d_bias }
    }
}

pub(super) fn attend(attention: &Attention, isa: Isa, format: Format) -> Vec<f32> {
    Scatter::over_zeros(attention.query.len(), |output| {
        heads(attention, isa, format).par_iter().for_each(|head| head.attend(output));
    })
}

pub(super) fn gradients(attention: &Attention, isa: Isa, format: Format, gradient: &[f32]) -> AttentionGradients {
    attention.gather_shares(isa, &heads(attention, isa, format), |head, query| head.differentiate(gradient, query))
}
