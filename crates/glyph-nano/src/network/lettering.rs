//! The branch that draws text: how much of each pixel a character covers.

use std::collections::BTreeSet;

use burn::Tensor;
use burn::tensor::IndexingUpdateOp;
use glyph_byt5::{ByteEncoder, byte_tokens};
use glyph_nn::{Compute, Linear, Norm, Regions, Weights};

use super::grid::{FEATURES, Probes};
use super::memory::{Memory, Recollection};
use super::stack::{Guide, Stack};
use super::{FIRST_FONT_TOKEN, WIDTH};
use crate::sheet::{AREA, CELL, Glyph, Sheet};

/// A character is imagined as a square grid with this many nodes a side, stretched over its ink and a margin.
const SIDE: usize = 16;
const CHANNELS: usize = 8;
const MARGIN_EMS: f32 = 0.05;
const RECALL_WIDTH: usize = 512;
const GEOMETRY: usize = 7;

/// All that the stack is told of the strokes.
pub struct Letters {
    guide: Guide,
    /// Of their edges: `[strokes, 1]`.
    steepness: Tensor<2>,
    pub recollection: Option<Recollection>,
}

pub struct Lettering {
    recall: Linear,
    recall_norm: Norm,
    imagine: Linear,
    memory: Option<Memory>,
    stack: Stack,
    compute: Compute,
}

impl Lettering {
    pub fn new(weights: &Weights, remembered: Vec<Glyph>) -> Self {
        Self {
            recall: Linear::geglu(&weights.at("recall"), [RECALL_WIDTH, 2 * WIDTH]),
            recall_norm: Norm::rms(&weights.at("recall_norm"), RECALL_WIDTH),
            imagine: Linear::unbiased(&weights.at("imagine").starting_at(0.1), [SIDE * SIDE * CHANNELS, RECALL_WIDTH]),
            memory: Memory::new(&weights.at("memory"), remembered),
            stack: Stack::new(weights, FEATURES + GEOMETRY, 3, AREA),
            compute: weights.compute().clone(),
        }
    }

    /// The sheet must have a stroke.
    pub fn condition(&self, encoder: &ByteEncoder, sheet: &Sheet) -> Letters {
        // Each distinct character is encoded once and alone, after its font's token.
        let glyphs: Vec<_> =
            sheet.strokes.iter().map(|stroke| stroke.glyph).collect::<BTreeSet<_>>().into_iter().collect();
        let (mut ids, mut spans) = (Vec::new(), Vec::new());
        for &(font, character) in &glyphs {
            let start = ids.len();
            ids.push(FIRST_FONT_TOKEN + font);
            ids.extend(byte_tokens(character.encode_utf8(&mut [0; 4])));
            spans.push(start..ids.len());
        }
        let tokens =
            encoder.forward(&ids, &Regions::from_ranges(spans.iter().map(|span| (span.clone(), span.clone()))));
        let ends =
            tokens.clone().select(0, self.compute.indices(spans.iter().flat_map(|span| [span.start, span.end - 1])));
        let recalled = self.recall_norm.forward(self.recall.forward(ends.reshape([glyphs.len(), 2 * WIDTH])));
        let grids = self.imagine.forward(recalled).reshape([glyphs.len() * SIDE * SIDE, CHANNELS]);

        let (mut probes, mut geometry, mut owners) = (Probes::<CHANNELS>::default(), Vec::new(), Vec::new());
        for stroke in &sheet.strokes {
            let owner = glyphs.partition_point(|glyph| *glyph < stroke.glyph);
            let (corner, [left, top, right, bottom]) = (sheet.cells[stroke.cell].corner, stroke.ink);
            let margin = MARGIN_EMS * stroke.size;
            let along =
                |at: f32, from: f32, to: f32| (at - from + margin) / (to - from + 2.0 * margin) * (SIDE - 1) as f32;
            let imagined = !self.memory.as_ref().is_some_and(|memory| memory.has(stroke.glyph));
            let inside = |index: i32| usize::try_from(index).ok().filter(|&index| imagined && index < SIDE);
            probes.push(
                corner,
                |[x, y]| [along(x, left, right), along(y, top, bottom)],
                |[column, row]| Some((owner * SIDE + inside(row)?) * SIDE + inside(column)?),
            );
            let [x, y] = corner.map(|it| it + CELL as f32 / 2.0);
            geometry.extend([x - left, y - top, right - x, bottom - y].map(|pixels| pixels.min(3.0) / 2.0 - 1.0));
            geometry.extend([stroke.size, right - left, bottom - top].map(|pixels| ((pixels + 2.0) / 32.0).ln()));
            owners.push(owner);
        }
        let rows = owners.len();
        let features =
            Tensor::cat(vec![probes.read(grids, &self.compute), self.compute.tensor(geometry, [rows, GEOMETRY])], 1);
        let steepness = self.compute.tensor(sheet.strokes.iter().map(|stroke| stroke.size / 24.0).collect(), [rows, 1]);
        let recollection = self.memory.as_ref().and_then(|memory| memory.recall(sheet));
        Letters { guide: self.stack.guide(features, tokens, &spans, &owners), steepness, recollection }
    }

    /// From the strokes' cells, `[strokes, WIDTH]`, to logits `[strokes, AREA]`.
    pub fn forward(&self, x: Tensor<2>, Letters { guide, steepness, recollection }: &Letters) -> Tensor<2> {
        let x = recollection
            .iter()
            .fold(x, |x, it| x.select_assign(0, it.strokes.clone(), it.features.clone(), IndexingUpdateOp::Add));
        self.stack.forward(x, guide) * steepness.clone()
    }
}
