//! A classifier's layers, one image at a time. They have no backward pass.

use burn::Tensor;
use glyph_kernels::{Isa, Pooling, Rectified, Window};

use super::tape::{Operand, result};
use crate::Compute;
use crate::weights::Unread;

pub fn pack_rectified(compute: &Compute, read: &Unread, shape: [usize; 2], window: Window) -> Rectified {
    let stored = read();
    Rectified::new(Isa::best(), super::weight_format(Isa::best(), compute.precision()), shape, window, &|index, row| {
        stored.row(index, row)
    })
}

fn by_image(x: Tensor<4>, window: Window, apply: impl Fn(&[f32], [usize; 2]) -> Vec<f32>) -> Tensor<4> {
    let ([images, height, width, channels], x) = (x.dims(), Operand::constant(x));
    let each = x.values().chunks_exact(height * width * channels).map(|image| apply(image, [height, width]));
    let (values, [rows, columns]) =
        (each.reduce(|all, next| [all, next].concat()).unwrap_or_default(), window.sides([height, width]));
    let shape = [images, rows, columns, values.len() / (images * rows * columns)];
    result(values, shape)
}

pub fn rectified(filters: &Rectified, window: Window, x: Tensor<4>, bias: Tensor<1>) -> Tensor<4> {
    let bias = Operand::constant(bias);
    by_image(x, window, |image, sides| filters.apply(image, sides, bias.values()))
}

pub fn pool(x: Tensor<4>, pooling: Pooling, window: Window) -> Tensor<4> {
    by_image(x, window, |image, sides| pooling.apply(Isa::best(), window, image, sides))
}
