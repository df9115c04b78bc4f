//! Branch-free scalar functions and reductions, written so that the compiler can vectorise them.

use crate::lanes::{LANES, Lanes};

/// `2^x`, saturating at `2^±100`. Relative error 2e-7, or 1e-4 if `ROUGH`, which is below one step of bf16.
#[inline(always)]
pub(crate) fn exp2<const ROUGH: bool>(x: f32) -> f32 {
    // Adding 1.5·2²³ leaves the nearest integer in the low bits of the mantissa.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-100.0, 100.0);
    let shifted = x + ROUND;
    let fraction = x - (shifted - ROUND);
    let power = if ROUGH {
        polynomial(fraction, [0.055_171_67, 0.242_611_13, 0.693_261, 0.999_928_06])
    } else {
        polynomial(
            fraction,
            [1.540_353e-4, 1.339_526_7e-3, 9.618_129e-3, 0.055_503_27, 0.240_226_5, std::f32::consts::LN_2, 1.0],
        )
    };
    f32::from_bits(power.to_bits().wrapping_add(shifted.to_bits() << 23))
}

#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    exp2::<false>(x * std::f32::consts::LOG2_E)
}

#[inline(always)]
pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// The standard normal distribution function (Abramowitz and Stegun 26.2.17; absolute error 8e-8).
#[inline(always)]
pub(crate) fn normal_cdf(x: f32) -> f32 {
    let t = 1.0 / x.abs().mul_add(0.231_641_9, 1.0);
    let tail = normal_pdf(x) * t * polynomial(t, [1.330_274_5, -1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53]);
    if x < 0.0 { tail } else { 1.0 - tail }
}

#[inline(always)]
pub(crate) fn normal_pdf(x: f32) -> f32 {
    0.398_942_3 * exp(-0.5 * x * x)
}

/// Horner's rule, highest power first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut value = coefficients[0];
    for &coefficient in &coefficients[1..] {
        value = value.mul_add(x, coefficient);
    }
    value
}

/// Combines `term(a[i], b[i])` over all `i`. Floating-point sums are not reordered for us, so this keeps partial results:
/// two vectors of them, which halves the wait for each join.
#[inline(always)]
fn reduce(a: &[f32], b: &[f32], start: f32, term: impl Fn(f32, f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let [mut lanes, mut others] = [Lanes([start; LANES]); 2];
    for (&a, &b) in a_blocks.iter().zip(b_blocks) {
        (lanes, others) = (others, lanes.zip(Lanes(a).zip(Lanes(b), &term), &join));
    }
    a_rest.iter().zip(b_rest).fold(lanes.zip(others, &join).fold(&join), |total, (&a, &b)| join(total, term(a, b)))
}

#[inline(always)]
pub(crate) fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, values, 0.0, |value, _| term(value), |a, b| a + b)
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub(crate) fn max_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, values, f32::NEG_INFINITY, |value, _| term(value), |a, b| if a > b { a } else { b })
}

/// Turns scores into weights. Those too small to matter become zero, which keeps slow subnormal numbers out of gradients.
#[inline(always)]
pub(crate) fn softmax(scores: &mut [f32]) {
    let max = max_of(scores, |score| score);
    for score in &mut *scores {
        let (below, weight) = (*score - max, exp(*score - max));
        *score = if below < -30.0 { 0.0 } else { weight };
    }
    let scale = 1.0 / sum_of(scores, |weight| weight);
    scores.iter_mut().for_each(|weight| *weight *= scale);
}

/// `target += factor · values`
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f32], factor: f32, values: &[f32]) {
    for (target, value) in target.iter_mut().zip(values) {
        *target = value.mul_add(factor, *target);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp2_keeps_its_stated_error() {
        for x in (-9000..9000).map(|i| i as f32 / 97.0) {
            let error = |value: f32| (f64::from(value) / f64::from(x).exp2() - 1.0).abs();
            assert!(error(exp2::<false>(x)) < 2e-7 && error(exp2::<true>(x)) < 1e-4, "at {x}");
        }
        assert!(exp2::<false>(f32::NAN).is_nan());
    }
}
