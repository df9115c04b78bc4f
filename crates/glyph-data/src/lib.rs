//! Training data that the project renders itself: characters from open fonts, simple scenes, and captions for them.
//! No tensors.

mod caption;
mod hue;
mod motif;
mod scene;
mod shapes;
mod typeface;

pub use caption::caption;
pub use hue::Hue;
pub use motif::Motif;
pub use scene::{LAYERS, Scene};
pub use typeface::{Coverage, Typeface};
