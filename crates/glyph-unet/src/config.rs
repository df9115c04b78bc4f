use serde::{Deserialize, Serialize};

/// The sizes in a diffusers `unet/config.json`. Each list has an entry for each of the three levels, finest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnetConfig {
    /// Widths.
    #[serde(rename = "block_out_channels")]
    pub widths: [usize; 3],
    /// Blocks in each transformer. The finest level has no transformer, whatever its entry.
    #[serde(rename = "transformer_layers_per_block")]
    pub depths: [u8; 3],
    /// The key's name notwithstanding, this is the number of heads.
    #[serde(rename = "attention_head_dim")]
    pub heads: [usize; 3],
    /// Resnets in a level on the way down.
    #[serde(rename = "layers_per_block")]
    pub layers: u8,
    /// Of every GroupNorm.
    #[serde(rename = "norm_num_groups")]
    pub groups: usize,
    /// The width of caption and glyph tokens.
    #[serde(rename = "cross_attention_dim")]
    pub context_width: usize,
    /// The width of each of the six embedded sizes.
    #[serde(rename = "addition_time_embed_dim")]
    pub size_width: usize,
    /// The width of those and the pooled caption together.
    #[serde(rename = "projection_class_embeddings_input_dim")]
    pub added_width: usize,
    /// The side of the latent that it was trained on.
    pub sample_size: u16,
}

impl UnetConfig {
    /// Channels in a latent.
    pub const CHANNELS: usize = 4;
    /// A latent's sides must be multiples of this.
    pub const STRIDE: usize = 4;

    /// SDXL 1.0's.
    pub const SDXL: Self = Self {
        widths: [320, 640, 1280],
        depths: [1, 2, 10],
        heads: [5, 10, 20],
        layers: 2,
        groups: 32,
        context_width: 2048,
        size_width: 256,
        added_width: 2816,
        sample_size: 128,
    };

    /// Whether a network can be built from it.
    pub fn is_consistent(&self) -> bool {
        let divides = |width: usize, parts: usize| (1..1 << 20).contains(&width) && width.is_multiple_of(parts);
        self.widths.iter().zip(self.heads).all(|(&width, heads)| divides(width, heads) && divides(width, self.groups))
            && divides(self.widths[0], 2)
            && divides(self.size_width, 2)
    }

    pub(crate) fn embedding_width(&self) -> usize {
        4 * self.widths[0]
    }
}
