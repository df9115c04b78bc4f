//! Winograd's F(4×4, 3×3) (Lavin and Gray, arXiv:1509.09308): a block of 4×4 pixels takes 36 products, and not 144.
//!
//! The filter and a 6×6 block of the input are evaluated, as polynomials, at 0, ±A, ±B and ∞ along each axis; the values
//! are multiplied, and the result is interpolated. That magnifies rounding errors too much for bf16, but not for `Int16`.
#![allow(clippy::redundant_closure, reason = "only a closure can be marked to be inlined at its call")]

use rayon::prelude::*;

use super::{
    Patch, Resample,
    window::{Source, Window},
};
use crate::{
    Element, Format, Isa, WeightRows,
    format::{encode_shorts, input_scale},
    lanes::{LANES, Lanes},
    packed::Packed,
    product::{Finish, Rows, sum_panel},
    tile::{Line, PANEL, ROWS},
};

/// Points on either side of 1 keep the transforms better conditioned than the usual 1 and 2. Their product must be 1.
const A: f32 = 2.0 / 3.0;
const B: f32 = 1.5;
const POINTS: usize = 36;
const BLOCK: usize = 4;

/// 48 blocks, whose sums for one panel stay in the second-level cache.
pub(super) const PATCH_SIZE: [usize; 2] = [ROWS * BLOCK, 8 * BLOCK];

/// Narrow layers spend their time on the transforms. Wide ones hold most of the UNet's weights, which would grow fourfold.
pub(super) fn pays([outputs, inputs]: [usize; 2], resample: Resample) -> bool {
    resample != Resample::Halve && inputs >= 64 && outputs * inputs <= 960 * 320
}

#[inline(always)]
fn evaluate_filter([g0, g1, g2]: [Lanes; 3]) -> [Lanes; 6] {
    let [norm_a, norm_b] = [0.5 / (A * A * (A * A - B * B)), 0.5 / (B * B * (B * B - A * A))];
    let (even_a, odd_a) = (g0.plus(A * A, g2) * norm_a, g1 * (A * norm_a));
    let (even_b, odd_b) = (g0.plus(B * B, g2) * norm_b, g1 * (B * norm_b));
    [g0, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, g2]
}

#[inline(always)]
fn evaluate_input([d0, d1, d2, d3, d4, d5]: [Lanes; 6]) -> [Lanes; 6] {
    let (even_a, odd_a) = (d4.plus(-B * B, d2), d3.plus(-B * B, d1));
    let (even_b, odd_b) = (d4.plus(-A * A, d2), d3.plus(-A * A, d1));
    [
        (d0 + d4).plus(-A * A - B * B, d2),
        even_a.plus(A, odd_a),
        even_a.plus(-A, odd_a),
        even_b.plus(B, odd_b),
        even_b.plus(-B, odd_b),
        (d1 + d5).plus(-A * A - B * B, d3),
    ]
}

#[inline(always)]
fn interpolate([zero, a, minus_a, b, minus_b, infinity]: [Lanes; 6]) -> [Lanes; BLOCK] {
    let (even_a, odd_a, even_b, odd_b) = (a + minus_a, a - minus_a, b + minus_b, b - minus_b);
    [
        zero + even_a + even_b,
        (odd_a * A).plus(B, odd_b),
        (even_a * (A * A)).plus(B * B, even_b),
        infinity.plus(A * A * A, odd_a).plus(B * B * B, odd_b),
    ]
}

/// Transforms a square along both axes. `read` and `write` take a row and a column.
#[inline(always)]
fn along_both_axes<const FROM: usize, const TO: usize>(
    transform: impl Fn([Lanes; FROM]) -> [Lanes; TO],
    read: impl Fn(usize, usize) -> Lanes,
    mut write: impl FnMut(usize, usize, Lanes),
) {
    let mut halfway = [[Lanes::ZERO; FROM]; TO];
    for row in 0..FROM {
        let mut line = [Lanes::ZERO; FROM];
        for column in 0..FROM {
            line[column] = read(row, column);
        }
        let line = transform(line);
        for column in 0..TO {
            halfway[column][row] = line[column];
        }
    }
    for column in 0..TO {
        let line = transform(halfway[column]);
        for row in 0..TO {
            write(row, column, line[row]);
        }
    }
}

/// A stack of one matrix for each point.
pub(super) fn pack(isa: Isa, [outputs, inputs]: [usize; 2], weights: WeightRows) -> Packed {
    let groups = inputs.div_ceil(LANES);
    Packed::stacked(isa, Format::Int16, outputs, [POINTS, groups * LANES], &|output, column| {
        let mut filter = vec![0.0; groups * LANES * 9];
        weights(output, &mut filter[..inputs * 9]);
        let column: &mut [Lanes] = bytemuck::cast_slice_mut(column);
        isa.vectorise(
            #[inline(always)]
            || {
                for (group, taps) in filter.as_chunks::<{ LANES * 9 }>().0.iter().enumerate() {
                    along_both_axes(
                        #[inline(always)]
                        |line| evaluate_filter(line),
                        #[inline(always)]
                        |y, x| Lanes(std::array::from_fn(|lane| taps[lane * 9 + y * 3 + x])),
                        #[inline(always)]
                        |y, x, value| column[(y * 6 + x) * groups + group] = value,
                    );
                }
            },
        );
    })
}

/// The left operands of all the products: `[POINTS, blocks, row_words]`, and a scale for each row.
struct Evaluated {
    words: Vec<u32>,
    scales: Vec<[f32; POINTS]>,
    row_words: usize,
}

