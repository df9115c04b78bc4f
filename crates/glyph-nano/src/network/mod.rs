//! The network. One byte encoder reads the caption and each character; two short stacks draw what it read.
//!
//! ```text
//! caption ─ encoder ─ reader ─ motif and colours ─┬─ palette
//!                                                 ▼
//! noisy cell ─ stem ─┬─ background (+ motif's grid) ── each colour's share of each pixel
//!                    └─ lettering (+ character's grid) ─ ink in each pixel
//!                                                 ▲
//! font and character ─┬─ encoder ─────────────────┤
//!                     └─ memory (CJK only) ───────┘
//! ```

mod background;
mod grid;
mod lettering;
pub mod memory;
mod reader;
mod stack;

use burn::Tensor;
use burn::tensor::Int;
use glyph_byt5::{ByteEncoder, T5Sizes};
use glyph_nn::{Compute, Linear, Weights};

use crate::Catalog;
use crate::sheet::{AREA, Sheet};
use background::Background;
use lettering::{Lettering, Letters};
use reader::Reader;
use stack::Guide;

const WIDTH: usize = 128;
const HIDDEN: usize = 256;
const HEADS: usize = 4;
const ENCODER: T5Sizes = T5Sizes { blocks: 3, width: WIDTH, heads: 8, head_width: 16, feed_forward: HIDDEN };
/// After the three control tokens and the bytes.
const FIRST_FONT_TOKEN: usize = 259;
/// The questions that are asked of a caption, and the answers that each can have.
pub const SLOTS: usize = 3;
pub const CLASSES: usize = 17;
/// The colours in a palette.
pub const LAYERS: usize = 6;
/// The range of noise that the network is trained on.
pub const HIGHEST_SIGMA: f64 = 80.0;
pub const LOWEST_SIGMA: f64 = 2.0;

pub struct Network {
    encoder: ByteEncoder,
    reader: Reader,
    stem: Linear,
    background: Background,
    lettering: Lettering,
    pub compute: Compute,
}

/// What the network makes of a sheet before it sees any pixels.
pub struct Conditioning {
    /// With the palettes, `[scenes, LAYERS · 3]`, if the sheet has scenes.
    pub background: Option<(Guide, Tensor<2>)>,
    /// With each stroke's cell, if it has strokes.
    pub letters: Option<(Letters, Tensor<1, Int>)>,
}

/// Logits.
pub struct Prediction {
    /// `[cells, LAYERS, AREA]`
    pub layers: Option<Tensor<3>>,
    /// `[strokes, AREA]`
    pub ink: Option<Tensor<2>>,
}

impl Network {
    pub fn new(weights: &Weights, catalog: &Catalog) -> Self {
        Self {
            encoder: ByteEncoder::new(&weights.at("encoder"), FIRST_FONT_TOKEN + catalog.fonts.len(), ENCODER),
            reader: Reader::new(&weights.at("reader")),
            stem: Linear::unbiased(&weights.at("stem").starting_at(0.1), [WIDTH, AREA * 3]),
            background: Background::new(&weights.at("background")),
            lettering: Lettering::new(&weights.at("lettering"), catalog.rows().collect()),
            compute: weights.compute().clone(),
        }
    }

    /// Logits `[captions · SLOTS, CLASSES]`.
    pub fn read(&self, captions: &[String]) -> Tensor<2> {
        self.reader.forward(&self.encoder, captions)
    }

    pub fn condition(&self, sheet: &Sheet) -> Conditioning {
        let background = (!sheet.scenes.is_empty()).then(|| self.background.condition(sheet));
        let cells = || self.compute.indices(sheet.strokes.iter().map(|stroke| stroke.cell));
        let letters = (!sheet.strokes.is_empty()).then(|| (self.lettering.condition(&self.encoder, sheet), cells()));
        Conditioning { background, letters }
    }

    /// `hint` is `[cells, AREA · 3]`: noisy pixels from −1 to 1, times [`trust`].
    pub fn forward(&self, hint: Tensor<2>, conditioning: &Conditioning) -> Prediction {
        let x = self.stem.forward(hint);
        let (background, letters, cells) =
            (conditioning.background.as_ref(), conditioning.letters.as_ref(), x.dims()[0]);
        Prediction {
            ink: letters.map(|(letters, cells)| self.lettering.forward(x.clone().select(0, cells.clone()), letters)),
            layers: background.map(|(guide, _)| self.background.stack.forward(x, guide).reshape([cells, LAYERS, AREA])),
        }
    }
}

/// The weight that makes noisy pixels the best linear guess at clean ones. It also tells the network the noise level.
pub fn trust(sigma: f64) -> f64 {
    1.0 / (1.0 + sigma * sigma)
}
