//! Glyph augmentation (Liu et al., arXiv:2406.10208): hard negatives that differ from a text by a slip of spelling, or
//! by its font or colour. A character here is a grapheme, so a letter never loses its accent. No tensors.

mod edit;
mod negatives;
mod variation;

pub use edit::Edit;
pub use negatives::Augmenter;
pub use variation::Variation;
