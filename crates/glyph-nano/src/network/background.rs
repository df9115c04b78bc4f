//! The branch that draws behind the text: a palette for each scene, and each colour's share of each pixel.

use burn::Tensor;
use glyph_nn::{Compute, Embedding, Init, Linear, Weights};

use super::grid::{FEATURES, Probes};
use super::stack::{Guide, Stack};
use super::{CLASSES, HIDDEN, LAYERS, SLOTS, WIDTH};
use crate::sheet::{AREA, PERIOD, Sheet};

/// Each motif is remembered as a grid, which wraps around sideways.
const ROWS: usize = 64;
const COLUMNS: usize = 96;
const CHANNELS: usize = 8;
/// A node is met by few batches, so it is stored this much smaller than it is used, and moves that much faster.
const MEMORY_GAIN: f32 = 8.0;

pub struct Background {
    tokens: Embedding,
    memory: Tensor<2>,
    palette: [Linear; 2],
    pub stack: Stack,
    compute: Compute,
}

impl Background {
    pub fn new(weights: &Weights) -> Self {
        let palette = weights.at("palette");
        Self {
            tokens: Embedding::new(&weights.at("tokens"), [SLOTS * CLASSES, WIDTH]),
            memory: weights.tensor("memory", [CLASSES * ROWS * COLUMNS, CHANNELS], Init::Table(0.001)),
            palette: [
                Linear::geglu(&palette.at(0), [HIDDEN, SLOTS * WIDTH]),
                Linear::new(&palette.at(1).starting_at(0.1), [LAYERS * 3, HIDDEN]),
            ],
            stack: Stack::new(weights, FEATURES + 2, 2, LAYERS * AREA),
            compute: weights.compute().clone(),
        }
    }

    /// The cells' guide, and palettes `[scenes, LAYERS · 3]` from −1 to 1.
    pub fn condition(&self, sheet: &Sheet) -> (Guide, Tensor<2>) {
        let ids = sheet
            .scenes
            .iter()
            .flat_map(|reading| reading.iter().enumerate().map(|(slot, class)| slot * CLASSES + class));
        let tokens = self.tokens.forward(&ids.collect::<Vec<_>>());
        let scenes = tokens.clone().reshape([sheet.scenes.len(), SLOTS * WIDTH]);
        let palettes = self.palette.iter().fold(scenes, |x, layer| layer.forward(x));

        let (mut probes, mut places) = (Probes::<CHANNELS>::default(), Vec::new());
        for cell in &sheet.cells {
            let motif = sheet.scenes[cell.scene][0];
            let to_grid = |pixel| {
                let [x, y] = cell.view.point(pixel);
                [x / PERIOD * COLUMNS as f32, y * (ROWS - 1) as f32]
            };
            probes.push(cell.corner, to_grid, |[column, row]| {
                Some(
                    (motif * ROWS + (row as usize).min(ROWS - 1)) * COLUMNS
                        + column.rem_euclid(COLUMNS as i32) as usize,
                )
            });
            places.extend([4.0 * cell.view.point(cell.corner)[1] - 2.0, (cell.view.height / 512.0).log2()]);
        }
        let remembered = probes.read(self.memory.clone(), &self.compute) * MEMORY_GAIN;
        let features = Tensor::cat(vec![remembered, self.compute.tensor(places, [sheet.cells.len(), 2])], 1);
        let spans: Vec<_> = (0..sheet.scenes.len()).map(|scene| scene * SLOTS..(scene + 1) * SLOTS).collect();
        let owners: Vec<_> = sheet.cells.iter().map(|cell| cell.scene).collect();
        (self.stack.guide(features, tokens, &spans, &owners), palettes)
    }
}
