//! The encoder, its InceptionV3 head, and the causal decoder.

use std::ops::Range;

use burn::Tensor;
use glyph_nn::{Compute, Context, Dropping, Embedding, Linear, Norm, Region, Regions, Weights};

use crate::block::{Attending, FeedForward};
use crate::text_encoder::{Encoded, TextEncoder};
use crate::{Inception, Palette, Sizes};

/// Comes before a grid's first pixel.
pub(crate) const START: usize = Palette::COLORS;
/// On the CPU each run of so many pixels meets only the keys up to its end, which saves most of the hidden half.
const CAUSAL_BLOCK: usize = 96;

pub(crate) struct Layer {
    pub own: Attending,
    cross: Attending,
    feed: FeedForward,
}

/// Predicts each pixel of a grid from a caption and from the pixels before it.
pub struct Transformer {
    encoder: TextEncoder,
    /// From the pooled caption to InceptionV3's features, and from those to a token.
    head: Option<[Linear; 2]>,
    colors: Embedding,
    rows: Embedding,
    columns: Embedding,
    pub(crate) layers: Vec<Layer>,
    norm: Norm,
    logits: Linear,
    pub(crate) sizes: Sizes,
    pub(crate) compute: Compute,
}

/// What the decoder reads of some captions.
pub(crate) struct Memory {
    /// For each layer.
    contexts: Vec<Context>,
    /// Each caption's rows in those.
    keys: Vec<Vec<usize>>,
    /// What the head expects InceptionV3 to see in each picture.
    pub features: Option<Tensor<2>>,
}

impl Memory {
    /// For so many `pixels` of each caption, one caption after another.
    pub fn regions(&self, pixels: usize) -> Regions {
        let region = |(index, keys): (usize, &Vec<usize>)| Region {
            queries: (index * pixels..(index + 1) * pixels).collect(),
            keys: keys.clone(),
        };
        Regions::new(self.keys.iter().enumerate().map(region))
    }
}

impl Transformer {
    /// For a vocabulary of so many `tokens`.
    pub fn new(weights: &Weights, sizes: Sizes, tokens: usize) -> Self {
        let (Sizes { grid, width, heads, .. }, decoder) = (sizes, weights.at("decoder"));
        let layer = |weights: Weights| Layer {
            own: Attending::new(&weights.at("self"), width, heads),
            cross: Attending::new(&weights.at("cross"), width, heads),
            feed: FeedForward::new(&weights.at("feed"), width),
        };
        let head = [("features", [Inception::FEATURES, width]), ("token", [width, Inception::FEATURES])];
        Self {
            encoder: TextEncoder::new(&weights.at("encoder"), tokens, [width, heads, sizes.encoder_layers]),
            head: sizes
                .inception_head
                .then(|| head.map(|(name, shape)| Linear::new(&weights.at("head").at(name), shape))),
            colors: Embedding::new(&decoder.at("colors"), [START + 1, width]),
            rows: Embedding::new(&decoder.at("rows"), [grid, width]),
            columns: Embedding::new(&decoder.at("columns"), [grid, width]),
            layers: (0..sizes.decoder_layers).map(|index| layer(decoder.at("layers").at(index))).collect(),
            norm: Norm::layer(&decoder.at("norm"), width),
            logits: Linear::new(&decoder.at("logits"), [Palette::COLORS, width]),
            sizes,
            compute: weights.compute().clone(),
        }
    }

    pub(crate) fn read(&self, captions: &[Vec<usize>], dropping: &Dropping) -> Memory {
        let Encoded { mut states, spans, pooled } = self.encoder.forward(captions, dropping);
        let (mut keys, mut features) = (Vec::from_iter(spans.into_iter().map(Vec::from_iter)), None);
        if let Some([predict, embed]) = &self.head {
            keys.iter_mut().zip(states.dims()[0]..).for_each(|(keys, row)| keys.push(row));
            states = Tensor::cat(vec![states, embed.forward(features.insert(predict.forward(pooled)).clone())], 0);
        }
        let contexts = self.layers.iter().map(|layer| layer.cross.attention.context(states.clone())).collect();
        Memory { contexts, keys, features }
    }

    /// The logits of some `cells` of each grid, given the `previous` pixel of each. `attend` is a layer's self-attention.
    pub(crate) fn decode(
        &self,
        (previous, cells): (&[usize], Range<usize>),
        (memory, captions): (&Memory, &Regions),
        dropping: &Dropping,
        mut attend: impl FnMut(usize, Tensor<2>) -> Tensor<2>,
    ) -> Tensor<2> {
        let Sizes { grid, width, .. } = self.sizes;
        let (rows, columns): (Vec<_>, Vec<_>) = cells.map(|cell| (cell / grid, cell % grid)).unzip();
        let places = (self.rows.forward(&rows) + self.columns.forward(&columns)).reshape([1, rows.len() * width]);
        let colors = self.colors.forward(previous).reshape([previous.len() / rows.len(), rows.len() * width]);
        let mut x = (colors + places).reshape([previous.len(), width]);
        for (index, (layer, context)) in self.layers.iter().zip(&memory.contexts).enumerate() {
            x = layer.feed.forward(layer.cross.forward(attend(index, x), Some(context), captions, dropping), dropping);
        }
        self.logits.forward(self.norm.forward(x))
    }

    /// `[grids · cells, colours]`, for every pixel at once.
    pub(crate) fn teacher_forced(&self, memory: &Memory, grids: &[Vec<usize>], dropping: &Dropping) -> Tensor<2> {
        let cells = self.sizes.cells();
        let previous: Vec<_> =
            grids.iter().flat_map(|grid| [START].iter().chain(&grid[..cells - 1])).copied().collect();
        let block = if self.compute.on_cpu() { CAUSAL_BLOCK } else { cells };
        let blocks =
            (0..grids.len()).flat_map(|grid| (0..cells).step_by(block).map(move |first| (grid * cells, first)));
        let earlier = Regions::from_ranges(blocks.map(|(start, first)| {
            let end = start + cells.min(first + block);
            (start + first..end, start..end)
        }))
        .causal();
        let attend = |layer: usize, x| self.layers[layer].own.forward(x, None, &earlier, dropping);
        self.decode((&previous, 0..cells), (memory, &memory.regions(cells)), dropping, attend)
    }

    /// The logits of every pixel of each grid, `[grids · cells, colours]`, without a cache.
    pub fn logits(&self, captions: &[Vec<usize>], grids: &[Vec<usize>]) -> Tensor<2> {
        self.teacher_forced(&self.read(captions, &Dropping::default()), grids, &Dropping::default())
    }
}
