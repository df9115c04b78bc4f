//! A block of rows times a packed matrix, with bias, gate and residual applied while the sums are still in cache.

use rayon::prelude::*;

use crate::{
    Activation, Element, Format, Isa,
    format::{Quantisation, decode},
    output::Scatter,
    packed::Packed,
    tile::{Line, PANEL, ROWS, Tile},
};

/// Lines of a panel that are multiplied by all rows before moving on: 160 KB, which stays in the second-level cache.
const DEPTH_BLOCK: usize = 640;

/// The left operand. A row is one or more runs of words, which lets a convolution read its image in place.
pub(crate) struct Rows<'a> {
    pub words: &'a [u32],
    /// Where each row starts.
    pub starts: &'a [usize],
    /// Where each run starts within a row. The runs are equally long and together as deep as the right operand.
    pub runs: &'a [usize],
    /// The distance between a run's words.
    pub step: usize,
    /// One for each row; read only in `Int8` arithmetic.
    pub quantisation: &'a [Quantisation],
}

/// What happens to the sums.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a, E> {
    /// One for each column of the packed matrix.
    pub bias: Option<&'a [f32]>,
    /// Whether each panel holds 32 values and then their 32 gates, to be multiplied through GELU.
    pub gated: bool,
    /// Laid out like the output.
    pub residual: Option<&'a [E]>,
    pub output: &'a Scatter<E>,
    /// Values in an output row.
    pub width: usize,
    /// Where each row goes in the output.
    pub targets: &'a [usize],
}

/// # Safety
/// No other thread may write the rows at `finish.targets`, and these must not overlap.
pub(crate) unsafe fn multiply(isa: Isa, rows: &Rows, right: &Packed, finish: &Finish<impl Element>) {
    let tiles = rows.starts.len().div_ceil(ROWS);
    let panels_a_task = 8192usize.div_ceil(tiles * right.words);
    (0..right.panels()).into_par_iter().with_min_len(panels_a_task).for_each_init(
        || (vec![Line::ZERO; tiles * ROWS], Vec::new()),
        |(sums, widened), panel| {
            sum_panel(isa, rows, right, panel, sums, widened);
            isa.vectorise(
                #[inline(always)]
                || unsafe { finish_panel(isa, rows, right, panel, sums, finish) },
            );
        },
    );
}

fn sum_panel(isa: Isa, rows: &Rows, right: &Packed, panel: usize, sums: &mut [Line], widened: &mut Vec<Line>) {
    let arithmetic = isa.arithmetic(right.format);
    let widening = right.format.per_word() / arithmetic.per_word();
    let run_words = right.words / rows.runs.len();
    let block_words = run_words.div_ceil(run_words.div_ceil(DEPTH_BLOCK / widening));
    let tiles = sums.len() / ROWS;
    for (run, run_start) in rows.runs.iter().enumerate() {
        for first in (0..run_words).step_by(block_words) {
            let from_here = &right.lines[panel * right.words + run * run_words + first..];
            let (mut block, later) = from_here.split_at(block_words.min(run_words - first));
            if widening > 1 {
                widen(isa, right.format, block, widened);
                block = widened;
            }
            let mut upcoming = later[..block_words.min(later.len())].chunks(block_words.div_ceil(tiles));
            let offset = run_start + first * widening * rows.step;
            for (starts, sums) in rows.starts.chunks(ROWS).zip(sums.chunks_mut(ROWS)) {
                Tile {
                    left: rows.words,
                    // A short last tile repeats its last row.
                    starts: std::array::from_fn(|row| starts[row.min(starts.len() - 1)] + offset),
                    step: rows.step,
                    right: block,
                    sums,
                    stride: 1,
                    accumulate: run > 0 || first > 0,
                    upcoming: upcoming.next().unwrap_or(&block[..0]),
                }
                .run(isa, arithmetic);
            }
        }
    }
}

/// Turns stored weights into `f32` for a processor that cannot multiply them as they are.
fn widen(isa: Isa, format: Format, block: &[Line], widened: &mut Vec<Line>) {
    #[inline(always)]
    fn widen_as(format: Format, block: &[Line], widened: &mut [Line]) {
        for (line, wide) in block.iter().zip(widened.chunks_exact_mut(format.per_word())) {
            for (index, wide) in wide.iter_mut().enumerate() {
                wide.floats().iter_mut().zip(&line.0).for_each(|(value, &word)| *value = decode(format, word, index));
            }
        }
    }
    widened.resize(block.len() * format.per_word(), Line::ZERO);
    isa.vectorise(
        #[inline(always)]
        || match format {
            // Spelled out so that each loop is compiled for a constant format.
            Format::F32 => widen_as(Format::F32, block, widened),
            Format::Bf16 => widen_as(Format::Bf16, block, widened),
            Format::F16 => widen_as(Format::F16, block, widened),
            Format::Int8 => widen_as(Format::Int8, block, widened),
        },
    );
}

#[inline(always)]
unsafe fn finish_panel(
    isa: Isa,
    rows: &Rows,
    right: &Packed,
    panel: usize,
    sums: &mut [Line],
    finish: &Finish<impl Element>,
) {
    let columns = &right.quantisation[panel * PANEL..][..PANEL];
    let scales: [f32; PANEL] = std::array::from_fn(|column| columns[column].scale);
    let totals: [i32; PANEL] = std::array::from_fn(|column| columns[column].offset);
    let bias: [f32; PANEL] =
        std::array::from_fn(|column| finish.bias.and_then(|bias| bias.get(panel * PANEL + column)).map_or(0.0, |&b| b));
    let integers = isa.arithmetic(right.format) == Format::Int8;
    let produced = if finish.gated { PANEL / 2 } else { PANEL };
    let (first, count) = (panel * produced, produced.min(finish.width - panel * produced));

    for (row, (line, target)) in sums.iter_mut().zip(finish.targets).enumerate() {
        if integers {
            let Quantisation { scale, offset: zero } = rows.quantisation[row];
            for (word, total) in line.0.iter_mut().zip(totals) {
                *word = ((*word as i32).wrapping_sub(zero.wrapping_mul(total)) as f32 * scale).to_bits();
            }
        }
        let values = line.floats();
        for column in 0..PANEL {
            values[column] = values[column].mul_add(scales[column], bias[column]);
        }
        if finish.gated {
            for column in 0..PANEL / 2 {
                values[column] *= Activation::Gelu.value(values[column + PANEL / 2]);
            }
        }
        if let Some(residual) = finish.residual {
            values
                .iter_mut()
                .zip(&residual[target + first..][..count])
                .for_each(|(value, other)| *value += other.widen());
        }
        // SAFETY: the caller owns the row, and this task alone has the panel.
        unsafe { finish.output.write(target + first, &values[..count]) };
    }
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
                let finish = Finish { bias: None, gated: false, residual: None, output, width, targets: &targets };
                multiply(isa, &rows, right, &finish);
            });
        })
    }
}
