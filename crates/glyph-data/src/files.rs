//! Users' files and folders.

use std::path::{Path, PathBuf};

use glyph_design::decode_text;
use walkdir::WalkDir;

use crate::DataError;
use crate::error::InFile;

/// Every file at or under `path` that is not hidden, in the same order on every machine.
pub(crate) fn files_under(path: &Path) -> Result<Vec<PathBuf>, DataError> {
    std::fs::metadata(path).in_file(path)?;
    let visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible);
    let entries: Vec<_> = entries.collect::<Result<_, _>>().in_file(path)?;
    Ok(entries.into_iter().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect())
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

pub(crate) fn read_text(path: &Path) -> Result<String, DataError> {
    decode_text(&std::fs::read(path).in_file(path)?).in_file(path)
}

/// The error starts with its line.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        format!("line {line}: {}", error.message())
    })
}
