//! The Transformer that reads captions.

use std::ops::Range;

use burn::Tensor;
use glyph_nn::{Compute, Dropping, Embedding, Linear, Norm, Regions, Weights};

use crate::Vocabulary;
use crate::block::{Attending, FeedForward};

pub struct TextEncoder {
    words: Embedding,
    positions: Embedding,
    layers: Vec<(Attending, FeedForward)>,
    norm: Norm,
    compute: Compute,
}

/// Some captions, read.
pub struct Encoded {
    /// `[tokens, width]`, with the captions end to end.
    pub states: Tensor<2>,
    /// Where each caption is in those.
    pub spans: Vec<Range<usize>>,
    /// `[captions, width]`: the mean of each one's states.
    pub pooled: Tensor<2>,
}

impl TextEncoder {
    pub fn new(weights: &Weights, tokens: usize, [width, heads, layers]: [usize; 3]) -> Self {
        let layer =
            |it: Weights| (Attending::new(&it.at("self"), width, heads), FeedForward::new(&it.at("feed"), width));
        Self {
            words: Embedding::new(&weights.at("words"), [tokens, width]),
            positions: Embedding::new(&weights.at("positions"), [Vocabulary::LENGTH, width]),
            layers: (0..layers).map(|index| layer(weights.at("layers").at(index))).collect(),
            norm: Norm::layer(&weights.at("norm"), width),
            compute: weights.compute().clone(),
        }
    }

    pub fn forward(&self, captions: &[Vec<usize>], dropping: &Dropping) -> Encoded {
        let (ids, positions) =
            (captions.concat(), Vec::from_iter(captions.iter().flat_map(|caption| 0..caption.len())));
        let span = |end: &mut usize, caption: &Vec<usize>| Some(std::mem::replace(end, *end + caption.len())..*end);
        let spans: Vec<_> = captions.iter().scan(0, span).collect();
        let each = Regions::from_ranges(spans.iter().map(|span| (span.clone(), span.clone())));
        let x = self.words.forward(&ids) + self.positions.forward(&positions);
        let x =
            self.layers.iter().fold(x, |x, (own, feed)| feed.forward(own.forward(x, None, &each, dropping), dropping));
        let states = self.norm.forward(x);

        let mut shares = vec![0.0; spans.len() * ids.len()];
        shares
            .chunks_mut(ids.len())
            .zip(&spans)
            .for_each(|(row, span)| row[span.clone()].fill((span.len() as f32).recip()));
        let shares = self.compute.tensor(shares, [spans.len(), ids.len()]);
        Encoded { pooled: Linear::product(shares, states.clone(), self.compute.precision()), states, spans }
    }
}
