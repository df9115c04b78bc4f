use crate::Size;

/// A design that cannot be drawn. `number` counts boxes from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DesignError {
    /// The file cannot be read.
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    /// It is not JSON, or not of the right form.
    #[error("not a design file: {0}")]
    Syntax(String),
    /// The same for a table of translations.
    #[error("not a table of translations: {0}")]
    Table(String),
    /// Two lists differ in length.
    #[error("`{key}` has {found} entries, but `texts` has {texts}")]
    Count {
        /// As the file spells it.
        key: &'static str,
        /// How many there are.
        found: usize,
        /// How many texts there are.
        texts: usize,
    },
    /// This text is no colour.
    #[error("{0:?} is not an opaque colour; write #rrggbb, #rgb or a CSS name")]
    Color(String),
    /// This text is no language.
    #[error("unknown language {0:?}; choose en, fr, es, de, pt, it, ru, zh, ja or ko")]
    Language(String),
    /// This text is no size.
    #[error("{0:?} is not a size; write WIDTHxHEIGHT in pixels, such as 512x768")]
    SizeSyntax(String),
    /// The canvas is too small or too large.
    #[error("the size {size} is outside this model's range of {least} to {most} pixels a side")]
    SizeRange {
        /// What was asked for.
        size: Size,
        /// The shortest side allowed.
        least: u32,
        /// The longest.
        most: u32,
    },
    /// The caption, or the negative prompt, is too long.
    #[error("the caption has {bytes} bytes, and the limit is {limit}")]
    CaptionTooLong {
        /// Its length in UTF-8.
        bytes: usize,
        /// The most allowed.
        limit: usize,
    },
    /// There are too many boxes.
    #[error("it has {found} boxes, and the limit is {limit}")]
    TooManyBoxes {
        /// How many there are.
        found: usize,
        /// The most allowed.
        limit: usize,
    },
    /// There is text, and only plain SDXL to draw it.
    #[error("it has text, which SDXL cannot spell without the Glyph-SDXL-v2 weights; give their folder as --glyph")]
    NoGlyphWeights,
    /// A box's style is at fault.
    #[error("box {number}: {cause}")]
    Style {
        /// The box, from 1.
        number: usize,
        /// What went wrong.
        cause: Box<DesignError>,
    },
    /// A box is blank.
    #[error("box {number} has no text")]
    NoText {
        /// The box, from 1.
        number: usize,
    },
    /// A box's width or height is not above zero.
    #[error("box {number} has no area")]
    NoArea {
        /// The box, from 1.
        number: usize,
    },
    /// A box is not four numbers.
    #[error("box {number} is not [left, top, width, height]")]
    NotFour {
        /// The box, from 1.
        number: usize,
    },
    /// A box's numbers are far too large.
    #[error(
        "box {number} looks like pixels or percent; write [left, top, width, height] in fractions of the canvas, from 0 to 1"
    )]
    NotFractions {
        /// The box, from 1.
        number: usize,
    },
    /// No part of a box can be seen.
    #[error("box {number} is wholly off the canvas")]
    OffCanvas {
        /// The box, from 1.
        number: usize,
    },
    /// There is too much text.
    #[error("box {number} takes the text over this model's limit: the design needs {needed} {unit}, and {limit} fit")]
    TooLong {
        /// The box, from 1.
        number: usize,
        /// What the whole design takes.
        needed: usize,
        /// The most allowed.
        limit: usize,
        /// What is counted.
        unit: &'static str,
    },
    /// The model cannot draw a character.
    #[error("box {number}: this model never learned {character:?} (U+{:04X})", *character as u32)]
    UnknownCharacter {
        /// The box, from 1.
        number: usize,
        /// The first such.
        character: char,
    },
    /// The model has no such font.
    #[error("box {number}: unknown font {font:?}; the nearest are {}", nearest.join(", "))]
    UnknownFont {
        /// The box, from 1.
        number: usize,
        /// As the design names it.
        font: String,
        /// What may have been meant.
        nearest: Vec<String>,
    },
    /// A box's text cannot fit on the canvas.
    #[error(
        "box {number}: its text would run off the canvas even at the smallest size; shorten it or enlarge the canvas"
    )]
    Overflow {
        /// The box, from 1.
        number: usize,
    },
}
