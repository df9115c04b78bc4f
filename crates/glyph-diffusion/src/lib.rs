//! The denoising loop, and Glyph-SDXL assembled around it: CLIP, the glyph encoder, the UNet and the VAE.

mod clip;
mod clip_tokenizer;
mod ddim;
mod error;
mod files;
mod inpainting;
mod picture;
mod sampler;
mod schedule;
mod sdxl;
mod vae;

pub use clip::{Clip, ClipConfig, ClipLayer, Modulation};
pub use clip_tokenizer::ClipTokenizer;
pub use ddim::Ddim;
pub use error::SdxlError;
pub use files::{Adapter, SdxlFiles, SdxlPaths};
pub use glyph_byt5::{FontTable, GlyphFiles};
pub use inpainting::Inpainting;
pub use picture::{from_picture, to_picture};
pub use sampler::{Denoiser, Level, Sampler, Step};
pub use schedule::{NoiseTable, karras_sigmas};
#[cfg(feature = "train")]
pub use sdxl::training::{Lesson, SdxlRecipe, SdxlSettings, SdxlTraining, Student};
pub use sdxl::{
    CaptionEncoders, FrozenUnet, GlyphEncoder, GlyphSdxl, Guidance, Guided, GuidedRun, SIDES, SdxlCatalog, SdxlLayout,
    Told,
};
pub use vae::{VaeConfig, VaeDecoder, VaeEncoder};
