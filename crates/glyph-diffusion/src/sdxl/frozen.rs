//! Glyph-SDXL's UNet, while one more LoRA is trained on it.

use glyph_nn::{Compute, Frozen, Weights};
use glyph_unet::{Unet, UnetConfig};

use crate::{GlyphSdxl, SdxlError, SdxlFiles};

/// It has the glyph LoRA and any others merged into it.
pub struct FrozenUnet {
    /// Its weights.
    pub frozen: Frozen,
    config: UnetConfig,
}

impl FrozenUnet {
    /// `weights` has the new LoRA's tensors.
    pub fn build(&self, weights: Weights) -> Unet {
        Unet::new(&weights.over(&self.frozen), &self.config)
    }
}

impl GlyphSdxl<FrozenUnet> {
    /// The new LoRA is of this `rank`, on every attention.
    pub fn load_frozen(files: &SdxlFiles, rank: usize, compute: &Compute) -> Result<Self, SdxlError> {
        Self::load_with(files, None, compute, |config, file, loras| {
            let frozen = Frozen::new((file, loras), compute, (rank, Unet::is_adapted), |it| Unet::new(it, config))?;
            Ok(FrozenUnet { frozen, config: config.clone() })
        })
    }
}
