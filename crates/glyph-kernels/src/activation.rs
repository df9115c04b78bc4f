//! Activations, plain and as gates, and their gradients.

use crate::{
    Isa,
    math::{normal_cdf, normal_pdf, sigmoid},
    output::{PIECE, in_pieces},
};

/// `2·√(2/π)` and the cubic term of GELU's tanh form, which equals `x·sigmoid(TANH_SCALE·(x + TANH_CUBIC·x³))`.
const TANH_SCALE: f32 = 1.595_769_2;
const TANH_CUBIC: f32 = 0.044_715;
const QUICK_SCALE: f32 = 1.702;

/// An element-wise nonlinearity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `x·sigmoid(x)`
    Silu,
    /// `x·Φ(x)`, the exact GELU.
    Gelu,
    /// GELU's tanh approximation.
    GeluTanh,
    /// `x·sigmoid(1.702x)`
    QuickGelu,
}

/// Repeats `$body` with `$name` a constant for each activation, so that the `match` leaves the inner loop.
macro_rules! specialise {
    ($isa:expr, $activation:expr, $name:ident => $body:expr) => {
        specialise!($isa, $activation, $name, $body, Silu Gelu GeluTanh QuickGelu)
    };
    ($isa:expr, $activation:expr, $name:ident, $body:expr, $($variant:ident)*) => {
        match $activation {
            $(Activation::$variant => $isa.vectorise(#[inline(always)] || {
                let $name = Activation::$variant;
                $body
            }),)*
        }
    };
}

impl Activation {
    #[inline(always)]
    pub(crate) fn value(self, x: f32) -> f32 {
        x * match self {
            Self::Silu => sigmoid(x),
            Self::Gelu => normal_cdf(x),
            Self::GeluTanh => sigmoid(TANH_SCALE * x * (TANH_CUBIC * x).mul_add(x, 1.0)),
            Self::QuickGelu => sigmoid(QUICK_SCALE * x),
        }
    }

    #[inline(always)]
    fn slope(self, x: f32) -> f32 {
        let (inner, inner_slope) = match self {
            Self::Gelu => return x.mul_add(normal_pdf(x), normal_cdf(x)),
            Self::Silu => (x, 1.0),
            Self::GeluTanh => {
                (TANH_SCALE * x * (TANH_CUBIC * x).mul_add(x, 1.0), TANH_SCALE * (3.0 * TANH_CUBIC * x).mul_add(x, 1.0))
            }
            Self::QuickGelu => (QUICK_SCALE * x, QUICK_SCALE),
        };
        let gate = sigmoid(inner);
        gate * (x * inner_slope).mul_add(1.0 - gate, 1.0)
    }

    /// `f(x)`, times `factor` if there is one.
    pub fn apply(self, isa: Isa, x: &[f32], factor: Option<&[f32]>) -> Vec<f32> {
        in_pieces(x.len(), PIECE, |start, output| {
            specialise!(isa, self, f => {
                for (output, &x) in output.iter_mut().zip(&x[start..]) {
                    *output = f.value(x);
                }
                scale_by(output, factor, start);
            });
        })
    }

    /// The gradient of [`apply`](Self::apply) with respect to `x`, given that of its result.
    pub fn gradient(self, isa: Isa, x: &[f32], factor: Option<&[f32]>, gradient: &[f32]) -> Vec<f32> {
        in_pieces(x.len(), PIECE, |start, output| {
            specialise!(isa, self, f => {
                for ((output, &x), gradient) in output.iter_mut().zip(&x[start..]).zip(&gradient[start..]) {
                    *output = f.slope(x) * gradient;
                }
                scale_by(output, factor, start);
            });
        })
    }
}

#[inline(always)]
fn scale_by(values: &mut [f32], factors: Option<&[f32]>, start: usize) {
    if let Some(factors) = factors {
        values.iter_mut().zip(&factors[start..]).for_each(|(value, factor)| *value *= factor);
    }
}
