//! Layers whose packed weights never change, but through which a gradient can pass. The way back needs the weights
//! transposed. Large ones are packed so from the file for each pass, because a second copy would double their memory.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use burn::Tensor;
use glyph_kernels::{Convolution, Dense, Isa, Resample};

use super::tape::differentiable;
use super::{given, live_format, onto, operand, packed_convolve, packed_linear, weight_format};
use crate::weights::Unread;
use crate::{GroupNorm, Precision};

/// A layer of fewer weights keeps its transpose. Such layers are about 2% of SDXL, and nearly all of a small model.
const SMALL: usize = 1 << 20;

fn with_transpose<T>(
    kept: &OnceLock<T>,
    weights: usize,
    pack: impl FnOnce() -> T,
    apply: impl FnOnce(&T) -> Vec<f32>,
) -> Vec<f32> {
    if let Some(transpose) = kept.get() {
        return apply(transpose);
    }
    // Packing waits on the pool, whose thread may come back here meanwhile, so it must hold no lock.
    let transpose = pack();
    if weights < SMALL { apply(kept.get_or_init(|| transpose)) } else { apply(&transpose) }
}

pub struct FrozenDense {
    dense: Dense,
    transpose: OnceLock<Dense>,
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
        Arc::new(Self { dense, transpose: OnceLock::new(), read, rows, inputs, precision })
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
        let pack = || {
            let (stored, shape) = ((self.read)(), [self.rows.len(), self.inputs]);
            let row = |index, row: &mut [f32]| stored.row(self.rows.start + index, row);
            Dense::transposed_from(Isa::best(), live_format(self.precision), shape, &row)
        };
        with_transpose(&self.transpose, self.rows.len() * self.inputs, pack, |it| it.apply(slope, None))
    }
}

pub struct FrozenConvolution {
    convolution: Convolution,
    transpose: OnceLock<Convolution>,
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
        Arc::new(Self { convolution, transpose: OnceLock::new(), read, channels, resample, precision })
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
        let pack = || {
            Convolution::transposed(Isa::best(), live_format(self.precision), self.channels, &(self.read)().values())
        };
        let weights = 9 * self.channels[0] * self.channels[1];
        with_transpose(&self.transpose, weights, pack, |it| it.go_back(self.resample, shape, slope))
    }
}
