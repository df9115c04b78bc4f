//! A block of rows times a packed matrix, with bias and gate applied while the sums are still in cache.

use std::ops::Range;

use rayon::prelude::*;

use crate::{
    Activation, Element, Format, Isa,
    format::{Quantisation, decode},
    output::Scatter,
    packed::{Packed, PanelScales},
    tile::{Line, PANEL, ROWS, Tile},
};

/// Lines of a panel that are multiplied by all rows before moving on: 160 KB, which stays in the second-level cache.
const DEPTH_BLOCK: usize = 640;

/// The values that a panel yields when half of its columns are gates.
pub(crate) const GATED: usize = PANEL / 2;

/// The left operand. A row is one or more runs of words, which lets a convolution read its image in place.
pub(crate) struct Rows<'a> {
    pub words: &'a [u32],
    /// Where each row starts.
    pub starts: &'a [usize],
    /// Where each run starts within a row. The runs are equally long and together as deep as the right operand.
    pub runs: &'a [usize],
    /// The distance between a run's words.
    pub step: usize,
    /// One for each row; read only in integer arithmetic.
    pub quantisation: &'a [Quantisation],
}

/// What follows the bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Plain,
    /// Each panel holds 32 values and then their 32 gates, to be multiplied through GELU.
    Gated,
    /// A ReLU.
    Rectified,
}

/// What happens to the sums.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a, E> {
    /// One for each column of the packed matrix.
    pub bias: Option<&'a [f32]>,
    pub ending: Ending,
    pub output: &'a Scatter<E>,
    /// Values in an output row.
    pub width: usize,
    /// Where each row goes in the output.
    pub targets: &'a [usize],
}

impl<E: Element> Finish<'_, E> {
    #[inline(always)]
    pub fn bias_of(&self, panel: usize) -> [f32; PANEL] {
        let (mut padded, bias) = ([0.0; PANEL], self.bias.map_or(&[][..], |bias| &bias[panel * PANEL..]));
        padded.iter_mut().zip(bias).for_each(|(padded, bias)| *padded = *bias);
        padded
    }

    /// The columns of the output that a panel yields.
    #[inline(always)]
    pub fn columns_of(&self, panel: usize) -> Range<usize> {
        let produced = if self.ending == Ending::Gated { GATED } else { PANEL };
        panel * produced..self.width.min((panel + 1) * produced)
    }
}

/// # Safety
/// No other thread may write the rows at `finish.targets`, and these must not overlap.
pub(crate) unsafe fn multiply(isa: Isa, rows: &Rows, right: &Packed, finish: &Finish<impl Element>) {
    let tiles = rows.starts.len().div_ceil(ROWS);
    let integers = isa.arithmetic(right.format).is_integer();
    let panels_a_task = 2048usize.div_ceil(tiles * right.words);
    (0..right.panels()).into_par_iter().with_min_len(panels_a_task).for_each_init(
        || (vec![Line::ZERO; tiles * ROWS], Vec::new()),
        |(sums, widened), panel| {
            let (columns, bias) = (finish.columns_of(panel), finish.bias_of(panel));
            let span = panel * right.words..(panel + 1) * right.words;
            sum_panel(isa, rows, right, span, sums, widened, |first_row, sums| {
                for target in finish.targets.iter().skip(first_row + 2 * ROWS).take(ROWS) {
                    finish.output.prefetch(target + columns.start, columns.len());
                }
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for (row, (sums, target)) in (first_row..).zip(sums.iter().zip(&finish.targets[first_row..])) {
                            let quantisation = integers.then(|| rows.quantisation[row]);
                            let values = finish_row(sums, quantisation, &right.scales[panel], &bias, finish.ending);
                            // SAFETY: the caller owns the row, and this task alone has the panel.
                            unsafe { finish.output.write(target + columns.start, &values[..columns.len()]) };
                        }
                    },
                );
            });
        },
    );
}

/// Multiplies by the lines at `span`, a panel or one matrix's part of it. `widened` is room to work in. `done` gets each
/// tile's first row and its sums as soon as they are complete, so that its waits for memory overlap the next product.
pub(crate) fn sum_panel(
    isa: Isa,
    rows: &Rows,
    right: &Packed,
    span: Range<usize>,
    sums: &mut [Line],
    widened: &mut Vec<Line>,
    done: impl Fn(usize, &[Line]),
) {
    let arithmetic = isa.arithmetic(right.format);
    let widening = right.format.per_word() / arithmetic.per_word();
    let run_words = span.len() / rows.runs.len();
    let block_words = run_words.div_ceil(run_words.div_ceil(DEPTH_BLOCK / widening));
    let tiles = sums.len() / ROWS;
    for (run, run_start) in rows.runs.iter().enumerate() {
        for first in (0..run_words).step_by(block_words) {
            let from_here = &right.lines[span.start + run * run_words + first..];
            let (mut block, later) = from_here.split_at(block_words.min(run_words - first));
            if widening > 1 {
                widen(isa, right.format, block, widened);
                block = widened;
            }
            let mut upcoming = later[..block_words.min(later.len())].chunks(block_words.div_ceil(tiles));
            let offset = run_start + first * widening * rows.step;
            for (tile, (starts, sums)) in rows.starts.chunks(ROWS).zip(sums.chunks_mut(ROWS)).enumerate() {
                Tile {
                    left: rows.words,
                    // A short last tile repeats its last row.
                    starts: std::array::from_fn(|row| starts[row.min(starts.len() - 1)] + offset),
                    step: rows.step,
                    right: block,
                    columns: right.columns - span.start / right.words * PANEL,
                    sums,
                    stride: 1,
                    accumulate: run > 0 || first > 0,
                    upcoming: upcoming.next().unwrap_or(&block[..0]),
                }
                .run(isa, arithmetic);
                if run + 1 == rows.runs.len() && first + block_words >= run_words {
                    done(tile * ROWS, sums);
                }
            }
        }
    }
}

