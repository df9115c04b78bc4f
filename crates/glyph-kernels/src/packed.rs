//! The right operand of a product, laid out as the tile reads it: panel by panel, then along the depth.

use std::mem::MaybeUninit;

use rayon::prelude::*;

use crate::{
    Format, Isa,
    format::{DEPTH_MULTIPLE, bf16_bits, encode_weights},
    lanes::{LANES, Lanes, transpose},
    tile::{Line, PANEL},
};

/// Writes the weights of the given output into the slice. Layers are packed through this, so that a mapped file of any
/// type is read once and never copied whole.
pub type WeightRows<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

#[derive(Debug)]
pub(crate) struct Packed {
    pub format: Format,
    pub columns: usize,
    /// Lines in one panel.
    pub words: usize,
    pub lines: Vec<Line>,
    /// For each panel, one for each matrix of the stack.
    pub scales: Vec<PanelScales>,
}

/// The [`Quantisation`](crate::format::Quantisation) of a panel's columns, as vectors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PanelScales {
    pub scale: [f32; PANEL],
    pub total: [i32; PANEL],
}

impl PanelScales {
    const NONE: Self = Self { scale: [1.0; PANEL], total: [0; PANEL] };
}

/// One line from a panel's part of two rows in `Bf16`, or of the first in `F32`.
#[inline(always)]
fn interleave(format: Format, [low, high]: [&[f32]; 2], line: &mut Line) {
    if format == Format::F32 {
        // A copy of a known length needs no call.
        return match low.as_array() {
            Some(whole) => *line.floats() = *whole,
            None => line.floats()[..low.len()].copy_from_slice(low),
        };
    }
    for ((pair, &low), &high) in line.0.iter_mut().zip(low).zip(high) {
        *pair = bf16_bits(low) | bf16_bits(high) << 16;
    }
}

impl Packed {
    /// `fill` gets each panel's number, and its lines and scales, which start as zeros and ones. Clearing a panel in the
    /// thread that fills it spreads the page faults, which are much of the time to load a model.
    fn build(
        format: Format,
        columns: usize,
        [stack, depth]: [usize; 2],
        fill: impl Fn(usize, &mut [Line], &mut [PanelScales]) + Sync,
    ) -> Self {
        let panels = columns.div_ceil(PANEL);
        let words = stack * depth.next_multiple_of(DEPTH_MULTIPLE) / format.per_word();
        let mut scales = vec![PanelScales::NONE; panels * stack];
        let mut lines = Vec::with_capacity(panels * words);
        let parts =
            lines.spare_capacity_mut()[..panels * words].par_chunks_mut(words).zip(scales.par_chunks_mut(stack));
        parts.enumerate().with_min_len(512usize.div_ceil(words)).for_each(|(panel, (lines, scales))| {
            lines.fill(MaybeUninit::new(Line::ZERO));
            // SAFETY: the lines were just initialised.
            fill(panel, unsafe { lines.assume_init_mut() }, scales);
        });
        // SAFETY: the panels cover all the lines.
        unsafe { lines.set_len(panels * words) };
        Self { format, columns, words, lines, scales }
    }

    /// Packs a matrix that is given column by column, each `depth` long.
    pub fn from_columns(isa: Isa, format: Format, columns: usize, depth: usize, column: WeightRows) -> Self {
        Self::stacked(isa, format, columns, [1, depth], column)
    }

