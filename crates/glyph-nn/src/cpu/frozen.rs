//! Layers whose packed weights never change, but through which a gradient can pass. The way back needs the weights
//! transposed. They are packed so from the file for each pass, because a second copy would double their memory.

use std::ops::Range;
use std::sync::Arc;

use burn::Tensor;
use glyph_kernels::{Convolution, Dense, Isa, Resample};

use super::tape::differentiable;
use super::{given, live_format, onto, operand, packed_convolve, packed_linear, weight_format};
use crate::weights::Unread;
use crate::{GroupNorm, Precision};

pub struct FrozenDense {
    dense: Dense,
    read: Unread,
    /// Its rows of the stored matrix.
    rows: Range<usize>,
    inputs: usize,
    precision: Precision,
}

impl FrozenDense {
    pub fn new(precision: Precision, read: Unread, rows: Range<usize>, inputs: usize) -> Arc<Self> {
        let (isa, stored) = (Isa::best(), read());
        let row = |index, row: &mut [f32]| stored.row(rows.start + index, row);
        let dense = Dense::new(isa, weight_format(isa, precision), [rows.len(), inputs], &row);
        Arc::new(Self { dense, read, rows, inputs, precision })
    }

    /// `bias` is frozen too.
    pub fn apply(self: &Arc<Self>, x: Tensor<2>, bias: Option<Tensor<1>>, residual: Option<Tensor<2>>) -> Tensor<2> {
        if !residual.iter().chain([&x]).any(Tensor::is_autodiff) {
            return packed_linear(&self.dense, x, bias, residual);
        }
        let (layer, shape) = (self.clone(), [x.dims()[0], self.rows.len()]);
        differentiable(
            [operand(x), bias.and_then(operand), residual.and_then(operand), None],
            shape,
            |[x, bias, residual, _]| onto(&self.dense, given(x), bias, residual),
            move |_, slope, wanted| {
                [wanted[0].then(|| layer.go_back(slope)), None, wanted[2].then(|| slope.into()), None]
            },
        )
    }

    fn go_back(&self, slope: &[f32]) -> Vec<f32> {
        let (isa, stored) = (Isa::best(), (self.read)());
        let row = |index, row: &mut [f32]| stored.row(self.rows.start + index, row);
        Dense::transposed_from(isa, live_format(self.precision), [self.rows.len(), self.inputs], &row)
            .apply(slope, None)
    }
}

pub struct FrozenConvolution {
    convolution: Convolution,
    read: Unread,
    channels: [usize; 2],
    resample: Resample,
    precision: Precision,
}

impl FrozenConvolution {
    pub fn new(precision: Precision, read: Unread, channels: [usize; 2], resample: Resample) -> Arc<Self> {
        let (isa, stored) = (Isa::best(), read());
        let row = |index, row: &mut [f32]| stored.row(index, row);
        let convolution = Convolution::new(isa, weight_format(isa, precision), channels, resample, &row);
        Arc::new(Self { convolution, read, channels, resample, precision })
    }

    /// For operands that need no gradient.
    pub fn fused(&self, x: Tensor<4>, norm: Option<&GroupNorm>, bias: Tensor<1>, onto: Option<Tensor<4>>) -> Tensor<4> {
        packed_convolve(&self.convolution, x, norm, bias, onto)
    }

    /// `bias` is frozen too.
    pub fn apply(self: &Arc<Self>, x: Tensor<4>, bias: Tensor<1>) -> Tensor<4> {
        let (layer, [images, height, width, _]) = (self.clone(), x.dims());
        let shape = [images, height, width];
        differentiable(
            [operand(x), operand(bias), None, None],
            self.convolution.output_shape(shape),
            |[x, bias, ..]| self.convolution.apply(given(x), shape, None, given(bias)),
            move |_, slope, wanted| [wanted[0].then(|| layer.go_back(shape, slope)), None, None, None],
        )
    }

    fn go_back(&self, shape: [usize; 3], slope: &[f32]) -> Vec<f32> {
        let (format, weights) = (live_format(self.precision), (self.read)().values());
        Convolution::transposed(Isa::best(), format, self.channels, &weights).go_back(self.resample, shape, slope)
    }
}
