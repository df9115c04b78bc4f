//! The fonts that Glyph-SDXL has tokens for.

use std::path::Path;

use glyph_design::{DesignError, Language, PlacedBox, Warning, nearest_names};
use serde_json::{Map, Value};

use crate::SdxlError;
use crate::config_file::read_config;

/// The places in the authors' table of the Latin fonts that they also trained on Russian.
#[rustfmt::skip]
const WITH_CYRILLIC: [usize; 160] = [
    3, 6, 10, 15, 18, 22, 24, 28, 31, 34, 35, 36, 37, 41, 44, 45, 50, 52, 53, 55, 57, 58, 69, 71, 72, 83, 85, 87,
    88, 91, 99, 106, 109, 114, 115, 116, 119, 123, 129, 130, 139, 140, 142, 143, 144, 153, 156, 163, 164, 167, 168,
    169, 172, 173, 174, 180, 184, 187, 190, 192, 193, 194, 196, 197, 203, 207, 209, 210, 216, 217, 218, 219, 220,
    223, 228, 230, 234, 235, 239, 241, 242, 244, 245, 247, 248, 249, 251, 261, 263, 264, 268, 270, 275, 276, 278,
    285, 288, 299, 300, 303, 308, 314, 318, 320, 321, 325, 329, 331, 332, 335, 340, 341, 344, 345, 352, 353, 364,
    366, 370, 375, 380, 385, 386, 388, 389, 390, 392, 399, 401, 407, 411, 413, 417, 427, 428, 430, 431, 433, 435,
    436, 437, 439, 440, 460, 463, 464, 466, 467, 468, 469, 475, 477, 478, 485, 488, 491, 497, 498, 505, 507,
];

/// Font names, in the order of their tokens.
#[derive(Clone, Debug)]
pub struct FontTable(Vec<String>);

fn prefix(language: Language) -> &'static str {
    match language {
        Language::Chinese => "cn-",
        Language::Japanese => "jp-",
        Language::Korean => "kr-",
        _ => "en-",
    }
}

impl FontTable {
    /// Reads the table in the authors' folder.
    pub fn open(glyph: &Path) -> Result<Self, SdxlError> {
        let table: Map<String, Value> = read_config(&glyph.join("assets/multilingual_10-lang_idx.json"), Value::Null)?;
        Ok(Self(table.into_iter().map(|(name, _)| name).collect()))
    }

    /// In order.
    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// The place of a box's font, or of the first one for its language.
    pub(super) fn choose(&self, placed: &PlacedBox, warnings: &mut Vec<Warning>) -> Result<usize, DesignError> {
        let (number, script) = (placed.number, Language::of_script(&placed.text));
        let suits = |index: usize, name: &str| match script {
            // Han without kana could as well be Japanese.
            Language::Chinese => name.starts_with("cn-") || name.starts_with("jp-"),
            Language::Russian => WITH_CYRILLIC.contains(&index),
            _ => name.starts_with(prefix(script)) || !placed.text.contains(char::is_alphabetic),
        };
        let Some(font) = placed.font.clone() else {
            let first = |language| self.0.iter().position(|name| name.starts_with(prefix(language)));
            // A design's language does not hold for a box that is plainly in another script.
            let stated =
                first(placed.language).filter(|&index| script == Language::English || suits(index, &self.0[index]));
            return Ok(stated.or(first(script)).unwrap_or(0));
        };
        let Some(index) = self.0.iter().position(|name| *name == font) else {
            return Err(DesignError::UnknownFont {
                number,
                nearest: nearest_names(&font, self.0.iter().map(String::as_str), 3),
                font,
            });
        };
        if !suits(index, &font) {
            warnings.push(Warning::OtherScript { number, font, language: script });
        }
        Ok(index)
    }
}
