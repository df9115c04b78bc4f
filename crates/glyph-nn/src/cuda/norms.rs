//! The launches of `norms.cu`.

use burn::Tensor;

use super::kernels::{Grid, Source, arguments, lanes};
use super::operation::{Operand, operation};
use crate::GroupNorm;

pub fn row_norm(x: Tensor<2>, weight: Tensor<1>, bias: Option<Tensor<1>>, epsilon: f32) -> Tensor<2> {
    let (shape @ [rows, width], dtype) = (x.dims(), x.dtype());
    let (grid, vectors) = (Grid::new([rows.div_ceil(4), 1, 1], [32, 4]), width / lanes(dtype, width));
    let operands = [Operand::of(x), Operand::of(weight), bias.and_then(Operand::of)];
    operation(operands, shape, [], move |queue, out, [x, weight, bias], []| {
        queue.launch((Source::Norms, "row_norm"), width, grid, arguments![out, x, weight, bias, rows, vectors, epsilon])
    })
}

pub fn group_norm(norm: &GroupNorm, x: Tensor<4>, then_silu: bool) -> Tensor<4> {
    const PAIR: usize = size_of::<[f32; 2]>();
    let (shape @ [images, height, width, channels], &GroupNorm { groups, epsilon, .. }) = (x.dims(), norm);
    let (pixels, lanes, group) = (height * width, lanes(x.dtype(), channels), channels / groups);
    // A block reads 128 bytes of each of 32 pixels at once, and does so about eight times.
    let (vectors, bands) = (channels / lanes, pixels.div_ceil(32 * 8).min(1024));
    let grid = Grid::new([vectors.div_ceil(8), bands, images], [8, 32]);
    let operands = [Operand::of(x), Operand::of(norm.weight.clone()), Operand::of(norm.bias.clone())];
    let scratch = [bands, 1].map(|count| images * count * channels * PAIR);
    operation(operands, shape, scratch, move |queue, out, [x, weight, bias], [sums, affine]| {
        let launch = |name, grid, arguments: &[u64]| queue.launch((Source::Norms, name), channels, grid, arguments);
        let summing = Grid { shared_bytes: 8 * 32 * lanes * PAIR, ..grid };
        launch("group_sums", summing, arguments![sums, x, pixels, vectors, group])?;
        let each = Grid::new([groups, images, 1], [256, 1]);
        launch(
            "group_affine",
            each,
            arguments![affine, sums, x, weight, bias, pixels, vectors, group, bands, epsilon],
        )?;
        launch("group_apply", grid, arguments![out, x, affine, pixels, vectors, usize::from(then_silu)])
    })
}
