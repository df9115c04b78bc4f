use serde::{Deserialize, Serialize};

/// A recipe's `[model]`. The paper gives none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sizes {
    /// The side of the grid that is drawn pixel by pixel.
    pub grid: usize,
    /// Of a token. Feed-forward layers are four times as wide.
    pub width: usize,
    /// In each attention.
    pub heads: usize,
    /// Those that read the caption.
    pub encoder_layers: usize,
    /// Those that draw.
    pub decoder_layers: usize,
    /// Whether the encoder predicts InceptionV3's features, and the decoder reads that prediction.
    pub inception_head: bool,
}

impl Sizes {
    /// The pixels in a grid.
    pub fn cells(&self) -> usize {
        self.grid * self.grid
    }

    pub(crate) fn fault(&self) -> Option<&'static str> {
        let rules = [
            ((2..=64).contains(&self.grid), "`grid` must be from 2 to 64"),
            ((1..=4096).contains(&self.width), "`width` must be from 1 to 4096"),
            (self.heads > 0 && self.width.is_multiple_of(self.heads), "`heads` must divide `width`"),
            (
                [self.encoder_layers, self.decoder_layers].iter().all(|it| (1..=64).contains(it)),
                "layers must be from 1 to 64",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    }
}
