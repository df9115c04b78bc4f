//! Glyph-SDXL-v2, assembled from SDXL and the glyph weights.

mod frozen;
mod guided;
mod layout;
mod memory;
mod model;
mod part;
mod text_encoders;
#[cfg(feature = "train")]
pub mod training;

pub use frozen::FrozenUnet;
pub use guided::{Guidance, Guided, GuidedRun, Told};
pub use layout::{SIDES, SdxlCatalog, SdxlLayout};
pub use model::GlyphSdxl;
pub use text_encoders::{CaptionEncoders, GlyphEncoder};
