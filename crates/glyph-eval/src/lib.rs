//! Reads text back from images, scores its spelling, and holds the benchmark. It is handed images and knows no model.

mod cases;
mod judge;
mod lines;
mod page;
mod reader;
mod report;
mod score;
mod strict;
mod tesseract;
mod typesetter;

pub use cases::{BUCKETS, Case};
pub use judge::{Judge, OcrError};
pub use lines::lines_in;
pub use reader::Reader;
pub use report::{BoxReading, Cost, Outcome, Report, Row, Summary};
pub use score::Score;
pub use strict::mistakes;
pub use tesseract::Tesseract;
