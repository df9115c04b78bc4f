use std::fmt;

use crate::{Color, Language, Size, TableColor};

/// Something that will not come out as the design asks. `number` counts boxes from 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The file has a key that means nothing.
    UnknownKey {
        /// The box, from 1.
        number: Option<usize>,
        /// As the file spells it.
        key: String,
        /// What may have been meant.
        nearest: String,
    },
    /// A box reaches past the canvas.
    Cropped {
        /// The box, from 1.
        number: usize,
    },
    /// A box cannot hold its text at a size that can be read.
    TooSmall {
        /// The box, from 1.
        number: usize,
        /// A size that would do, in pixels.
        needed: Size,
        /// The poster's size.
        canvas: Size,
    },
    /// The embedded model lacks one of the authors' fonts.
    FontReplaced {
        /// The box, from 1.
        number: usize,
        /// As the design names it.
        font: String,
        /// What is used instead.
        replacement: String,
    },
    /// A font is meant for another script than its text.
    OtherScript {
        /// The box, from 1.
        number: usize,
        /// As the design names it.
        font: String,
        /// That of the script.
        language: Language,
    },
    /// The model has not seen a character in this font.
    Untrained {
        /// The box, from 1.
        number: usize,
        /// As the design names it.
        font: String,
        /// The first such.
        character: char,
    },
    /// SDXL has no token for a colour.
    ColorChanged {
        /// The box, from 1.
        number: usize,
        /// As the design has it.
        color: Color,
        /// What is used instead.
        replacement: TableColor,
    },
    /// A box is too thin for SDXL's coarsest level.
    MissesCells {
        /// The box, from 1.
        number: usize,
    },
    /// There is a negative prompt, but no guidance.
    NegativeIgnored,
    /// The sampler cannot take away all the noise in so few steps.
    StartsLate {
        /// The one that it starts at.
        timestep: usize,
    },
    /// A small model has no guidance.
    GuidanceIgnored,
    /// A table has no text for a box.
    Untranslated {
        /// The box, from 1.
        number: usize,
    },
    /// A PNG's record is not enough to repeat it.
    DrawnAfresh,
    /// A picture's colour profile cannot be used.
    ProfileDropped,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnknownKey { number, key, nearest } => {
                number.iter().try_for_each(|number| write!(f, "box {number}: "))?;
                write!(f, "unknown key {key:?} is ignored; the nearest known one is {nearest:?}")
            }
            Self::Cropped { number } => write!(f, "box {number} reaches past the canvas, and is cut to it"),
            Self::TooSmall { number, needed, canvas } => {
                let fraction = |part: u32, whole: u32| (f64::from(part) * 100.0 / f64::from(whole)).ceil() / 100.0;
                let (width, height) = (fraction(needed.width, canvas.width), fraction(needed.height, canvas.height));
                write!(
                    f,
                    "box {number} is too small for its text; {needed} pixels (width {width}, height {height}) would do"
                )
            }
            Self::FontReplaced { number, font, replacement } => {
                write!(f, "box {number}: this model lacks the font {font:?}, and uses {replacement}")
            }
            Self::OtherScript { number, font, language } => {
                write!(f, "box {number}: the font {font:?} is meant for another script than this text's ({language})")
            }
            Self::Untrained { number, font, character } => {
                write!(f, "box {number}: the model was not trained on {character:?} in the font {font:?}")
            }
            Self::ColorChanged { number, color, replacement } => {
                write!(
                    f,
                    "box {number}: {color} is not in SDXL's table, and becomes {} ({})",
                    replacement.name(),
                    replacement.color()
                )
            }
            Self::MissesCells { number } => write!(
                f,
                "box {number} is so thin that most of SDXL's attention misses it; make it 32 pixels a side, or use --grow-boxes"
            ),
            Self::GuidanceIgnored => {
                f.write_str("this model has no guidance, so neither it nor a negative prompt has any effect")
            }
            Self::Untranslated { number } => write!(f, "box {number} has no translation, and keeps the design's text"),
            Self::DrawnAfresh => f.write_str(
                "this picture also came from another picture, model or noise file; its design is drawn afresh, and will look different",
            ),
            Self::ProfileDropped => {
                f.write_str("the picture's colour profile is CMYK or damaged, so its colours are taken to be sRGB")
            }
            Self::StartsLate { timestep } => write!(
                f,
                "with so few steps this sampler starts at timestep {timestep} of 999, and leaves noise; use its -trailing form"
            ),
            Self::NegativeIgnored => f.write_str("the negative prompt has no effect unless guidance is above 1"),
        }
    }
}
