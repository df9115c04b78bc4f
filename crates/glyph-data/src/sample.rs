//! A picture, and what is known about it.

use image::RgbImage;
use serde::{Deserialize, Serialize};

/// One box's look, with the keys of a design file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Style {
    /// `#rrggbb`
    pub color: String,
    /// The font's name.
    #[serde(rename = "font-family")]
    pub font: String,
    /// The language's code.
    #[serde(default)]
    pub lang: String,
}

/// A row of a dataset's metadata. A picture without text has only a caption.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Annotation {
    /// Describes the background; empty if there is none.
    #[serde(rename = "text")]
    pub caption: String,
    /// One for each box.
    pub texts: Vec<String>,
    /// One for each box.
    pub styles: Vec<Style>,
    /// `[left, top, width, height]` of each box, in fractions of the picture.
    pub bbox: Vec<[f64; 4]>,
    /// The code of the boxes' language, or `mixed`.
    pub lang: String,
}

/// What a model learns from.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Sample {
    pub image: RgbImage,
    pub annotation: Annotation,
}
