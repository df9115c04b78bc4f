//! AdamW (Loshchilov and Hutter 2019) in one pass over memory, where separate operations take over a dozen.

use rayon::prelude::*;

use crate::{Isa, math::dot, output::PIECE};

/// The constants of one step.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// Multiplies the gradient first.
    pub shrink: f32,
    /// How much of the two running averages is kept.
    pub betas: [f32; 2],
    /// How much of the weights is.
    pub keep: f32,
    /// With the first average's correction for its start at zero.
    pub rate: f32,
    /// The second's.
    pub square_gain: f32,
    /// Is added to the root of that.
    pub epsilon: f32,
}

impl AdamStep {
    /// Updates the weights, and the averages of their gradient and of its square.
    pub fn apply(self, isa: Isa, [values, means, squares]: [&mut [f32]; 3], gradient: &[f32]) {
        let Self { shrink, betas: [first, second], keep, rate, square_gain, epsilon } = self;
        let averages = means.par_chunks_mut(PIECE).zip(squares.par_chunks_mut(PIECE));
        let pieces = values.par_chunks_mut(PIECE).zip(averages).zip(gradient.par_chunks(PIECE));
        pieces.for_each(|((values, (means, squares)), gradient)| {
            isa.vectorise(
                #[inline(always)]
                || {
                    for ((value, slope), (mean, square)) in
                        values.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares))
                    {
                        let slope = slope * shrink;
                        // An average that no gradient feeds would sink into the slow subnormal numbers, and stay there.
                        let flushed = |value: f32| if value.abs() < 1e-30 { 0.0 } else { value };
                        *mean = flushed(first * *mean + (1.0 - first) * slope);
                        *square = flushed(second * *square + (1.0 - second) * slope * slope);
                        *value = keep * *value - rate * *mean / ((square_gain * *square).sqrt() + epsilon);
                    }
                },
            );
        });
    }
}

/// The sum of the squares.
pub fn squared_length(isa: Isa, values: &[f32]) -> f32 {
    let piece = |values: &[f32]| {
        isa.vectorise(
            #[inline(always)]
            || dot(values, values),
        )
    };
    values.par_chunks(PIECE).map(piece).collect::<Vec<_>>().into_iter().sum()
}