/// Widens stored weights for a processor that cannot multiply them as they are.
fn widen(isa: Isa, format: Format, block: &[Line], widened: &mut Vec<Line>) {
    #[inline(always)]
    fn widen_as(format: Format, block: &[Line], widened: &mut [Line]) {
        for (line, wide) in block.iter().zip(widened.chunks_exact_mut(format.per_word())) {
            for (index, wide) in wide.iter_mut().enumerate() {
                wide.floats().iter_mut().zip(&line.0).for_each(|(value, &word)| *value = decode(format, word, index));
            }
        }
    }
    let arithmetic = isa.arithmetic(format);
    widened.resize(block.len() * format.per_word() / arithmetic.per_word(), Line::ZERO);
    isa.vectorise(
        #[inline(always)]
        || match format {
            // Spelled out so that each loop is compiled for a constant format.
            Format::F32 => widen_as(Format::F32, block, widened),
            Format::Bf16 => widen_as(Format::Bf16, block, widened),
            Format::F16 => widen_as(Format::F16, block, widened),
            Format::Int16 => widen_as(Format::Int16, block, widened),
            Format::Int8 if arithmetic == Format::Int16 => {
                for (line, wide) in block.iter().zip(widened.as_chunks_mut::<2>().0) {
                    for (half, wide) in wide.iter_mut().enumerate() {
                        let short = |word: u32, byte: usize| u32::from((word >> (16 * half + 8 * byte)) as i8 as u16);
                        wide.0
                            .iter_mut()
                            .zip(line.0)
                            .for_each(|(pair, word)| *pair = short(word, 0) | short(word, 1) << 16);
                    }
                }
            }
            Format::Int8 => widen_as(Format::Int8, block, widened),
        },
    );
}

/// `quantisation` is the row's, if the sums are integers.
#[inline(always)]
fn finish_row(
    sums: &Line,
    quantisation: Option<Quantisation>,
    columns: &PanelScales,
    bias: &[f32; PANEL],
    ending: Ending,
) -> [f32; PANEL] {
    let mut values: [f32; PANEL] = bytemuck::cast(*sums);
    if let Some(Quantisation { scale, offset: zero }) = quantisation {
        for column in 0..PANEL {
            values[column] =
                (sums.0[column] as i32).wrapping_sub(zero.wrapping_mul(columns.total[column])) as f32 * scale;
        }
    }
    for column in 0..PANEL {
        values[column] = values[column].mul_add(columns.scale[column], bias[column]);
    }
    if ending == Ending::Rectified {
        for column in 0..PANEL {
            values[column] = if values[column] < 0.0 { 0.0 } else { values[column] };
        }
    }
    if ending == Ending::Gated {
        for column in 0..GATED {
            values[column] *= Activation::Gelu.value(values[column + GATED]);
        }
    }
    values
}

/// `leftᵀ · right` for two matrices of the same depth: `[left.columns, right.columns]`. Packing the left one like a right
/// operand does the transposing.
pub(crate) fn transposed_product(isa: Isa, left: &Packed, right: &Packed) -> Vec<f32> {
    assert_eq!((left.words, left.format), (right.words, right.format));
    let width = right.columns;
    // SAFETY: each task writes the rows of its own panel, and the panels cover all rows.
    unsafe {
        Scatter::build(left.columns * width, |output| {
            (0..left.panels()).into_par_iter().for_each(|panel| {
                let starts: Vec<_> = (0..PANEL.min(left.columns - panel * PANEL)).collect();
                let targets: Vec<_> = starts.iter().map(|lane| (panel * PANEL + lane) * width).collect();
                let words = bytemuck::cast_slice(left.panel(panel));
                let rows = Rows { words, starts: &starts, runs: &[0], step: PANEL, quantisation: &[] };
                let finish = Finish { bias: None, ending: Ending::Plain, output, width, targets: &targets };
                multiply(isa, &rows, right, &finish);
            });
        })
    }
}
