//! A 3×3 convolution as the product of its patches and its filters. cuDNN is not part of the toolkit.

use burn::Tensor;
use glyph_kernels::Resample;

use super::kernels::{Grid, Source, arguments, lanes};
use super::operation::{Operand, operation};
use super::product::{Product, WORKSPACE};

/// Patches are nine times the size of their image, so they are made so many bytes at a time.
const BAND_BYTES: usize = 256 << 20;

/// `filters` is `[outputs, 3·3·inputs]`.
pub fn convolve(
    x: Tensor<4>,
    filters: Tensor<2>,
    bias: Tensor<1>,
    resample: Resample,
    residual: Option<Tensor<4>>,
) -> Tensor<4> {
    let ([images, height, width, inputs], sizes @ [outputs, patch], dtype) = (x.dims(), filters.dims(), x.dtype());
    let ([rows, columns], vectors) = ([height, width].map(|side| resample.side(side)), inputs / lanes(dtype, inputs));
    let [stride, doubling] = [1 + usize::from(resample == Resample::Halve), usize::from(resample == Resample::Double)];
    let pixels = images * rows * columns;
    let bands = (pixels * patch * dtype.size()).div_ceil(BAND_BYTES);
    let band = pixels.div_ceil(bands).next_multiple_of(256).min(pixels);
    let operands = [Operand::of(x), Operand::of(filters), Operand::of(bias), residual.and_then(Operand::of)];
    let (shape, scratch) = ([images, rows, columns, outputs], [band * patch * dtype.size(), WORKSPACE]);
    operation(operands, shape, scratch, move |queue, out, [x, filters, bias, residual], [patches, workspace]| {
        (0..pixels).step_by(band).try_for_each(|first| {
            let count = band.min(pixels - first);
            let cut = arguments![patches, x, first, count, height, width, vectors, rows, columns, stride, doubling];
            queue.launch((Source::Pointwise, "patches"), inputs, Grid::covering(count * vectors), cut)?;
            let [out, residual] = [out, residual].map(|image| queue.past(image, first * outputs));
            queue.multiply(Product::linear(count, sizes), out, [patches, filters, bias, residual], workspace)
        })
    })
}
