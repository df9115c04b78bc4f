use std::fmt;

use crate::{Color, Language, Size, TableColor};

/// Something that will not come out as the design asks. `number` counts boxes from 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Warning {
    UnknownKey { number: Option<usize>, key: String, nearest: String },
    Cropped { number: usize },
    TooSmall { number: usize, needed: Size, canvas: Size },
    FontReplaced { number: usize, font: String, replacement: String },
    OtherScript { number: usize, font: String, language: Language },
    Untrained { number: usize, font: String, character: char },
    ColorChanged { number: usize, color: Color, replacement: TableColor },
    MissesCells { number: usize },
    NegativeIgnored,
    GuidanceIgnored,
    Untranslated { number: usize },
    DrawnAfresh,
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
            Self::NegativeIgnored => f.write_str("the negative prompt has no effect unless guidance is above 1"),
        }
    }
}
