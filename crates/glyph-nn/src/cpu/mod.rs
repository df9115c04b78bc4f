//! The CPU's replacement for each operation in [`crate::portable`].

mod frozen;
mod packed;
mod rectified;
mod tape;
#[cfg(test)]
mod tests;

use burn::Tensor;
use glyph_kernels::{
    Activation, AdamStep, ChannelAffine, Convolution, Dense, Format, Isa, Resample, RowNorm, column_sums,
};

use crate::{Attention, GroupNorm, Precision, Regions};
pub use frozen::{FrozenConvolution, FrozenDense};
pub use packed::{Packing, packed_convolve, packed_linear};
pub use rectified::{pack_rectified, pool, rectified};
pub use tape::holds;
use tape::{Operand, Values, differentiable};

fn weight_format(isa: Isa, precision: Precision) -> Format {
    match precision {
        Precision::F32 => Format::F32,
        Precision::Bf16 => isa.two_byte_format(),
        Precision::F16 => Format::F16,
        Precision::Int8 => Format::Int8,
    }
}

/// The format of products between two activations, or with a weight that is being trained.
fn live_format(precision: Precision) -> Format {
    if matches!(precision, Precision::Bf16 | Precision::Int8) { Format::Bf16 } else { Format::F32 }
}

fn operand<const D: usize>(tensor: Tensor<D>) -> Option<Operand> {
    Some(Operand::of(tensor))
}

fn given(values: Option<&[f32]>) -> &[f32] {
    values.expect("this operand is not optional")
}

/// Leaves `residual` as it is, for the backward pass.
fn onto(dense: &Dense, x: &[f32], bias: Option<&[f32]>, residual: Option<&[f32]>) -> Vec<f32> {
    let Some(mut sums) = residual.map(<[f32]>::to_vec) else { return dense.apply(x, bias) };
    dense.apply_onto(x, bias, &mut sums);
    sums
}

/// `function(x) ⊙ factor`
pub fn activate<const D: usize>(function: Activation, x: Tensor<D>, factor: Option<Tensor<D>>) -> Tensor<D> {
    let (isa, shape) = (Isa::best(), x.dims());
    differentiable(
        [operand(x), factor.and_then(operand), None, None],
        shape,
        |[x, factor, ..]| function.apply(isa, given(x), factor),
        move |[x, factor, ..], slope, wanted| {
            let of_factor = wanted[1].then(|| function.apply(isa, given(x), Some(slope)));
            [wanted[0].then(|| function.gradient(isa, given(x), factor, slope)), of_factor, None, None]
        },
    )
}

pub fn linear(
    precision: Precision,
    x: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    residual: Option<Tensor<2>>,
) -> Tensor<2> {
    let (isa, format) = (Isa::best(), live_format(precision));
    let (rows, shape @ [outputs, inputs]) = (x.dims()[0], weight.dims());
    differentiable(
        [operand(x), operand(weight), bias.and_then(operand), residual.and_then(operand)],
        [rows, outputs],
        |[x, weight, bias, residual]| {
            let row = |output: usize, row: &mut [f32]| row.copy_from_slice(&given(weight)[output * inputs..][..inputs]);
            onto(&Dense::new(isa, format, shape, &row), given(x), bias, residual)
        },
        move |[x, weight, ..], slope, wanted| {
            [
                wanted[0].then(|| Dense::transposed(isa, format, shape, given(weight)).apply(slope, None)),
                wanted[1].then(|| Dense::weight_gradient(isa, format, shape, given(x), slope)),
                wanted[2].then(|| column_sums(isa, slope, outputs)),
                wanted[3].then(|| slope.to_vec()),
            ]
        },
    )
}

pub fn row_norm(x: Tensor<2>, weight: Tensor<1>, bias: Option<Tensor<1>>, epsilon: f32) -> Tensor<2> {
    let (isa, shape) = (Isa::best(), x.dims());
    differentiable(
        [operand(x), operand(weight), bias.and_then(operand), None],
        shape,
        |[x, weight, bias, _]| RowNorm { weight: given(weight), bias, epsilon }.apply(isa, given(x)),
        move |[x, weight, bias, _], slope, wanted| {
            let (of_x, of_weight) = RowNorm { weight: given(weight), bias, epsilon }.gradients(isa, given(x), slope);
            [Some(of_x), Some(of_weight), wanted[2].then(|| column_sums(isa, slope, shape[1])), None]
        },
    )
}

