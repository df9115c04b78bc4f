//! 3×3 convolutions over `[images, height, width, channels]`, as products that read a patch of the image in place.

use rayon::prelude::*;

use crate::{
    Activation, ChannelAffine, Element, Format, Isa, WeightRows,
    element::widen_into,
    format::{DEPTH_MULTIPLE, encode_inputs},
    output::{Scatter, in_pieces},
    packed::Packed,
    product::{Finish, Rows, multiply, transposed_product},
};

/// One task computes a square of this many positions a side.
const PATCH: usize = 16;

/// How a convolution changes the size of its image. The padding is always one pixel of zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resample {
    /// Stride 1.
    Keep,
    /// Stride 2.
    Halve,
    /// Nearest-neighbour doubling first.
    Double,
}

impl Resample {
    /// The length of an output side.
    pub fn side(self, input: usize) -> usize {
        match self {
            Self::Keep => input,
            Self::Halve => input.div_ceil(2),
            Self::Double => input * 2,
        }
    }
}

/// The packed weights of a convolution.
#[derive(Debug)]
pub struct Convolution {
    isa: Isa,
    resample: Resample,
    inputs: usize,
    /// One 3×3 filter, or for `Double` four 2×2 ones: each of the four pixels that an input pixel turns into sees only
    /// 2×2 distinct inputs, so taps that fall on the same one are added beforehand. That saves 5/9 of the work.
    phases: Vec<Packed>,
}

impl Convolution {
    /// Packs weights `[outputs, inputs, 3, 3]`.
    pub fn new(
        isa: Isa,
        format: Format,
        [outputs, inputs]: [usize; 2],
        resample: Resample,
        weights: WeightRows,
    ) -> Self {
        let channels = inputs.next_multiple_of(DEPTH_MULTIPLE);
        let (phases, side) = if resample == Resample::Double { (4, 2) } else { (1, 3) };
        let pack = |phase: usize| {
            let merged = |tap: usize, parity: usize| if side == 3 { tap } else { (tap + 1 - parity) / 2 };
            Packed::from_columns(isa, format, outputs, side * side * channels, &|output, column| {
                let mut filter = vec![0.0; inputs * 9];
                weights(output, &mut filter);
                column.fill(0.0);
                for tap in 0..9 {
                    let start = (merged(tap / 3, phase / 2) * side + merged(tap % 3, phase % 2)) * channels;
                    column[start..].iter_mut().zip(filter.as_chunks::<9>().0).for_each(|(sum, taps)| *sum += taps[tap]);
                }
            })
        };
        Self { isa, resample, inputs, phases: (0..phases).map(pack).collect() }
    }

    /// The convolution that carries a gradient back through one of stride 1 with weights `[outputs, inputs, 3, 3]`.
    pub fn transposed(isa: Isa, format: Format, [outputs, inputs]: [usize; 2], weights: &[f32]) -> Self {
        Self::new(isa, format, [inputs, outputs], Resample::Keep, &|input, filter| {
            for (output, taps) in filter.as_chunks_mut::<9>().0.iter_mut().enumerate() {
                taps.copy_from_slice(&weights[(output * inputs + input) * 9..][..9]);
                taps.reverse();
            }
        })
    }

    /// The shape of the result for an input of `[images, height, width]`.
    pub fn output_shape(&self, [images, height, width]: [usize; 3]) -> [usize; 4] {
        [images, self.resample.side(height), self.resample.side(width), self.phases[0].columns]
    }

    /// Convolves `input`, or `silu(norm(input))` if there is a `norm`, and adds `residual`, shaped like the result.
    pub fn apply<E: Element>(
        &self,
        input: &[E],
        shape: [usize; 3],
        norm: Option<&ChannelAffine>,
        bias: &[f32],
        residual: Option<&[E]>,
    ) -> Vec<E> {
        assert_eq!(input.len(), shape.iter().product::<usize>() * self.inputs);
        let [images, out_height, out_width, outputs] = self.output_shape(shape);
        let stride = if self.resample == Resample::Halve { 2 } else { 1 };
        let (spread, side) = if self.resample == Resample::Double { (2, 2) } else { (1, 3) };
        let (grid_height, grid_width) = (out_height / spread, out_width / spread);
        let (down, across) = (grid_height.div_ceil(PATCH), grid_width.div_ceil(PATCH));
        let format = self.isa.arithmetic(self.phases[0].format);
        let pixel_words = self.inputs.next_multiple_of(DEPTH_MULTIPLE) / format.per_word();

        let convolve_patch = |output: &Scatter<E>, index: usize| {
            let (image, top, left) = (index / (down * across), index / across % down * PATCH, index % across * PATCH);
            let (height, width) = (PATCH.min(grid_height - top), PATCH.min(grid_width - left));
            let size = [(height - 1) * stride + 3, (width - 1) * stride + 3];
            let patch = self.padded_patch(input, shape, [image, top * stride, left * stride], size, norm);
            let mut words = vec![0; patch.len() / format.per_word()];
            let quantisation = vec![encode_inputs(self.isa, format, &patch, &mut words); height * width];
            drop(patch);

            let runs: Vec<_> = (0..side).map(|row| row * size[1] * pixel_words).collect();
            for (phase, packed) in self.phases.iter().enumerate() {
                let (dy, dx) = (phase / 2, phase % 2);
                let place = |(y, x): (usize, usize)| {
                    let target_row = image * out_height + (top + y) * spread + dy;
                    let target = (target_row * out_width + (left + x) * spread + dx) * outputs;
                    (((y * stride + dy) * size[1] + x * stride + dx) * pixel_words, target)
                };
                let (starts, targets): (Vec<_>, Vec<_>) =
                    (0..height * width).map(|i| place((i / width, i % width))).unzip();
                let rows = Rows { words: &words, starts: &starts, runs: &runs, step: 1, quantisation: &quantisation };
                let finish =
                    Finish { bias: Some(bias), gated: false, residual, output, width: outputs, targets: &targets };
                // SAFETY: each output pixel belongs to one phase of one patch.
                unsafe { multiply(self.isa, &rows, packed, &finish) };
            }
        };
        let patches = (0..images * down * across).into_par_iter();
        // SAFETY: the patches and phases cover every pixel.
        unsafe {
            Scatter::build(images * out_height * out_width * outputs, |output| {
                patches.for_each(|index| convolve_patch(output, index));
            })
        }
    }

    /// A window of the zero-padded image, with the norm and SiLU applied and the channels padded too.
    fn padded_patch(
        &self,
        input: &[impl Element],
        [_, height, width]: [usize; 3],
        [image, top, left]: [usize; 3],
        [rows, columns]: [usize; 2],
        norm: Option<&ChannelAffine>,
    ) -> Vec<f32> {
        let channels = self.inputs.next_multiple_of(DEPTH_MULTIPLE);
        let mut patch = vec![0.0; rows * columns * channels];
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (index, target) in patch.chunks_exact_mut(channels).enumerate() {
                    let (y, x) = ((top + index / columns).wrapping_sub(1), (left + index % columns).wrapping_sub(1));
                    if y >= height || x >= width {
                        continue;
                    }
                    let pixel = &input[((image * height + y) * width + x) * self.inputs..][..self.inputs];
                    match norm {
                        Some(norm) => norm.map(image, pixel, target, |value| Activation::Silu.value(value)),
                        None => widen_into(pixel, target),
                    }
                }
            },
        );
        patch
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
