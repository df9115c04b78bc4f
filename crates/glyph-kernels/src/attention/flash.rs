//! Attention on the register tile, with an online softmax (Dao et al., FlashAttention, arXiv:2205.14135).

use bytemuck::cast_slice_mut;
use rayon::prelude::*;

use super::Attention;
use crate::{
    Format, Isa,
    format::{DEPTH_MULTIPLE, encode_inputs},
    math::{exp2, max_of, sum_of},
    output::Scatter,
    packed::Packed,
    tile::{Line, PANEL, ROWS, Tile},
};

/// Queries in one task. They share each block of keys while it is in cache.
const QUERY_BLOCK: usize = 22 * ROWS;

/// One head of one region.
struct Head<'a> {
    attention: &'a Attention<'a>,
    isa: Isa,
    index: usize,
    /// `[head_width, keys]`
    keys: Packed,
    /// `[keys, head_width]`
    values: Packed,
}

/// The softmax of one query so far.
#[derive(Clone, Copy)]
struct Running {
    max: f32,
    total: f32,
}

pub(super) fn attend(attention: &Attention, isa: Isa, format: Format) -> Vec<f32> {
    let Attention { heads, head_width, regions, .. } = *attention;
    Scatter::over_zeros(attention.query.len(), |output| {
        (0..regions.len() * heads).into_par_iter().for_each(|task| {
            let (region, index) = (&regions[task / heads], task % heads);
            let key = |row: usize, values: &mut [f32]| {
                values.copy_from_slice(attention.part(attention.key, region.keys[row], index))
            };
            let value = |row: usize| attention.part(attention.value, region.keys[row], index);
            let keys = Packed::from_columns(isa, format, region.keys.len(), head_width, &key);
            let values = Packed::from_rows(isa, format, head_width, region.keys.len(), value);
            let head = Head { attention, isa, index, keys, values };
            region.queries.par_chunks(QUERY_BLOCK).for_each(|queries| head.attend(queries, output));
        });
    })
}

impl Head<'_> {
    fn attend(&self, queries: &[usize], output: &Scatter) {
        let Self { attention, isa, keys, values, .. } = self;
        let (format, width) = (keys.format, attention.head_width);
        let rows = queries.len().next_multiple_of(ROWS);
        let (mut encoded, mut padded) = (vec![0; rows * keys.words], vec![0.0; width.next_multiple_of(DEPTH_MULTIPLE)]);
        for (&query, words) in queries.iter().zip(encoded.chunks_mut(keys.words)) {
            padded[..width].copy_from_slice(attention.part(attention.query, query, self.index));
            encode_inputs(*isa, format, &padded, words);
        }

        // A block of keys is as many panels as keep it and its values in the second-level cache.
        let block_panels = (1024 / width).clamp(1, 16).min(keys.panels());
        let row_words = block_panels * PANEL / format.per_word();
        let mut scores = vec![Line::ZERO; ROWS * block_panels];
        let mut weights = vec![0; ROWS * row_words];
        let mut sums = vec![Line::ZERO; rows * values.panels()];
        let mut running = vec![Running { max: f32::NEG_INFINITY, total: 0.0 }; rows];

        for first_panel in (0..keys.panels()).step_by(block_panels) {
            let count = (keys.columns - first_panel * PANEL).min(block_panels * PANEL);
            let (first_word, words) = (first_panel * PANEL / format.per_word(), count.div_ceil(format.per_word()));
            let tiles = sums.chunks_mut(ROWS * values.panels()).zip(running.chunks_mut(ROWS));
            for (left, (sums, running)) in encoded.chunks(ROWS * keys.words).zip(tiles) {
                for panel in 0..count.div_ceil(PANEL) {
                    self.multiply(left, keys.panel(first_panel + panel), &mut scores[panel..], block_panels, false);
                }
                for row in 0..ROWS {
                    let scores: &mut [f32] = cast_slice_mut(&mut scores[row * block_panels..][..block_panels]);
                    let sums = cast_slice_mut(&mut sums[row * values.panels()..][..values.panels()]);
                    self.soften(&mut scores[..count], &mut running[row], sums);
                    // The tail of the last word holds scores of padding, and meets values that are zero.
                    let weights = &mut weights[row * row_words..][..words];
                    encode_inputs(*isa, format, &scores[..words * format.per_word()], weights);
                }
                for panel in 0..values.panels() {
                    let block = &values.panel(panel)[first_word..][..words];
                    self.multiply(&weights, block, &mut sums[panel..], values.panels(), true);
                }
            }
        }

        for ((&query, sums), running) in queries.iter().zip(sums.chunks_mut(values.panels())).zip(running) {
            let (sums, scale) = (&mut cast_slice_mut::<_, f32>(sums)[..width], 1.0 / running.total);
            sums.iter_mut().for_each(|sum| *sum *= scale);
            // SAFETY: a query is in one region, and this task alone has this head of it.
            unsafe { output.write(attention.offset(query, self.index), sums) };
        }
    }

    /// `left` is exactly `ROWS` rows.
    fn multiply(&self, left: &[u32], right: &[Line], sums: &mut [Line], stride: usize, accumulate: bool) {
        let starts = std::array::from_fn(|row| row * (left.len() / ROWS));
        Tile { left, starts, step: 1, right, sums, stride, accumulate, upcoming: &right[..0] }
            .run(self.isa, self.keys.format);
    }

    /// Turns a block of scores into weights, and rescales the sums so far if the maximum has risen.
    fn soften(&self, scores: &mut [f32], running: &mut Running, sums: &mut [f32]) {
        let (scale, rough) = (self.attention.scale * std::f32::consts::LOG2_E, self.keys.format == Format::Bf16);
        self.isa.vectorise(
            #[inline(always)]
            || {
                let max = running.max.max(scale * max_of(scores, |score| score));
                if rough {
                    scores.iter_mut().for_each(|score| *score = exp2::<true>(score.mul_add(scale, -max)));
                } else {
                    scores.iter_mut().for_each(|score| *score = exp2::<false>(score.mul_add(scale, -max)));
                }
                let decay = exp2::<false>(running.max - max);
                sums.iter_mut().for_each(|sum| *sum *= decay);
                *running = Running { max, total: running.total.mul_add(decay, sum_of(scores, |weight| weight)) };
            },
        );
    }
}
