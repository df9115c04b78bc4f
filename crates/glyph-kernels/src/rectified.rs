//! The layers of a classifier such as InceptionV3, over `[images, height, width, channels]`. They have no gradients.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::{
    Format, Isa, WeightRows,
    format::{DEPTH_MULTIPLE, Quantisation, encode_pixels},
    math::add_scaled,
    output::{Scatter, in_pieces},
    packed::Packed,
    product::{Ending, Finish, Rows, multiply},
    tile::ROWS,
};

/// The most pixels in one task.
const PIXEL_BLOCK: usize = 30 * ROWS;

/// What one pixel of a result sees. Pairs are rows and then columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Its own.
    pub size: [usize; 2],
    /// From one window to the next.
    pub stride: usize,
    /// On each side of the image.
    pub padding: [usize; 2],
}

impl Window {
    /// Those of the result, for an image of these sides.
    pub fn sides(&self, input: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| (input[axis] + 2 * self.padding[axis] - self.size[axis]) / self.stride + 1)
    }
}

/// The packed weights of a convolution of any shape that is followed by a ReLU.
#[derive(Debug)]
pub struct Rectified {
    isa: Isa,
    window: Window,
    inputs: usize,
    packed: Packed,
}

impl Rectified {
    /// Packs weights `[outputs, inputs, rows, columns]`.
    pub fn new(isa: Isa, format: Format, [outputs, inputs]: [usize; 2], window: Window, weights: WeightRows) -> Self {
        let (taps, channels) = (window.size[0] * window.size[1], inputs.next_multiple_of(DEPTH_MULTIPLE));
        let packed = Packed::from_columns(isa, format, outputs, taps * channels, &|output, column| {
            let mut filter = vec![0.0; inputs * taps];
            weights(output, &mut filter);
            column.fill(0.0);
            filter
                .iter()
                .enumerate()
                .for_each(|(index, &value)| column[index % taps * channels + index / taps] = value);
        });
        Self { isa, window, inputs, packed }
    }

    /// With zeros around it, and after each pixel's channels up to so many.
    fn padded<'a>(&self, image: &'a [f32], [height, width]: [usize; 2], channels: usize) -> Cow<'a, [f32]> {
        let ([above, left], inputs) = (self.window.padding, self.inputs);
        if above + left == 0 && channels == inputs {
            return image.into();
        }
        let line = (width + 2 * left) * channels;
        let fill = |offset: usize, padded: &mut [f32]| {
            let Some(row) = (offset / line).checked_sub(above).filter(|&row| row < height) else { return };
            let pixels = padded[left * channels..]
                .chunks_exact_mut(channels)
                .zip(image[row * width * inputs..][..width * inputs].chunks_exact(inputs));
            pixels.for_each(|(wide, pixel)| wide[..inputs].copy_from_slice(pixel));
        };
        in_pieces((height + 2 * above) * line, line, fill).into()
    }

    /// `max(convolution + bias, 0)` of one image.
    pub fn apply(&self, image: &[f32], sides: [usize; 2], bias: &[f32]) -> Vec<f32> {
        assert_eq!(image.len(), sides[0] * sides[1] * self.inputs);
        let (Window { size, stride, padding }, width) = (self.window, self.packed.columns);
        let (format, channels) =
            (self.isa.arithmetic(self.packed.format), self.inputs.next_multiple_of(DEPTH_MULTIPLE));
        let (padded, mut encoded) = (self.padded(image, sides, channels), Vec::new());
        let (quantisation, words) = if format == Format::F32 {
            (Quantisation::NONE, bytemuck::cast_slice(&padded))
        } else {
            encoded.resize(padded.len() / format.per_word(), 0);
            (encode_pixels(self.isa, format, &padded, [size[0] * size[1], channels], &mut encoded), &encoded[..])
        };
        let (pixel, line, [rows, columns]) =
            (channels / format.per_word(), sides[1] + 2 * padding[1], self.window.sides(sides));
        let runs: Vec<_> = (0..size[0]).map(|row| row * line * pixel).collect();
        let block = (rows * columns).div_ceil((rows * columns).div_ceil(PIXEL_BLOCK)).next_multiple_of(ROWS);
        let fill = |output: &Scatter| {
            (0..rows * columns).into_par_iter().step_by(block).for_each(|first| {
                let place = |at: usize| ((at / columns * line + at % columns) * stride * pixel, at * width);
                let (starts, targets): (Vec<_>, Vec<_>) =
                    (first..(first + block).min(rows * columns)).map(place).unzip();
                let rows =
                    Rows { words, starts: &starts, runs: &runs, step: 1, quantisation: &[quantisation; PIXEL_BLOCK] };
                let finish = Finish { bias: Some(bias), ending: Ending::Rectified, output, width, targets: &targets };
                // SAFETY: blocks have separate pixels.
                unsafe { multiply(self.isa, &rows, &self.packed, &finish) }
            });
        };
        // SAFETY: the blocks cover every pixel.
        unsafe { Scatter::build(rows * columns * width, fill) }
    }
}

/// How the pixels in a window become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Padding does not count.
    Largest,
    /// Padding counts as zeros.
    Mean,
    /// Padding does not count.
    MeanOfImage,
}

impl Pooling {
    /// Pools one image.
    pub fn apply(self, isa: Isa, window: Window, image: &[f32], sides: [usize; 2]) -> Vec<f32> {
        let (channels, [rows, columns]) = (image.len() / (sides[0] * sides[1]), window.sides(sides));
        let span = |axis: usize, at: usize| {
            let (start, padding) = (at * window.stride, window.padding[axis]);
            start.saturating_sub(padding)..sides[axis].min(start + window.size[axis] - padding)
        };
        in_pieces(rows * columns * channels, columns * channels, |offset, line| {
            let down = span(0, offset / (columns * channels));
            isa.vectorise(
                #[inline(always)]
                || {
                    for (column, pooled) in line.chunks_exact_mut(channels).enumerate() {
                        let across = span(1, column);
                        let count = if self == Self::Mean {
                            window.size[0] * window.size[1]
                        } else {
                            down.len() * across.len()
                        };
                        if self == Self::Largest {
                            pooled.fill(f32::NEG_INFINITY);
                        }
                        for (y, x) in down.clone().flat_map(|y| across.clone().map(move |x| (y, x))) {
                            let pixel = &image[(y * sides[1] + x) * channels..][..channels];
                            match self {
                                Self::Largest => {
                                    pooled.iter_mut().zip(pixel).for_each(|(a, &b)| *a = if b > *a { b } else { *a })
                                }
                                _ => add_scaled(pooled, (count as f32).recip(), pixel),
                            }
                        }
                    }
                },
            );
        })
    }
}
