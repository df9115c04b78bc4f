//! Reads a caption: which motif, on which colour, in which colour.

use burn::Tensor;
use glyph_byt5::{ByteEncoder, END_OF_TEXT, byte_tokens};
use glyph_nn::{CrossBlock, Embedding, Linear, Norm, Regions, Weights};

use super::{CLASSES, HEADS, HIDDEN, SLOTS, WIDTH};

/// Bytes are encoded in runs of this length, each seeing this far beyond its ends, so that a word looks the same in a
/// caption of any length.
const WINDOW: usize = 12;

pub struct Reader {
    questions: Embedding,
    block: CrossBlock,
    norm: Norm,
    answers: Linear,
}

impl Reader {
    pub fn new(weights: &Weights) -> Self {
        Self {
            questions: Embedding::new(&weights.at("questions"), [SLOTS, WIDTH]),
            block: CrossBlock::new(&weights.at("block"), WIDTH, WIDTH, HEADS, HIDDEN),
            norm: Norm::layer(&weights.at("norm"), WIDTH),
            answers: Linear::new(&weights.at("answers").starting_at(0.1), [CLASSES, WIDTH]),
        }
    }

    /// Logits `[captions · SLOTS, CLASSES]`.
    pub fn forward(&self, encoder: &ByteEncoder, captions: &[String]) -> Tensor<2> {
        let (mut ids, mut windows, mut wholes) = (Vec::new(), Vec::new(), Vec::new());
        for (index, caption) in captions.iter().enumerate() {
            let start = ids.len();
            let words: String = caption.split_whitespace().flat_map(|word| [word, " "]).collect();
            ids.extend(byte_tokens(&format!(" {}", words.to_lowercase())).chain([END_OF_TEXT]));
            let clip = |from: usize, to: usize| from.max(start)..to.min(ids.len());
            let window = |at: usize| (clip(at, at + WINDOW), clip(at.saturating_sub(WINDOW), at + 2 * WINDOW));
            windows.extend((start..ids.len()).step_by(WINDOW).map(window));
            wholes.push((index * SLOTS..(index + 1) * SLOTS, start..ids.len()));
        }
        let context = self.block.context(encoder.forward(&ids, &Regions::from_ranges(windows)));
        let questions = self.questions.forward(&(0..SLOTS).cycle().take(captions.len() * SLOTS).collect::<Vec<_>>());
        self.answers
            .forward(self.norm.forward(self.block.forward(questions, Some((&context, &Regions::from_ranges(wholes))))))
    }
}
