//! What a model's file says about it, besides its weights.

use std::collections::HashMap;

use glyph_design::FontMetrics;
use glyph_nn::TensorFile;
use serde::{Deserialize, Serialize};

use crate::NanoError;
use crate::sheet::Glyph;

const FORMAT: &str = "glyph-sdxl nano 2";

/// The fonts and the caption words that a model was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// In the order of their tokens. The first that has all of a text is its default.
    pub fonts: Vec<FontMetrics>,
    /// The characters that have a row in the network's memory, in order, as runs of one font.
    pub remembered: Vec<(usize, String)>,
    /// The words for each motif.
    pub motifs: Vec<Vec<String>>,
    /// The words for each colour.
    pub colors: Vec<Vec<String>>,
}

impl Catalog {
    pub(crate) fn of(file: &TensorFile) -> Result<Self, NanoError> {
        let refuse = |reason: String| NanoError::Format { path: file.path().into(), reason };
        match file.metadata("format") {
            Some(FORMAT) => {}
            Some(other) => return Err(refuse(format!("its format is {other:?}, not {FORMAT:?}"))),
            None => return Err(refuse("it names no format".into())),
        }
        let catalog: Self = serde_json::from_str(file.metadata("catalog").unwrap_or_default())
            .map_err(|error| refuse(error.to_string()))?;
        if catalog.fonts.is_empty() { Err(refuse("it has no fonts".into())) } else { Ok(catalog) }
    }

    /// The glyph of each row of the memory.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Glyph> {
        self.remembered.iter().flat_map(|(font, characters)| characters.chars().map(|character| (*font, character)))
    }

    /// As safetensors metadata.
    pub fn to_metadata(&self) -> HashMap<String, String> {
        let catalog = serde_json::to_string(self).expect("a catalog is plain data");
        HashMap::from([("format".into(), FORMAT.into()), ("catalog".into(), catalog)])
    }
}
