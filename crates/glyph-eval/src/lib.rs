//! Reads text back from images, and scores its spelling. It is handed images and knows no model.

mod score;
mod tesseract;

pub use score::Score;
pub use tesseract::{OcrError, Passage, read};
