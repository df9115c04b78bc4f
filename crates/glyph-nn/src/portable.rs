//! The definition of each operation, in burn operations that run on any back end.

use burn::Tensor;
use burn::tensor::ops::{AttentionModuleOptions, ConvOptions};
use burn::tensor::{DType, Int, TensorData, activation, module};
use glyph_kernels::{Activation, Resample};

use crate::{Attention, Precision, Regions};

pub fn activate<const D: usize>(function: Activation, x: Tensor<D>) -> Tensor<D> {
    match function {
        Activation::Silu => activation::silu(x),
        Activation::Gelu => activation::gelu(x),
        Activation::GeluTanh => activation::gelu_approximate(x),
        Activation::QuickGelu => x.clone() * activation::sigmoid(x * 1.702),
    }
}

/// `x · weightᵀ + bias`
pub fn linear(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<2> {
    let y = x.matmul(weight.transpose());
    match bias {
        Some(bias) => y + bias.unsqueeze(),
        None => y,
    }
}

/// LayerNorm if there is a bias, otherwise RMSNorm. Statistics are taken in `f32`.
pub fn row_norm(x: Tensor<2>, weight: Tensor<1>, bias: Option<Tensor<1>>, epsilon: f32) -> Tensor<2> {
    let dtype = x.dtype();
    let x = x.cast(DType::F32);
    let x = if bias.is_some() { x.clone() - x.mean_dim(1) } else { x };
    let y = (x.clone() / (x.square().mean_dim(1) + epsilon).sqrt()).cast(dtype) * weight.unsqueeze();
    match bias {
        Some(bias) => y + bias.unsqueeze(),
        None => y,
    }
}

pub fn group_norm(x: Tensor<4>, groups: usize, weight: Tensor<1>, bias: Tensor<1>, epsilon: f32) -> Tensor<4> {
    let (shape @ [images, height, width, channels], dtype) = (x.dims(), x.dtype());
    let mean = |x: Tensor<4>| x.mean_dim(1).mean_dim(3);
    let x = x.cast(DType::F32).reshape([images, height * width, groups, channels / groups]);
    let x = x.clone() - mean(x);
    let x = x.clone() / (mean(x.square()) + epsilon).sqrt();
    x.reshape(shape).cast(dtype) * weight.unsqueeze() + bias.unsqueeze()
}

/// `weight` is `[outputs, inputs, 3, 3]`.
pub fn convolve(x: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>, resample: Resample) -> Tensor<4> {
    let [images, height, width, channels] = x.dims();
    let x = if resample == Resample::Double {
        let doubled =
            x.reshape([images * height, 1, width, 1, channels]).expand([images * height, 2, width, 2, channels]);
        doubled.reshape([images, 2 * height, 2 * width, channels])
    } else {
        x
    };
    let stride = if resample == Resample::Halve { 2 } else { 1 };
    let options = ConvOptions::new([stride; 2], [1; 2], [1; 2], 1);
    module::conv2d(x.permute([0, 3, 1, 2]), weight, Some(bias), options).permute([0, 2, 3, 1])
}

pub fn attend(attention: &Attention, [query, key, value]: [Tensor<2>; 3], regions: &Regions) -> Tensor<2> {
    let ([queries, width], [keys, _], heads) = (query.dims(), key.dims(), attention.heads);
    let device = query.device();
    let by_head = |x: Tensor<2>| x.reshape([1, -1, heads as i64, (width / heads) as i64]).swap_dims(1, 2);
    let bias = attention.relative_bias.clone().map(|bias| {
        let reach = bias.dims()[1] as i32 / 2;
        let offsets = |query: i32| (0..keys as i32).map(move |key| (key - query).clamp(-reach, reach) + reach);
        let columns = TensorData::new((0..queries as i32).flat_map(offsets).collect(), [queries * keys]);
        bias.select(1, Tensor::<1, Int>::from_data(columns, &device)).reshape([1, heads, queries, keys])
    });
    let mask = regions.mask([queries, keys], &device).map(|mask| mask.expand([1, heads, queries, keys]));
    // Naming a scale turns burn's flash attention off. The exact mode wants that, because flash multiplies in f16.
    let exact = (attention.precision == Precision::F32).then(|| ((width / heads) as f64).sqrt().recip());
    let options = AttentionModuleOptions { scale: attention.scale.map(f64::from).or(exact), ..Default::default() };
    let attended = module::attention(by_head(query), by_head(key), by_head(value), mask, bias, options);
    attended.swap_dims(1, 2).reshape([queries, width])
}
