//! SDXL's UNet (Podell et al. 2023), whose cross-attention reads glyph tokens inside text boxes and the caption outside.

mod config;
mod mask;
mod time;
mod transformer;
mod unet;

pub use config::UnetConfig;
pub use mask::{CellRect, RegionMap};
pub use transformer::TransformerBlock;
pub use unet::{Conditioning, Unet};