    /// Packs `stack` matrices, one below the other and each with its own scales. If there are several, `depth` must need
    /// no padding.
    pub fn stacked(isa: Isa, format: Format, columns: usize, [stack, depth]: [usize; 2], column: WeightRows) -> Self {
        Self::build(format, columns, [stack, depth], |panel, lines, scales| {
            // A strip of sixteen columns fills whole cache lines. One more block keeps them out of each other's cache sets.
            let (words, blocks) = (lines.len(), lines.len().div_ceil(LANES) + 1);
            let (mut values, mut strip) = (vec![0.0; words * format.per_word()], vec![Lanes::ZERO; LANES * blocks]);
            for first in (0..PANEL.min(columns - panel * PANEL)).step_by(LANES) {
                for (lane, encoded) in (first..).zip(strip.chunks_exact_mut(blocks)) {
                    let encoded: &mut [u32] = &mut bytemuck::cast_slice_mut(encoded)[..words];
                    if panel * PANEL + lane >= columns {
                        encoded.fill(0);
                        continue;
                    }
                    column(panel * PANEL + lane, &mut values[..stack * depth]);
                    let parts = values.chunks_exact(values.len() / stack).zip(encoded.chunks_exact_mut(words / stack));
                    for ((values, encoded), scales) in parts.zip(&mut *scales) {
                        let quantisation = encode_weights(isa, format, values, encoded);
                        (scales.scale[lane], scales.total[lane]) = (quantisation.scale, quantisation.offset);
                    }
                }
                isa.vectorise(
                    #[inline(always)]
                    || {
                        let mut square = [Lanes::ZERO; LANES];
                        for (block, lines) in lines.chunks_mut(LANES).enumerate() {
                            for lane in 0..LANES {
                                square[lane] = strip[lane * blocks + block];
                            }
                            transpose(&mut square);
                            for (line, words) in lines.iter_mut().zip(&square) {
                                line.floats().as_chunks_mut().0[first / LANES] = words.0;
                            }
                        }
                    },
                );
            }
        })
    }

    /// Packs a matrix that is given row by row, each `columns` long, as `F32` or `Bf16`.
    pub fn from_rows<'a>(
        isa: Isa,
        format: Format,
        columns: usize,
        depth: usize,
        row: impl Fn(usize) -> &'a [f32] + Sync,
    ) -> Self {
        const BLOCK: usize = 128;
        assert!(matches!(format, Format::F32 | Format::Bf16));
        Self::build(format, columns, [1, depth], |panel, lines, _| {
            let span = panel * PANEL..columns.min((panel + 1) * PANEL);
            let part = |index| if index < depth { &row(index)[span.clone()] } else { &[0.0; PANEL][..span.len()] };
            lines.par_chunks_mut(BLOCK).enumerate().with_min_len(4).for_each(|(block, lines)| {
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for (word, line) in (block * BLOCK..).zip(lines) {
                            let first = word * format.per_word();
                            interleave(format, [part(first), part(first + 1)], line);
                        }
                    },
                );
            });
        })
    }

    /// The same for rows that have to be read. Each task reads a few whole rows, and writes its lines of every panel.
    pub fn from_read_rows(isa: Isa, format: Format, columns: usize, depth: usize, row: WeightRows) -> Self {
        const BLOCK: usize = 16;
        assert!(matches!(format, Format::F32 | Format::Bf16));
        let (panels, words) = (columns.div_ceil(PANEL), depth.next_multiple_of(DEPTH_MULTIPLE) / format.per_word());
        let mut lines = Vec::with_capacity(panels * words);
        let mut tasks: Vec<_> = (0..words.div_ceil(BLOCK)).map(|_| Vec::with_capacity(panels)).collect();
        for panel in lines.spare_capacity_mut()[..panels * words].chunks_mut(words) {
            tasks.iter_mut().zip(panel.chunks_mut(BLOCK)).for_each(|(task, lines)| task.push(lines));
        }
        let width = panels * PANEL;
        tasks.into_par_iter().enumerate().for_each_init(
            || vec![0.0; 2 * width],
            |pair, (block, mut panels)| {
                for word in 0..panels[0].len() {
                    let first = (block * BLOCK + word) * format.per_word();
                    for (index, values) in (first..).zip(pair.chunks_exact_mut(width).take(format.per_word())) {
                        if index < depth { row(index, &mut values[..columns]) } else { values.fill(0.0) }
                    }
                    let [low, high] = [0, width].map(|start| pair[start..][..width].as_chunks::<PANEL>().0);
                    isa.vectorise(
                        #[inline(always)]
                        || {
                            for (lines, (low, high)) in panels.iter_mut().zip(low.iter().zip(high)) {
                                interleave(format, [low, high], lines[word].write(Line::ZERO));
                            }
                        },
                    );
                }
            },
        );
        // SAFETY: the tasks cover all the lines.
        unsafe { lines.set_len(panels * words) };
        Self { format, columns, words, lines, scales: vec![PanelScales::NONE; panels] }
    }

    pub fn panels(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    pub fn panel(&self, index: usize) -> &[Line] {
        &self.lines[index * self.words..][..self.words]
    }
}
