//! What a model is asked to draw while it is judged: a user's captions, or whole designs.

use std::path::{Path, PathBuf};

use glyph_design::Design;
use serde::Deserialize;

use crate::DataError;
use crate::error::InFile;
use crate::files::{files_under, has_extension, read_text};

/// Never empty.
pub enum Prompts {
    /// They have no text yet.
    Captions(Vec<String>),
    /// Each with its file.
    Designs(Vec<(PathBuf, Design)>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listed {
    Bare(String),
    Row { caption: String },
}

impl Prompts {
    /// A folder of design files; a JSON list of captions, or of rows that have a `caption`; or a caption on each line.
    pub fn open(path: &Path) -> Result<Self, DataError> {
        let empty = || DataError::file(path, "there is no prompt in it");
        if path.is_dir() {
            let files = files_under(path)?.into_iter().filter(|file| has_extension(file, &["json"]));
            let read = |file: PathBuf| Design::open(&file).in_file(&file).map(|(design, _)| (file, design));
            let designs: Vec<_> = files.map(read).collect::<Result<_, _>>()?;
            return if designs.is_empty() { Err(empty()) } else { Ok(Self::Designs(designs)) };
        }
        let text = read_text(path)?;
        let listed = match has_extension(path, &["json"]) && !text.trim().is_empty() {
            true => {
                serde_json::from_str(&text).map_err(|it| format!("it is not a list of captions: {it}")).in_file(path)?
            }
            false => text.split(['\n', '\r']).map(|line| Listed::Bare(line.into())).collect::<Vec<_>>(),
        };
        let captions = listed.iter().map(|(Listed::Bare(caption) | Listed::Row { caption })| caption.trim());
        let captions: Vec<_> = captions.filter(|it| !it.is_empty()).map(String::from).collect();
        if captions.is_empty() { Err(empty()) } else { Ok(Self::Captions(captions)) }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Captions(captions) => captions.len(),
            Self::Designs(designs) => designs.len(),
        }
    }

    /// Of what they say.
    pub fn digest(&self) -> String {
        let all = match self {
            Self::Captions(captions) => serde_json::json!(captions),
            Self::Designs(designs) => designs.iter().map(|(_, design)| serde_json::json!(design)).collect(),
        };
        crate::provenance::digest(all.to_string())
    }
}
