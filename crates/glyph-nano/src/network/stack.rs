//! What both branches are made of.

use burn::Tensor;
use glyph_nn::{Context, CrossBlock, Linear, Norm, Region, Regions, Weights};

use super::{HEADS, HIDDEN, WIDTH};

/// Flat colour needs large logits, which the head's weights alone would take long to reach.
const LOGIT_GAIN: f32 = 4.0;

/// All that a stack is told, which is the same at every step.
pub struct Guide {
    features: Tensor<2>,
    contexts: Vec<Context>,
    regions: Regions,
}

/// Blocks of region attention, between a layer for each row's features and a head.
pub struct Stack {
    features: Linear,
    blocks: Vec<CrossBlock>,
    norm: Norm,
    head: Linear,
}

impl Stack {
    pub fn new(weights: &Weights, features: usize, blocks: usize, outputs: usize) -> Self {
        let block =
            |index| CrossBlock::new(&weights.at("blocks").at(index).starting_at(0.5), WIDTH, WIDTH, HEADS, HIDDEN);
        Self {
            features: Linear::new(&weights.at("features"), [WIDTH, features]),
            blocks: (0..blocks).map(block).collect(),
            norm: Norm::layer(&weights.at("norm"), WIDTH),
            head: Linear::new(&weights.at("head").starting_at(0.1), [outputs, WIDTH]),
        }
    }

    /// Row `i` has `features[i]`, and attends to the `tokens` in `spans[owners[i]]`.
    pub fn guide(
        &self,
        features: Tensor<2>,
        tokens: Tensor<2>,
        spans: &[std::ops::Range<usize>],
        owners: &[usize],
    ) -> Guide {
        let mut regions: Vec<_> =
            spans.iter().map(|span| Region { queries: Vec::new(), keys: span.clone().collect() }).collect();
        owners.iter().enumerate().for_each(|(row, &owner)| regions[owner].queries.push(row));
        let contexts = self.blocks.iter().map(|block| block.context(tokens.clone())).collect();
        Guide { features: self.features.forward(features), contexts, regions: Regions::new(regions) }
    }

    /// From `[rows, WIDTH]` to logits `[rows, outputs]`.
    pub fn forward(&self, x: Tensor<2>, guide: &Guide) -> Tensor<2> {
        let blocks = self.blocks.iter().zip(&guide.contexts);
        let x = blocks
            .fold(x + guide.features.clone(), |x, (block, context)| block.forward(x, Some((context, &guide.regions))));
        self.head.forward(self.norm.forward(x)) * LOGIT_GAIN
    }
}
