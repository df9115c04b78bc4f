//! The first stage of training. The glyph encoder learns to tell, from a box's prompt, what a frozen vision encoder sees
//! in that box, and to tell it from nearly the same text.

mod boxes;
mod dinov2;
mod loss;
mod recipe;
mod training;

pub use dinov2::Dinov2;
pub use loss::{Features, contrastive_losses};
pub use recipe::AlignRecipe;
pub use training::Alignment;
