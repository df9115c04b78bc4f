//! Thousands of intricate characters are more than the encoder can imagine from three bytes. Each of those has a learned
//! code, from which a small decoder sketches a finer grid for the lettering stack to read.

use std::collections::{BTreeSet, HashMap};

use burn::Tensor;
use burn::tensor::Int;
use glyph_nn::{Activation, Compute, Conv3x3, Embedding, Linear, Resample, Weights, activate};

use super::WIDTH;
use super::grid::{FEATURES, Probes};
use crate::sheet::{Glyph, Sheet};

const CODE: usize = 384;
/// A code unfolds to this many patches a side, of this many channels. Each patch becomes a square of nodes.
const PATCHES: usize = 16;
const PATCH_CHANNELS: usize = 8;
const PATCH_SIDE: usize = 5;
const DECODER_WIDTH: usize = 64;
/// The nodes along a sketch's side.
pub const SKETCH_SIDE: usize = PATCHES * PATCH_SIDE;
/// One for large text, and a blurred one for small text, whose pixels each cover many nodes.
pub const SKETCH_CHANNELS: usize = 2;

/// A node's row in a sketch.
pub fn sketch_node(column: usize, row: usize) -> usize {
    let patch = row / PATCH_SIDE * PATCHES + column / PATCH_SIDE;
    (patch * PATCH_SIDE + row % PATCH_SIDE) * PATCH_SIDE + column % PATCH_SIDE
}

/// `[left, top, side]` of the square that a character's sketch covers, from its ink and its em.
pub fn sketch_frame([left, top, right, bottom]: [f32; 4], size: f32) -> [f32; 3] {
    let side = (right - left).max(bottom - top).max(0.94 * size) + 0.08 * size;
    [(left + right - side) / 2.0, (top + bottom - side) / 2.0, side]
}

/// What the memory has for a sheet.
pub struct Recollection {
    /// `[glyphs · SKETCH_SIDE², SKETCH_CHANNELS]`, in the glyphs' order. Zero is blank.
    #[cfg_attr(not(feature = "train"), allow(dead_code))]
    pub sketches: Tensor<2>,
    /// The strokes of those glyphs, and what each is told: `[strokes, WIDTH]`.
    pub strokes: Tensor<1, Int>,
    pub features: Tensor<2>,
}

pub struct Memory {
    rows: HashMap<Glyph, usize>,
    codes: Embedding,
    unfold: Linear,
    neighbours: Conv3x3,
    layers: [Linear; 2],
    features: Linear,
    compute: Compute,
}

impl Memory {
    /// Nothing if there is no glyph to remember.
    pub fn new(weights: &Weights, glyphs: Vec<Glyph>) -> Option<Self> {
        let nodes = PATCH_SIDE * PATCH_SIDE * SKETCH_CHANNELS;
        (!glyphs.is_empty()).then(|| Self {
            codes: Embedding::new(&weights.at("codes").starting_at(0.01), [glyphs.len(), CODE]),
            unfold: Linear::new(&weights.at("unfold").starting_at(0.5), [PATCHES * PATCHES * PATCH_CHANNELS, CODE]),
            neighbours: Conv3x3::new(&weights.at("neighbours"), [DECODER_WIDTH, PATCH_CHANNELS], Resample::Keep),
            layers: [
                Linear::new(&weights.at("hidden"), [DECODER_WIDTH; 2]),
                Linear::new(&weights.at("nodes").starting_at(0.5), [nodes, DECODER_WIDTH]),
            ],
            features: Linear::unbiased(&weights.at("features").starting_at(0.5), [WIDTH, FEATURES]),
            rows: glyphs.into_iter().zip(0..).collect(),
            compute: weights.compute().clone(),
        })
    }

    pub fn has(&self, glyph: Glyph) -> bool {
        self.rows.contains_key(&glyph)
    }

    /// Nothing if the sheet has none of its glyphs.
    pub fn recall(&self, sheet: &Sheet) -> Option<Recollection> {
        let strokes: Vec<_> = sheet.strokes.iter().enumerate().filter(|(_, stroke)| self.has(stroke.glyph)).collect();
        let glyphs = Vec::from_iter(strokes.iter().map(|(_, stroke)| stroke.glyph).collect::<BTreeSet<_>>());
        let sketches = (!glyphs.is_empty()).then(|| self.sketch(&glyphs))?;

        let mut probes = Probes::<SKETCH_CHANNELS>::default();
        for (_, stroke) in &strokes {
            let first = glyphs.partition_point(|glyph| *glyph < stroke.glyph) * SKETCH_SIDE * SKETCH_SIDE;
            let [left, top, side] = sketch_frame(stroke.ink, stroke.size);
            let inside = |index: i32| usize::try_from(index).ok().filter(|&index| index < SKETCH_SIDE);
            probes.push(
                sheet.cells[stroke.cell].corner,
                |[x, y]| [x - left, y - top].map(|pixels| pixels / side * SKETCH_SIDE as f32 - 0.5),
                |[column, row]| Some(first + sketch_node(inside(column)?, inside(row)?)),
            );
        }
        // Sketches learn from their own loss alone, which sees every node. The stack sees only a few.
        let features = self.features.forward(probes.read(sketches.clone().detach(), &self.compute));
        Some(Recollection { sketches, features, strokes: self.compute.indices(strokes.iter().map(|it| it.0)) })
    }

    fn sketch(&self, glyphs: &[Glyph]) -> Tensor<2> {
        let codes = self.codes.forward(&glyphs.iter().map(|glyph| self.rows[glyph]).collect::<Vec<_>>());
        let patches = self.unfold.forward(codes).reshape([glyphs.len(), PATCHES, PATCHES, PATCH_CHANNELS]);
        let x = self.neighbours.forward(patches);
        let nodes = self.layers.iter().fold(x, |x, layer| layer.forward(activate(Activation::Gelu, x, None)));
        nodes.reshape([glyphs.len() * SKETCH_SIDE * SKETCH_SIDE, SKETCH_CHANNELS])
    }
}
