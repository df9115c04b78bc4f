//! LayerNorm and RMSNorm over the last axis, and their gradients.

use rayon::prelude::*;

use crate::{
    Isa,
    math::{add_scaled, dot, sum_of},
    output::{in_pieces, piece_of_rows},
};

/// A norm over rows as long as `weight`.
#[derive(Clone, Copy, Debug)]
pub struct RowNorm<'a> {
    /// The gain of each channel.
    pub weight: &'a [f32],
    /// With a bias this is LayerNorm, which also removes the mean; without, RMSNorm.
    pub bias: Option<&'a [f32]>,
    /// Added to the variance.
    pub epsilon: f32,
}

impl RowNorm<'_> {
    /// The mean to remove, and the reciprocal of the deviation.
    #[inline(always)]
    fn statistics(&self, row: &[f32]) -> (f32, f32) {
        let width = row.len() as f32;
        let mean = if self.bias.is_some() { sum_of(row, |x| x) / width } else { 0.0 };
        (mean, 1.0 / (sum_of(row, |x| (x - mean) * (x - mean)) / width + self.epsilon).sqrt())
    }

    /// Normalises each row.
    pub fn apply(&self, isa: Isa, input: &[f32]) -> Vec<f32> {
        let width = self.weight.len();
        in_pieces(input.len(), piece_of_rows(width), |start, output| {
            isa.vectorise(
                #[inline(always)]
                || {
                    for (output, row) in output.chunks_exact_mut(width).zip(input[start..].chunks_exact(width)) {
                        let (mean, scale) = self.statistics(row);
                        for ((output, x), weight) in output.iter_mut().zip(row).zip(self.weight) {
                            *output = (x - mean) * scale * weight;
                        }
                        add_scaled(output, 1.0, self.bias.unwrap_or_default());
                    }
                },
            );
        })
    }

    /// The gradients of the input and of the weight, given that of the result. The bias's is its [`column_sums`].
    pub fn gradients(&self, isa: Isa, input: &[f32], gradient: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (width, piece) = (self.weight.len(), piece_of_rows(self.weight.len()));
        let mut input_gradient = in_pieces(input.len(), piece, |_, _| ());
        let pieces = input_gradient.par_chunks_mut(piece).zip(input.par_chunks(piece)).zip(gradient.par_chunks(piece));
        let partial_sums = pieces.map(|((output, input), gradient)| {
            let (mut weight_gradient, mut unit) = (vec![0.0; width], vec![0.0; width]);
            isa.vectorise(
                #[inline(always)]
                || {
                    let rows = input.chunks_exact(width).zip(gradient.chunks_exact(width));
                    for (output, (row, gradient)) in output.chunks_exact_mut(width).zip(rows) {
                        let (mean, scale) = self.statistics(row);
                        unit.iter_mut().zip(row).for_each(|(unit, x)| *unit = (x - mean) * scale);
                        weight_gradient.iter_mut().zip(&unit).zip(gradient).for_each(|((sum, u), g)| *sum += u * g);
                        output.iter_mut().zip(gradient).zip(self.weight).for_each(|((out, g), w)| *out = g * w);
                        // Take away what would only have moved the mean or the deviation.
                        let shift = if self.bias.is_some() { sum_of(output, |g| g) / width as f32 } else { 0.0 };
                        let stretch = dot(output, &unit) / width as f32;
                        output.iter_mut().zip(&unit).for_each(|(out, u)| *out = (*out - shift - stretch * u) * scale);
                    }
                },
            );
            weight_gradient
        });
        let weight_gradient = add_rows(isa, &partial_sums.collect::<Vec<_>>().concat(), width);
        (input_gradient, weight_gradient)
    }
}

/// Adds up the rows of `[rows, width]`: the gradient of a bias.
pub fn column_sums(isa: Isa, values: &[f32], width: usize) -> Vec<f32> {
    let partial: Vec<_> = values.par_chunks(4 * piece_of_rows(width)).map(|rows| add_rows(isa, rows, width)).collect();
    add_rows(isa, &partial.concat(), width)
}

fn add_rows(isa: Isa, values: &[f32], width: usize) -> Vec<f32> {
    let mut sums = vec![0.0; width];
    isa.vectorise(
        #[inline(always)]
        || {
            for row in values.chunks_exact(width) {
                add_scaled(&mut sums, 1.0, row);
            }
        },
    );
    sums
}
