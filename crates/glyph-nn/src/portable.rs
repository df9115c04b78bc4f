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

/// How the queries are cut into blocks for burn's flash attention, as `[blocks, rows in each]`. It runs on tensor cores
/// only if the rows are a multiple of 128, and fewer than four times the keys; otherwise it quietly takes a slow path.
fn flash_blocks(queries: usize, keys: usize) -> [usize; 2] {
    let rows = queries.min(keys).next_multiple_of(128);
    [queries.div_ceil(rows), rows]
}

pub fn attend(attention: &Attention, [query, key, value]: [Tensor<2>; 3], regions: &Regions) -> Tensor<2> {
    let ([queries, width], [keys, _], heads) = (query.dims(), key.dims(), attention.heads);
    let (device, head_width) = (query.device(), width / heads);
    // Naming a scale turns burn's flash attention off. The exact mode wants that, because flash multiplies in f16.
    let exact = (attention.precision == Precision::F32).then(|| (head_width as f64).sqrt().recip());
    let options = AttentionModuleOptions { scale: attention.scale.map(f64::from).or(exact), ..Default::default() };
    let flash = options.scale.is_none() && attention.relative_bias.is_none();
    let [blocks, rows] = if flash { flash_blocks(queries, keys) } else { [1, queries] };

    let query = match blocks * rows - queries {
        0 => query,
        padding => Tensor::cat(vec![query.clone(), Tensor::zeros([padding, width], (&device, query.dtype()))], 0),
    };
    let query = query.reshape([blocks, rows, heads, head_width]).swap_dims(1, 2);
    let [key, value] = [key, value]
        .map(|x| x.reshape([1, keys, heads, head_width]).swap_dims(1, 2).expand([blocks, heads, keys, head_width]));
    let mask = regions.mask([blocks, rows, keys], &device).map(|mask| mask.expand([blocks, heads, rows, keys]));
    let bias = attention.relative_bias.clone().map(|bias| {
        let reach = bias.dims()[1] as i32 / 2;
        let offsets = |query: i32| (0..keys as i32).map(move |key| (key - query).clamp(-reach, reach) + reach);
        let columns = TensorData::new((0..queries as i32).flat_map(offsets).collect(), [queries * keys]);
        bias.select(1, Tensor::<1, Int>::from_data(columns, &device)).reshape([1, heads, queries, keys])
    });
    let attended = module::attention(query, key, value, mask, bias, options);
    attended.swap_dims(1, 2).reshape([blocks * rows, width]).narrow(0, 0, queries)
}

#[cfg(test)]
mod tests {
    use super::flash_blocks;

    #[test]
    fn every_sdxl_shape_meets_the_terms_of_flash_attention() {
        for cells in (16..=96).flat_map(|rows| (16..=96).map(move |columns| rows * columns)) {
            for keys in [cells, 78, 128, 129, 300, 589, 820] {
                let [blocks, rows] = flash_blocks(cells, keys);
                assert!(rows % 128 == 0 && rows < 4 * keys && keys < 4 * rows, "{cells} by {keys}");
                assert!((cells..cells + rows).contains(&(blocks * rows)));
            }
        }
    }
}
