//! The right operand of a product, laid out as the tile reads it: panel by panel, then along the depth.

use rayon::prelude::*;

use crate::{
    Format, Isa,
    format::{DEPTH_MULTIPLE, bf16_bits, encode_weights},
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

impl Packed {
    fn zeros(format: Format, columns: usize, [stack, depth]: [usize; 2]) -> Self {
        let panels = columns.div_ceil(PANEL);
        let words = stack * depth.next_multiple_of(DEPTH_MULTIPLE) / format.per_word();
        let scales = vec![PanelScales { scale: [1.0; PANEL], total: [0; PANEL] }; panels * stack];
        Self { format, columns, words, lines: bytemuck::zeroed_vec(panels * words), scales }
    }

    /// Packs a matrix that is given column by column, each `depth` long.
    pub fn from_columns(isa: Isa, format: Format, columns: usize, depth: usize, column: WeightRows) -> Self {
        Self::stacked(isa, format, columns, [1, depth], column)
    }

    /// Packs `stack` matrices, one below the other and each with its own scales. If there are several, `depth` must need
    /// no padding.
    pub fn stacked(isa: Isa, format: Format, columns: usize, [stack, depth]: [usize; 2], column: WeightRows) -> Self {
        let mut packed = Self::zeros(format, columns, [stack, depth]);
        let words = packed.words;
        let panels = packed.lines.par_chunks_mut(words).zip(packed.scales.par_chunks_mut(stack));
        panels.enumerate().with_min_len(512usize.div_ceil(words)).for_each(|(panel, (lines, scales))| {
            // Sixteen columns at a time fill whole cache lines.
            const STRIP: usize = 16;
            let mut values = vec![0.0; words * format.per_word()];
            let mut strip = vec![0; STRIP * words];
            for first in (0..PANEL.min(columns - panel * PANEL)).step_by(STRIP) {
                for (lane, encoded) in (first..).zip(strip.chunks_exact_mut(words)) {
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
                for (start, lines) in (0..).step_by(STRIP).zip(lines.chunks_mut(STRIP)) {
                    for (lane, encoded) in (first..PANEL).zip(strip.chunks_exact(words)) {
                        lines.iter_mut().zip(&encoded[start..]).for_each(|(line, &word)| line.0[lane] = word);
                    }
                }
            }
        });
        packed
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
        let mut packed = Self::zeros(format, columns, [1, depth]);
        let panels = packed.lines.par_chunks_mut(packed.words).enumerate();
        panels.for_each(|(panel, lines)| {
            let span = panel * PANEL..columns.min((panel + 1) * PANEL);
            let part = |index| if index < depth { &row(index)[span.clone()] } else { &[0.0; PANEL][..span.len()] };
            lines.par_chunks_mut(BLOCK).enumerate().with_min_len(4).for_each(|(block, lines)| {
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for (word, line) in (block * BLOCK..).zip(lines) {
                            if format == Format::F32 {
                                line.floats()[..span.len()].copy_from_slice(part(word));
                                continue;
                            }
                            for ((pair, &low), &high) in line.0.iter_mut().zip(part(2 * word)).zip(part(2 * word + 1)) {
                                *pair = bf16_bits(low) | bf16_bits(high) << 16;
                            }
                        }
                    },
                );
            });
        });
        packed
    }

    pub fn panels(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    pub fn panel(&self, index: usize) -> &[Line] {
        &self.lines[index * self.words..][..self.words]
    }
}