fn evaluate_patch(source: &Source<impl Element>, resample: Resample, patch: Patch) -> Evaluated {
    let (format, groups) = (source.isa.arithmetic(Format::Int16), source.channels.div_ceil(LANES));
    let [down, across] = patch.size.map(|side| side.div_ceil(BLOCK));
    let (size, channels) = ([down, across].map(|blocks| blocks * BLOCK + 2), groups * LANES);
    let window =
        source.read(Window { image: patch.image, zoom: resample.side(1), corner: patch.corner, size, channels });
    let window: &[Lanes] = bytemuck::cast_slice(&window);
    let (blocks, row_words) = (down * across, channels / format.per_word());
    // One more cache line keeps the points of a block out of each other's cache sets.
    let point_words = blocks * row_words + LANES;
    let (mut words, mut scales) = (vec![0; POINTS * point_words], vec![[1.0; POINTS]; blocks]);
    let mut values = vec![Lanes::ZERO; POINTS * groups];
    source.isa.vectorise(
        #[inline(always)]
        || {
            for (block, scales) in scales.iter_mut().enumerate() {
                let corner = (block / across * size[1] + block % across) * BLOCK;
                let mut squares = [Lanes::ZERO; POINTS];
                for group in 0..groups {
                    along_both_axes(
                        #[inline(always)]
                        |line| evaluate_input(line),
                        #[inline(always)]
                        |y, x| window[(corner + y * size[1] + x) * groups + group],
                        #[inline(always)]
                        |y, x, value| {
                            values[(y * 6 + x) * groups + group] = value;
                            squares[y * 6 + x] = squares[y * 6 + x] + value * value;
                        },
                    );
                }
                if format.is_integer() {
                    scales.iter_mut().zip(&squares).for_each(|(scale, squares)| *scale = squares.sum());
                    scales.iter_mut().for_each(|scale| *scale = input_scale(*scale, channels));
                }
                for (point, values) in values.chunks_exact(groups).enumerate() {
                    let row = &mut words[point * point_words + block * row_words..][..row_words];
                    if format.is_integer() {
                        encode_shorts(bytemuck::cast_slice(values), row, scales[point]);
                    } else {
                        row.copy_from_slice(bytemuck::cast_slice(values));
                    }
                }
            }
        },
    );
    Evaluated { words, scales, row_words }
}

/// # Safety
/// No other thread may write the patch.
pub(super) unsafe fn convolve<E: Element>(
    source: &Source<E>,
    filters: &Packed,
    resample: Resample,
    patch: Patch,
    finish: Finish<E>,
) {
    let (isa, Evaluated { words, scales, row_words }) = (source.isa, evaluate_patch(source, resample, patch));
    let (blocks, across, depth) = (scales.len(), patch.size[1].div_ceil(BLOCK), filters.words / POINTS);
    let starts: Vec<_> = (0..blocks).map(|block| block * row_words).collect();
    let (padded, integers) = (blocks.next_multiple_of(ROWS), isa.arithmetic(Format::Int16).is_integer());
    let room = || (vec![Line::ZERO; POINTS * (padded + 1)], Vec::new());
    (0..filters.panels()).into_par_iter().with_min_len(2).for_each_init(room, |(sums, widened), panel| {
        let count = finish.columns_of(panel).len();
        let place = |y: usize, x: usize| patch.pixel(y, x) * finish.width + panel * PANEL;
        for (point, (words, sums)) in words.chunks(words.len() / POINTS).zip(sums.chunks_mut(padded + 1)).enumerate() {
            let rows = Rows { words, starts: &starts, runs: &[0], step: 1, quantisation: &[] };
            let first = (panel * POINTS + point) * depth;
            // Each tile announces a few pixels of the result, so that all are in cache by the last point.
            let prefetch_output = |first_block: usize, _: &[Line]| {
                let (y, x) = (point % PATCH_SIZE[0], first_block / ROWS * BLOCK);
                if point >= POINTS - PATCH_SIZE[0] && y < patch.size[0] {
                    (x..patch.size[1].min(x + BLOCK)).for_each(|x| finish.output.prefetch(place(y, x), count));
                }
            };
            sum_panel(isa, &rows, filters, first..first + depth, &mut sums[..padded], widened, prefetch_output);
        }
        let (columns, bias) = (&filters.scales[panel * POINTS..][..POINTS], finish.bias_of(panel));
        isa.vectorise(
            #[inline(always)]
            || {
                let mut pixels = [[Lanes::ZERO; PANEL / LANES]; BLOCK * BLOCK];
                for (block, scales) in scales.iter().enumerate() {
                    for group in 0..count.div_ceil(LANES) {
                        let lanes = |values: &[f32; PANEL]| Lanes(values.as_chunks().0[group]);
                        along_both_axes(
                            #[inline(always)]
                            |line| interpolate(line),
                            #[inline(always)]
                            |y, x| {
                                let point = y * 6 + x;
                                let words = sums[point * (padded + 1) + block].0.as_chunks().0[group];
                                Lanes::from_words(words, integers) * lanes(&columns[point].scale) * scales[point]
                            },
                            #[inline(always)]
                            |y, x, value| pixels[y * BLOCK + x][group] = value + lanes(&bias),
                        );
                    }
                    for (index, values) in pixels.iter().enumerate() {
                        let (y, x) = (block / across * BLOCK + index / BLOCK, block % across * BLOCK + index % BLOCK);
                        if y < patch.size[0] && x < patch.size[1] {
                            // SAFETY: the pixel is in the patch, and this task alone has the panel.
                            unsafe { finish.output.write(place(y, x), &bytemuck::cast_slice(values)[..count]) };
                        }
                    }
                }
            },
        );
    });
}
