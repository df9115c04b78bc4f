//! The denoising loop, and Glyph-SDXL assembled around it: CLIP, the glyph encoder, the UNet and the VAE.

mod clip;
mod clip_tokenizer;
mod config_file;
mod error;
mod sampler;
mod schedule;
mod sdxl;
mod vae;

pub use clip::{Clip, ClipConfig};
pub use clip_tokenizer::ClipTokenizer;
pub use error::SdxlError;
pub use sampler::{Denoiser, Level, Sampler, Step};
pub use schedule::{NoiseTable, karras_sigmas};
pub use sdxl::{FontTable, GlyphSdxl, Guided, GuidedRun, SdxlCatalog, SdxlLayout, SdxlPaths, TextEncoders};
pub use vae::{VaeConfig, VaeDecoder};
