//! The cross-entropy of rows of logits, each with one right class.

use crate::{
    Isa,
    math::{exp, max_of, softmax, sum_of},
    output::{PIECE, in_pieces, piece_of_rows},
};

/// `−ln softmax(row)[class]` for each row.
pub fn cross_entropy(isa: Isa, logits: &[f32], classes: &[usize]) -> Vec<f32> {
    let width = logits.len() / classes.len();
    in_pieces(classes.len(), PIECE.div_ceil(width), |first, losses| {
        isa.vectorise(
            #[inline(always)]
            || {
                let (rows, mut weights) = (logits[first * width..].chunks_exact(width), vec![0.0; width]);
                for ((loss, row), &class) in losses.iter_mut().zip(rows).zip(&classes[first..]) {
                    let largest = max_of(row, |logit| logit);
                    weights.iter_mut().zip(row).for_each(|(weight, logit)| *weight = exp(logit - largest));
                    *loss = sum_of(&weights, |weight| weight).ln() + largest - row[class];
                }
            },
        );
    })
}

/// The gradient of the logits, given that of each row's loss.
pub fn cross_entropy_gradient(isa: Isa, logits: &[f32], classes: &[usize], slopes: &[f32]) -> Vec<f32> {
    let width = logits.len() / classes.len();
    in_pieces(logits.len(), piece_of_rows(width), |offset, piece| {
        piece.copy_from_slice(&logits[offset..][..piece.len()]);
        isa.vectorise(
            #[inline(always)]
            || {
                for (row, index) in piece.chunks_exact_mut(width).zip(offset / width..) {
                    softmax(row);
                    row[classes[index]] -= 1.0;
                    row.iter_mut().for_each(|value| *value *= slopes[index]);
                }
            },
        );
    })
}
