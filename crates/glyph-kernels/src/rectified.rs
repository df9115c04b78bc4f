//! The layers of a classifier such as InceptionV3, over `[images, height, width, channels]`. They have no gradients.

use crate::{
    Format, Isa, WeightRows,
    format::{DEPTH_MULTIPLE, encode_inputs},
    math::add_scaled,
    output::{Scatter, in_pieces},
    packed::Packed,
    product::{Finish, Rows, multiply},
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
    /// Packs weights `[outputs, inputs, rows, columns]`. `format` is `F32` or `Bf16`.
    pub fn new(isa: Isa, format: Format, [outputs, inputs]: [usize; 2], window: Window, weights: WeightRows) -> Self {
        let (taps, channels) = (window.size[0] * window.size[1], inputs.next_multiple_of(DEPTH_MULTIPLE));
        let packed = Packed::from_columns(isa, isa.arithmetic(format), outputs, taps * channels, &|output, column| {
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

    /// The image with its padding, in the format of the weights.
    fn encode(&self, image: &[f32], [height, width]: [usize; 2]) -> Vec<f32> {
        let ([above, left], format) = (self.window.padding, self.packed.format);
        let channels = self.inputs.next_multiple_of(DEPTH_MULTIPLE);
        let words = channels / format.per_word();
        let line = (width + 2 * left) * words;
        in_pieces((height + 2 * above) * line, line, |offset, encoded| {
            let Some(row) = (offset / line).checked_sub(above).filter(|&row| row < height) else { return };
            let (mut values, widened) = (&image[row * width * self.inputs..][..width * self.inputs], &mut Vec::new());
            if channels > self.inputs {
                widened.resize(width * channels, 0.0);
                let pixels = widened.chunks_exact_mut(channels).zip(values.chunks_exact(self.inputs));
                pixels.for_each(|(wide, pixel)| wide[..self.inputs].copy_from_slice(pixel));
                values = widened;
            }
            encode_inputs(
                self.isa,
                format,
                values,
                bytemuck::cast_slice_mut(&mut encoded[left * words..][..width * words]),
            );
        })
    }

    /// `max(convolution + bias, 0)` of one image.
    pub fn apply(&self, image: &[f32], sides: [usize; 2], bias: &[f32]) -> Vec<f32> {
        assert_eq!(image.len(), sides[0] * sides[1] * self.inputs);
        let (Window { size, stride, padding }, outputs) = (self.window, self.packed.columns);
        let is_ready =
            padding == [0, 0] && self.packed.format == Format::F32 && self.inputs.is_multiple_of(DEPTH_MULTIPLE);
        let encoded = (!is_ready).then(|| self.encode(image, sides));
        let words = bytemuck::cast_slice(encoded.as_deref().unwrap_or(image));
        let (pixel, line) = (self.packed.words / (size[0] * size[1]), sides[1] + 2 * padding[1]);
        let (runs, [rows, columns]) =
            (Vec::from_iter((0..size[0]).map(|row| row * line * pixel)), self.window.sides(sides));
        let block = (rows * columns).div_ceil((rows * columns).div_ceil(PIXEL_BLOCK)).next_multiple_of(ROWS);
        in_pieces(rows * columns * outputs, block * outputs, |offset, piece| {
            let pixels = offset / outputs..(offset + piece.len()) / outputs;
            let starts: Vec<_> = pixels.map(|at| (at / columns * line + at % columns) * stride * pixel).collect();
            let targets: Vec<_> = (0..piece.len()).step_by(outputs).collect();
            let rows = Rows { words, starts: &starts, runs: &runs, step: 1, quantisation: &[] };
            Scatter::onto(piece, |output| {
                let finish = Finish { bias: Some(bias), gated: false, output, width: outputs, targets: &targets };
                // SAFETY: the piece is this task's own, and each target is one of its rows.
                unsafe { multiply(self.isa, &rows, &self.packed, &finish) }
            });
            self.isa.vectorise(
                #[inline(always)]
                || piece.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value }),
            );
        })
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
