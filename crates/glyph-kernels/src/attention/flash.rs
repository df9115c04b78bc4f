//! Attention on the register tile, with an online softmax (Dao et al., FlashAttention, arXiv:2205.14135).

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::Attention;
use crate::{
    Format, Isa,
    format::{DEPTH_MULTIPLE, encode_inputs},
    lanes::{LANES, Lanes},
    math::{exp2, max_of},
    output::Scatter,
    packed::Packed,
    prefetch::prefetch_run,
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

/// The softmax of one query so far. Weights are `2^(score − shift)`, and any shift that keeps them in range will do, so
/// it starts as the first score and saves looking for the largest.
#[derive(Clone, Copy)]
struct Running {
    shift: f32,
    total: f32,
}

/// The sum of a block's weights above which the shift is raised.
const HEAVIEST: f32 = (1_u64 << 30) as f32;

pub(super) fn attend(attention: &Attention, isa: Isa, format: Format) -> Vec<f32> {
    let Attention { heads, head_width, regions, .. } = *attention;
    let fill = |output: &Scatter| {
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
    };
    let (len, queries) = (attention.query.len(), regions.iter().map(|region| region.queries.len()).sum::<usize>());
    // SAFETY: no query is in two regions, so if there are this many, every row is written.
    if queries * heads * head_width == len {
        unsafe { Scatter::build(len, fill) }
    } else {
        Scatter::over_zeros(len, fill)
    }
}

impl Head<'_> {
    fn attend(&self, queries: &[usize], output: &Scatter) {
        let Self { attention, isa, keys, values, .. } = self;
        let (format, width) = (keys.format, attention.head_width);
        let rows = queries.len().next_multiple_of(ROWS);
        let mut encoded = vec![0; rows * keys.words];
        let mut padded = vec![0.0; width.next_multiple_of(DEPTH_MULTIPLE)];

        // A block of keys is as many panels as keep it and its values in the second-level cache.
        let block_panels = (1024 / width).clamp(1, 16).min(keys.panels());
        let row_words = block_panels * PANEL / format.per_word();
        let mut scores = vec![Line::ZERO; ROWS * block_panels];
        let (mut weights, mut encoded_weights) = (vec![Line::ZERO; block_panels], vec![0; ROWS * row_words]);
        let mut sums = vec![Line::ZERO; rows * values.panels()];
        let mut running = vec![Running { shift: 0.0, total: 0.0 }; rows];

        for first_panel in (0..keys.panels()).step_by(block_panels) {
            let count = (keys.columns - first_panel * PANEL).min(block_panels * PANEL);
            let (first_word, words) = (first_panel * PANEL / format.per_word(), count.div_ceil(format.per_word()));
            let tiles = sums.chunks_mut(ROWS * values.panels()).zip(running.chunks_mut(ROWS));
            for (tile, (left, (sums, running))) in encoded.chunks_mut(ROWS * keys.words).zip(tiles).enumerate() {
                if first_panel == 0 {
                    for &query in queries.iter().skip((tile + 1) * ROWS).take(ROWS) {
                        prefetch_run(attention.part(attention.query, query, self.index).as_ptr(), width);
                    }
                    for (&query, words) in queries[tile * ROWS..].iter().zip(left.chunks_mut(keys.words)) {
                        output.prefetch(attention.offset(query, self.index), width);
                        padded[..width].copy_from_slice(attention.part(attention.query, query, self.index));
                        encode_inputs(*isa, format, &padded, words);
                    }
                }
                for panel in 0..count.div_ceil(PANEL) {
                    let right = (keys.panel(first_panel + panel), count - panel * PANEL);
                    self.multiply(left, right, &mut scores[panel..], block_panels, false);
                }
                for row in 0..ROWS {
                    let scores: &mut [f32] = cast_slice_mut(&mut scores[row * block_panels..][..block_panels]);
                    let scores = &mut scores[..count.next_multiple_of(LANES)];
                    scores[count..].fill(f32::NEG_INFINITY);
                    let sums = cast_slice_mut(&mut sums[row * values.panels()..][..values.panels()]);
                    self.soften(scores, cast_slice_mut(&mut weights), &mut running[row], sums);
                    let weights = &cast_slice(&weights)[..scores.len()];
                    encode_inputs(
                        *isa,
                        format,
                        weights,
                        &mut encoded_weights[row * row_words..][..scores.len() / format.per_word()],
                    );
                }
                for panel in 0..values.panels() {
                    let block = &values.panel(panel)[first_word..][..words];
                    self.multiply(
                        &encoded_weights,
                        (block, width - panel * PANEL),
                        &mut sums[panel..],
                        values.panels(),
                        true,
                    );
                }
            }
        }

        isa.vectorise(
            #[inline(always)]
            || {
                for ((&query, sums), running) in queries.iter().zip(sums.chunks_mut(values.panels())).zip(&running) {
                    let scale = 1.0 / running.total;
                    cast_slice_mut::<_, Lanes>(sums).iter_mut().for_each(|sums| *sums = *sums * scale);
                    // SAFETY: a query is in one region, and this task alone has this head of it.
                    unsafe { output.write(attention.offset(query, self.index), &cast_slice(sums)[..width]) };
                }
            },
        );
    }

    /// `left` is exactly `ROWS` rows.
    fn multiply(
        &self,
        left: &[u32],
        (right, columns): (&[Line], usize),
        sums: &mut [Line],
        stride: usize,
        accumulate: bool,
    ) {
        let starts = std::array::from_fn(|row| row * (left.len() / ROWS));
        Tile { left, starts, step: 1, right, columns, sums, stride, accumulate, upcoming: &right[..0] }
            .run(self.isa, self.keys.format);
    }

    /// Turns a block of scores into weights. If the shift has to rise, the sums so far are scaled down.
    fn soften(&self, scores: &[f32], weights: &mut [Lanes], running: &mut Running, sums: &mut [f32]) {
        let (scale, rough) = (self.attention.scale * std::f32::consts::LOG2_E, self.keys.format == Format::Bf16);
        if running.total == 0.0 {
            running.shift = scale * scores[0];
        }
        let mut weigh = |shift: f32| {
            self.isa.vectorise(
                #[inline(always)]
                || match rough {
                    true => weigh::<true>(cast_slice(scores), scale, shift, weights),
                    false => weigh::<false>(cast_slice(scores), scale, shift, weights),
                },
            )
        };
        let mut added = weigh(running.shift);
        if added > HEAVIEST {
            let shift = scale * max_of(scores, |score| score);
            let decay = (running.shift - shift).exp2();
            sums.iter_mut().for_each(|sum| *sum *= decay);
            (*running, added) = (Running { shift, total: running.total * decay }, weigh(shift));
        }
        running.total += added;
    }
}

/// Returns the sum of the weights.
#[inline(always)]
fn weigh<const ROUGH: bool>(scores: &[Lanes], scale: f32, shift: f32, weights: &mut [Lanes]) -> f32 {
    let mut total = Lanes::ZERO;
    for (weights, &scores) in weights.iter_mut().zip(scores) {
        *weights = scores.zip(
            scores,
            #[inline(always)]
            |score, _| exp2::<ROUGH>(score.mul_add(scale, -shift)),
        );
        total = total + *weights;
    }
    total.sum()
}
