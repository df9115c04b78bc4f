#[cfg(feature = "cpu")]
use std::sync::Arc;

use burn::Tensor;
use glyph_kernels::{Activation, Resample};
#[cfg(feature = "cpu")]
use glyph_kernels::{Convolution, Isa};

#[cfg(feature = "cpu")]
use crate::cpu;
use crate::weights::Weight;
use crate::{GroupNorm, Init, Precision, Weights, activate, portable};

#[allow(clippy::large_enum_variant, reason = "a network has a few dozen, and never moves them")]
#[derive(Clone)]
enum Filter {
    #[cfg(feature = "cpu")]
    Packed(Arc<cpu::Packing<Convolution>>),
    #[cfg(feature = "cpu")]
    Frozen(Arc<cpu::FrozenConvolution>),
    #[cfg_attr(not(feature = "cpu"), allow(dead_code))]
    Tensor(Tensor<4>, Resample, Precision),
}

/// A 3×3 convolution with one pixel of zero padding, on `[images, height, width, channels]`.
pub struct Conv3x3 {
    filter: Filter,
    bias: Tensor<1>,
}

impl Conv3x3 {
    /// `resample` says what happens to the image's size.
    pub fn new(weights: &Weights, [outputs, inputs]: [usize; 2], resample: Resample) -> Self {
        let (compute, shape) = (weights.compute(), [outputs, inputs, 3, 3]);
        let filter = weights.kept("weight", || match weights.weight("weight", shape, Init::Matrix(1.0)) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) if weights.is_frozen() => {
                Filter::Frozen(cpu::FrozenConvolution::new(compute.precision(), read, [outputs, inputs], resample))
            }
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => Filter::Packed(Arc::new(cpu::Packing::new(compute, read, move |format, rows| {
                Convolution::new(Isa::best(), format, [outputs, inputs], resample, rows)
            }))),
            Weight::Tensor(tensor) => Filter::Tensor(tensor, resample, compute.precision()),
        });
        Self { filter, bias: weights.tensor("bias", [outputs], Init::Constant(0.0)) }
    }

    /// The plain convolution.
    pub fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        self.fused(None, x, None, None)
    }

    /// `conv(silu(norm(x))) + shift + residual` in one pass. `shift` has one value for each output channel.
    pub fn fused(
        &self,
        norm: Option<&GroupNorm>,
        x: Tensor<4>,
        shift: Option<Tensor<1>>,
        residual: Option<Tensor<4>>,
    ) -> Tensor<4> {
        let bias = shift.into_iter().fold(self.bias.clone(), |bias, shift| bias + shift);
        let prepare = |x| norm.into_iter().fold(x, |x, norm| activate(Activation::Silu, norm.forward(x), None));
        let y = match &self.filter {
            #[cfg(feature = "cpu")]
            Filter::Packed(convolution) => {
                return convolution.with(|it| cpu::packed_convolve(it, x, norm, bias, residual));
            }
            #[cfg(feature = "cpu")]
            Filter::Frozen(convolution) if !residual.iter().chain([&x]).any(Tensor::is_autodiff) => {
                return convolution.fused(x, norm, bias, residual);
            }
            #[cfg(feature = "cpu")]
            Filter::Frozen(convolution) => convolution.apply(prepare(x), bias),
            #[cfg(feature = "cpu")]
            Filter::Tensor(weight, Resample::Keep, precision) if cpu::holds(&x) => {
                cpu::convolve(*precision, prepare(x), weight.clone(), bias)
            }
            Filter::Tensor(weight, resample, _) => portable::convolve(prepare(x), weight.clone(), bias, *resample),
        };
        residual.into_iter().fold(y, |y, residual| y + residual)
    }
}
