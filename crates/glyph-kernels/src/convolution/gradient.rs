//! The gradients of a convolution.

use super::{Convolution, Resample};
use crate::{Format, Isa, math::add_scaled, output::in_pieces, packed::Packed, product::transposed_product};

impl Convolution {
    /// The convolution that carries a gradient back through one of stride 1 with weights `[outputs, inputs, 3, 3]`.
    pub fn transposed(isa: Isa, format: Format, [outputs, inputs]: [usize; 2], weights: &[f32]) -> Self {
        Self::new(isa, format, [inputs, outputs], Resample::Keep, &|input, filter| {
            for (output, taps) in filter.as_chunks_mut::<9>().0.iter_mut().enumerate() {
                taps.copy_from_slice(&weights[(output * inputs + input) * 9..][..9]);
                taps.reverse();
            }
        })
    }

    /// For a [`transposed`](Self::transposed) convolution: the gradient of an input of `[images, height, width]`, given
    /// that of the result of the original, which resampled so.
    pub fn go_back(&self, resample: Resample, shape @ [images, height, width]: [usize; 3], slope: &[f32]) -> Vec<f32> {
        let (bias, rows) = (vec![0.0; self.outputs], images * height);
        match resample {
            Resample::Keep => self.apply(slope, shape, None, &bias),
            // Stride 2 keeps every other pixel of stride 1.
            Resample::Halve => {
                let (length, kept) = (width * self.inputs, resample.side(width) * self.inputs);
                let spread = in_pieces(rows * length, length, |offset, row| {
                    let (image, y) = (offset / length / height, offset / length % height);
                    let pixels = slope[(image * resample.side(height) + y / 2) * kept..][..kept].chunks(self.inputs);
                    for (pair, pixel) in row.chunks_mut(2 * self.inputs).zip(pixels).filter(|_| y % 2 == 0) {
                        pair[..self.inputs].copy_from_slice(pixel);
                    }
                });
                self.apply(&spread, shape, None, &bias)
            }
            // Each pixel was copied to four.
            Resample::Double => {
                let (large, length) =
                    (self.apply(slope, [images, 2 * height, 2 * width], None, &bias), width * self.outputs);
                in_pieces(rows * length, length, |offset, row| {
                    let copies = large[4 * offset..][..4 * length].chunks(self.outputs).enumerate();
                    self.isa.vectorise(
                        #[inline(always)]
                        || {
                            copies.for_each(|(index, copy)| {
                                add_scaled(&mut row[index / 2 % width * self.outputs..], 1.0, copy)
                            })
                        },
                    );
                })
            }
        }
    }

    /// The gradient of weights `[outputs, inputs, 3, 3]` at stride 1. `format` is `F32` or `Bf16`.
    pub fn weight_gradient(
        isa: Isa,
        format: Format,
        [outputs, inputs]: [usize; 2],
        input: &[f32],
        [images, height, width]: [usize; 3],
        gradient: &[f32],
    ) -> Vec<f32> {
        let (format, pixels, padded_row) = (isa.arithmetic(format), images * height * width, (width + 2) * inputs);
        let padded = in_pieces(images * (height + 2) * padded_row, (height + 2) * padded_row, |offset, image| {
            let first_row = offset / image.len() * height;
            for (y, row) in image.chunks_exact_mut(padded_row).skip(1).take(height).enumerate() {
                row[inputs..][..width * inputs]
                    .copy_from_slice(&input[(first_row + y) * width * inputs..][..width * inputs]);
            }
        });
        let corners: Vec<_> = (0..pixels)
            .map(|pixel| (pixel / width + 2 * (pixel / (height * width))) * padded_row + pixel % width * inputs)
            .collect();
        let gradient = Packed::from_rows(isa, format, outputs, pixels, |pixel| &gradient[pixel * outputs..][..outputs]);
        // One product for each row of taps, whose three pixels lie side by side: [outputs, 3, inputs].
        let by_row = [0, 1, 2].map(|dy| {
            let window = |pixel: usize| &padded[corners[pixel] + dy * padded_row..][..3 * inputs];
            transposed_product(isa, &gradient, &Packed::from_rows(isa, format, 3 * inputs, pixels, window))
        });
        let filters = (0..outputs).flat_map(|output| (0..inputs).map(move |input| (output, input)));
        filters
            .flat_map(|(output, input)| -> [f32; 9] {
                std::array::from_fn(|tap| by_row[tap / 3][(output * 3 + tap % 3) * inputs + input])
            })
            .collect()
    }
}
