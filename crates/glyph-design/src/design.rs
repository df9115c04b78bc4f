use unicode_normalization::UnicodeNormalization;

use crate::arrange::arrange;
use crate::{Color, DesignError, Language, Rect, Size, Warning};

/// Some text, and optionally where and how it is drawn.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TextBox {
    /// A newline starts a new line.
    pub text: String,
    /// Without one, the box is laid out for you.
    pub rect: Option<Rect>,
    /// Without one, the model chooses a colour that reads well.
    pub color: Option<Color>,
    /// One of the model's fonts.
    pub font: Option<String>,
    /// Overrides the design's.
    pub language: Option<Language>,
}

impl TextBox {
    /// A box that leaves everything else to the model.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), rect: None, color: None, font: None, language: None }
    }

    /// `[left, top, width, height]` in fractions of the canvas.
    pub fn at(self, rect: [f64; 4]) -> Self {
        Self { rect: Some(rect.into()), ..self }
    }

    /// `#rrggbb`, `#rgb` or a CSS name.
    pub fn color(self, color: &str) -> Result<Self, DesignError> {
        Ok(Self { color: Some(color.parse()?), ..self })
    }

    /// Sets the font.
    pub fn font(self, font: impl Into<String>) -> Self {
        Self { font: Some(font.into()), ..self }
    }

    /// Sets the language.
    pub fn language(self, language: Language) -> Self {
        Self { language: Some(language), ..self }
    }
}

/// What a poster shows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Design {
    /// Describes the background.
    pub caption: String,
    /// In the order in which they are drawn.
    pub boxes: Vec<TextBox>,
    /// Without one, the model's own.
    pub size: Option<Size>,
    /// Chooses among the pictures that fit the design.
    pub seed: u64,
    /// Without one, each box's script decides.
    pub language: Option<Language>,
}

/// A checked box that has its place and its language.
#[derive(Clone, Debug, PartialEq)]
pub struct PlacedBox {
    /// Counts from 1.
    pub number: usize,
    /// In NFC, with `\n` between lines.
    pub text: String,
    /// On the canvas.
    pub rect: Rect,
    /// As the design has it.
    pub color: Option<Color>,
    /// As the design names it.
    pub font: Option<String>,
    /// Its own, the design's, or that of its script.
    pub language: Language,
}

impl Design {
    /// The most bytes in a caption.
    pub const CAPTION_LIMIT: usize = 4000;

    /// The most boxes.
    pub const BOX_LIMIT: usize = 1000;

    /// A background with no text yet.
    pub fn new(caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..Self::default() }
    }

    /// Adds a box.
    pub fn text(mut self, text_box: TextBox) -> Self {
        self.boxes.push(text_box);
        self
    }

    /// Sets the size in pixels.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { size: Some(Size::new(width, height)), ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Requires a caption, or a negative prompt, to be within the limit.
    pub fn check_caption(caption: &str) -> Result<(), DesignError> {
        let (bytes, limit) = (caption.len(), Self::CAPTION_LIMIT);
        if bytes <= limit { Ok(()) } else { Err(DesignError::CaptionTooLong { bytes, limit }) }
    }

    /// The caption in NFC.
    pub fn composed_caption(&self) -> String {
        self.caption.nfc().collect()
    }

    /// Checks what does not depend on a model, and gives every box a place.
    pub fn place(&self, canvas: Size, warnings: &mut Vec<Warning>) -> Result<Vec<PlacedBox>, DesignError> {
        Self::check_caption(&self.caption)?;
        if self.boxes.len() > Self::BOX_LIMIT {
            return Err(DesignError::TooManyBoxes { found: self.boxes.len(), limit: Self::BOX_LIMIT });
        }
        let texts: Vec<String> = self.boxes.iter().map(|it| it.text.replace("\r\n", "\n").nfc().collect()).collect();
        let mut rects = Vec::new();
        for (text_box, number) in self.boxes.iter().zip(1..) {
            if text_box.text.trim().is_empty() {
                return Err(DesignError::NoText { number });
            }
            let rect = text_box.rect.map(|rect| rect.on_canvas(number)).transpose()?;
            if rect != text_box.rect {
                warnings.push(Warning::Cropped { number });
            }
            rects.push(rect);
        }
        let placed = arrange(&texts, &rects, canvas).into_iter().zip(texts).zip(&self.boxes).zip(1..);
        let placed = placed.map(|(((rect, text), text_box), number)| {
            let language = text_box.language.or(self.language).unwrap_or_else(|| Language::of_script(&text));
            PlacedBox { number, text, rect, color: text_box.color, font: text_box.font.clone(), language }
        });
        Ok(placed.collect())
    }

    /// The design at this size, with every box given the place that it gets there.
    pub fn pinned(&self, canvas: Size) -> Result<Self, DesignError> {
        let placed = self.place(canvas, &mut Vec::new())?;
        let boxes = self.boxes.iter().zip(placed).map(|(it, placed)| TextBox { rect: Some(placed.rect), ..it.clone() });
        Ok(Self { boxes: boxes.collect(), size: Some(canvas), ..self.clone() })
    }
}
