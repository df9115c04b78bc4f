//! The definition of each operation, in burn operations that run on any back end.

use std::ops::Range;

use burn::Tensor;
use burn::tensor::ops::{AttentionModuleOptions, AvgPoolOptions, ConvOptions, MaxPoolOptions};
use burn::tensor::{Bool, DType, Device, Int, TensorData, activation, module};
use glyph_kernels::{Activation, AdamStep, Pooling, Resample, Window};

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

pub fn rectified(x: Tensor<4>, weight: Tensor<4>, bias: Tensor<1>, window: Window) -> Tensor<4> {
    let options = ConvOptions::new([window.stride; 2], window.padding, [1; 2], 1);
    activation::relu(module::conv2d(x.permute([0, 3, 1, 2]), weight, Some(bias), options).permute([0, 2, 3, 1]))
}

pub fn pool(x: Tensor<4>, pooling: Pooling, Window { size, stride, padding }: Window) -> Tensor<4> {
    let x = x.permute([0, 3, 1, 2]);
    let pooled = match pooling {
        Pooling::Largest => {
            module::max_pool2d(x, MaxPoolOptions::new(size).with_stride([stride; 2]).with_padding(padding))
        }
        _ => {
            let options = AvgPoolOptions::new(size).with_stride([stride; 2]).with_padding(padding);
            module::avg_pool2d(x, options.with_count_include_pad(pooling == Pooling::Mean))
        }
    };
    pooled.permute([0, 2, 3, 1])
}

pub fn cross_entropy(logits: Tensor<2>, classes: &[usize]) -> Tensor<1> {
    let classes = indices(classes.iter().copied(), &logits.device()).unsqueeze_dim(1);
    -activation::log_softmax(logits.cast(DType::F32), 1).gather(1, classes).flatten(0, 1)
}

pub fn adamw(step: AdamStep, [values, means, squares]: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
    let AdamStep { shrink, betas: [first, second], keep, rate, square_gain, epsilon } = step;
    let slope = gradient * shrink;
    let (means, squares) =
        (means * first + slope.clone() * (1.0 - first), squares * second + slope.square() * (1.0 - second));
    [values * keep - means.clone() * rate / ((squares.clone() * square_gain).sqrt() + epsilon), means, squares]
}

/// How the queries are cut into blocks for burn's flash attention, as `[blocks, rows in each]`. It runs on tensor cores
/// only if the rows are a multiple of 128, and fewer than four times the keys; otherwise it quietly takes a slow path.
fn flash_blocks(queries: usize, keys: usize) -> [usize; 2] {
    let rows = queries.min(keys).next_multiple_of(128);
    [queries.div_ceil(rows), rows]
}

fn attention_options(attention: &Attention, head_width: usize) -> AttentionModuleOptions {
    // Naming a scale turns burn's flash attention off. The exact mode wants that, because flash multiplies in f16.
    let exact = (attention.precision == Precision::F32).then(|| (head_width as f64).sqrt().recip());
    AttentionModuleOptions { scale: attention.scale.map(f64::from).or(exact), ..Default::default() }
}

fn indices(rows: impl Iterator<Item = usize>, device: &Device) -> Tensor<1, Int> {
    let rows: Vec<_> = rows.map(|row| row as i32).collect();
    Tensor::from_data(TensorData::new(rows.clone(), [rows.len()]), device)
}

/// `[1, heads, queries, keys]`
fn relative_bias(attention: &Attention, [queries, keys]: [usize; 2]) -> Option<Tensor<4>> {
    attention.relative_bias.clone().map(|bias| {
        let reach = bias.dims()[1] / 2;
        let offsets = |query| (0..keys).map(move |key| (key + reach).saturating_sub(query).min(2 * reach));
        let columns = indices((0..queries).flat_map(offsets), &bias.device());
        bias.select(1, columns).reshape([1, attention.heads, queries, keys])
    })
}

/// Padded to one length. As one masked sequence, a batch would cost the square of its size.
fn attend_in_sequences(attention: &Attention, operands: [Tensor<2>; 3], sequences: &[Range<usize>]) -> Tensor<2> {
    let (device, width, heads, count) = (operands[0].device(), operands[0].dims()[1], attention.heads, sequences.len());
    let length = sequences.iter().map(Range::len).max().unwrap_or(0);
    let slots = || sequences.iter().flat_map(|rows| (rows.start..rows.start + length).map(|row| (row, rows.end)));
    let padded = indices(slots().map(|(row, end)| row.min(end - 1)), &device);
    let [query, key, value] =
        operands.map(|x| x.select(0, padded.clone()).reshape([count, length, heads, width / heads]).swap_dims(1, 2));
    let (hidden, shape) = (slots().map(|(row, end)| row >= end).collect::<Vec<_>>(), [count, heads, length, length]);
    let real = indices((0..hidden.len()).filter(|&slot| !hidden[slot]), &device);
    let mask = hidden
        .contains(&true)
        .then(|| Tensor::<4, Bool>::from_data(TensorData::new(hidden, [count, 1, 1, length]), &device));
    let (mask, bias) =
        (mask.map(|it| it.expand(shape)), relative_bias(attention, [length; 2]).map(|it| it.expand(shape)));
    let attended = module::attention(query, key, value, mask, bias, attention_options(attention, width / heads));
    attended.swap_dims(1, 2).reshape([count * length, width]).select(0, real)
}

pub fn attend(attention: &Attention, [query, key, value]: [Tensor<2>; 3], regions: &Regions) -> Tensor<2> {
    if let Some(sequences) = regions.as_sequences() {
        return attend_in_sequences(attention, [query, key, value], &sequences);
    }
    let ([queries, width], [keys, _], heads) = (query.dims(), key.dims(), attention.heads);
    let (device, head_width) = (query.device(), width / heads);
    let options = attention_options(attention, head_width);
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
    let attended = module::attention(query, key, value, mask, relative_bias(attention, [queries, keys]), options);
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
