//! Glyph-SDXL-v2, assembled from a diffusers folder and the authors' folder.

mod frozen;
mod guided;
mod layout;
mod model;
mod part;
mod paths;
mod text_encoders;
#[cfg(feature = "train")]
pub mod training;

pub use frozen::FrozenUnet;
pub use guided::{Guidance, Guided, GuidedRun, Told};
pub use layout::{SIDES, SdxlCatalog, SdxlLayout};
pub use model::GlyphSdxl;
pub use paths::SdxlPaths;
pub use text_encoders::{CaptionEncoders, TextEncoders};