pub fn group_norm(norm: &GroupNorm, x: Tensor<4>) -> Tensor<4> {
    let (isa, shape, groups, epsilon) = (Isa::best(), x.dims(), norm.groups, norm.epsilon);
    let affine = move |[x, weight, bias, _]: Values| {
        ChannelAffine::group_norm(isa, given(x), shape[0], groups, (given(weight), given(bias)), epsilon)
    };
    differentiable(
        [operand(x), operand(norm.weight.clone()), operand(norm.bias.clone()), None],
        shape,
        |values| affine(values).apply(isa, given(values[0])),
        move |values, slope, _| {
            let [of_x, of_weight, of_bias] = affine(values).gradients(isa, groups, given(values[0]), slope);
            [Some(of_x), Some(of_weight), Some(of_bias), None]
        },
    )
}

/// At stride 1.
pub fn convolve(precision: Precision, x: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>) -> Tensor<4> {
    let (isa, format) = (Isa::best(), live_format(precision));
    let ([images, height, width, inputs], outputs) = (x.dims(), weight.dims()[0]);
    let (shape, channels) = ([images, height, width], [outputs, inputs]);
    differentiable(
        [operand(x), operand(weight), operand(bias), None],
        [images, height, width, outputs],
        |[x, weight, bias, _]| {
            let row = |output: usize, row: &mut [f32]| {
                row.copy_from_slice(&given(weight)[output * inputs * 9..][..inputs * 9])
            };
            Convolution::new(isa, format, channels, Resample::Keep, &row).apply(given(x), shape, None, given(bias))
        },
        move |[x, weight, ..], slope, wanted| {
            let back = || Convolution::transposed(isa, format, channels, given(weight));
            [
                wanted[0].then(|| back().go_back(Resample::Keep, shape, slope)),
                wanted[1].then(|| Convolution::weight_gradient(isa, format, channels, given(x), shape, slope)),
                wanted[2].then(|| column_sums(isa, slope, outputs)),
                None,
            ]
        },
    )
}

pub fn attend(attention: &Attention, [query, key, value]: [Tensor<2>; 3], regions: &Regions) -> Tensor<2> {
    fn kernel<'a>(
        values: Values<'a>,
        regions: &'a Regions,
        sizes: (usize, usize, f32),
    ) -> glyph_kernels::Attention<'a> {
        let ([query, key, value, relative_bias], (heads, head_width, scale)) = (values, sizes);
        let [query, key, value] = [query, key, value].map(given);
        glyph_kernels::Attention { query, key, value, heads, head_width, scale, regions: regions.list(), relative_bias }
    }
    let (isa, shape, saved_regions) = (Isa::best(), query.dims(), regions.clone());
    let (head_width, format) = (shape[1] / attention.heads, live_format(attention.precision));
    let sizes = (attention.heads, head_width, attention.scale.unwrap_or((head_width as f32).sqrt().recip()));
    differentiable(
        [operand(query), operand(key), operand(value), attention.relative_bias.clone().and_then(operand)],
        shape,
        |values| kernel(values, regions, sizes).apply(isa, format),
        move |values, slope, _| {
            let slopes = kernel(values, &saved_regions, sizes).gradients(isa, format, slope);
            [slopes.query, slopes.key, slopes.value, slopes.relative_bias].map(Some)
        },
    )
}

pub fn cross_entropy(logits: Tensor<2>, classes: &[usize]) -> Tensor<1> {
    let (isa, saved) = (Isa::best(), classes.to_vec());
    differentiable(
        [operand(logits), None, None, None],
        [classes.len()],
        |[logits, ..]| glyph_kernels::cross_entropy(isa, given(logits), classes),
        move |[logits, ..], slope, _| {
            [Some(glyph_kernels::cross_entropy_gradient(isa, given(logits), &saved, slope)), None, None, None]
        },
    )
}

pub fn adamw(step: AdamStep, state: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
    let mut state = state.map(Operand::constant);
    step.apply(Isa::best(), state.each_mut().map(Operand::values_mut), Operand::constant(gradient).values());
    state.map(Operand::into_tensor)
}

pub fn squared_length(tensor: &Tensor<1>) -> f32 {
    glyph_kernels::squared_length(Isa::best(), Operand::constant(tensor.clone()).values())
}
