use crate::Size;

/// A design that cannot be drawn. `number` counts boxes from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DesignError {
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    #[error("not a design file: {0}")]
    Syntax(String),
    #[error("not a table of translations: {0}")]
    Table(String),
    #[error("`{key}` has {found} entries, but `texts` has {texts}")]
    Count { key: &'static str, found: usize, texts: usize },
    #[error("{0:?} is not an opaque colour; write #rrggbb, #rgb or a CSS name")]
    Color(String),
    #[error("unknown language {0:?}; choose en, fr, es, de, pt, it, ru, zh, ja or ko")]
    Language(String),
    #[error("{0:?} is not a size; write WIDTHxHEIGHT in pixels, such as 512x768")]
    SizeSyntax(String),
    #[error("the size {size} is outside this model's range of {least} to {most} pixels a side")]
    SizeRange { size: Size, least: u32, most: u32 },
    #[error("the caption has {bytes} bytes, and the limit is {limit}")]
    CaptionTooLong { bytes: usize, limit: usize },
    #[error("box {number}: {cause}")]
    Style { number: usize, cause: Box<DesignError> },
    #[error("box {number} has no text")]
    NoText { number: usize },
    #[error("box {number} has no area")]
    NoArea { number: usize },
    #[error("box {number} is not [left, top, width, height] in fractions of the canvas, from 0 to 1")]
    NotFractions { number: usize },
    #[error("box {number} is wholly off the canvas")]
    OffCanvas { number: usize },
    #[error("box {number} takes the text over this model's limit: the design needs {needed} {unit}, and {limit} fit")]
    TooLong { number: usize, needed: usize, limit: usize, unit: &'static str },
    #[error("box {number}: this model never learned {character:?} (U+{:04X})", *character as u32)]
    UnknownCharacter { number: usize, character: char },
    #[error("box {number}: unknown font {font:?}; the nearest are {}", nearest.join(", "))]
    UnknownFont { number: usize, font: String, nearest: Vec<String> },
    #[error(
        "box {number}: its text would run off the canvas even at the smallest size; shorten it or enlarge the canvas"
    )]
    Overflow { number: usize },
}
