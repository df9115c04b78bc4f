//! A picture, and what is known about it.

use glyph_design::{Design, DesignError, Size, TextBox};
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
    /// Whether it is a hard negative of the sample before.
    #[serde(skip)]
    pub is_negative: bool,
}

impl Annotation {
    /// The design that asks for this picture. Training goes through it, so a model learns from what it will be given.
    pub fn design(&self, size: Size) -> Result<Design, DesignError> {
        let mut boxes = self.texts.iter().zip(&self.styles).zip(&self.bbox);
        boxes.try_fold(Design::new(&self.caption).size(size.width, size.height), |design, ((text, style), &rect)| {
            Ok(design.text(TextBox::new(text).at(rect).color(&style.color)?.font(&style.font)))
        })
    }
}

impl Sample {
    /// The picture's.
    pub fn size(&self) -> Size {
        Size::new(self.image.width(), self.image.height())
    }

    /// The picture's values from −1 to 1, as `[height, width, 3]`.
    pub fn pixels(&self) -> impl Iterator<Item = f32> {
        self.image.iter().map(|&byte| f32::from(byte) / 127.5 - 1.0)
    }
}

/// What a model learns from.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// Its pixels.
    pub image: RgbImage,
    /// Its caption and its boxes.
    pub annotation: Annotation,
}
