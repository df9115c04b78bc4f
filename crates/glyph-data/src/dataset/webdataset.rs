//! A tar file in which members that are named alike up to the first dot make one sample.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use glyph_design::decode_text;

use super::row::Row;
use super::{Entry, PICTURES};
use crate::DataError;
use crate::error::InFile;
use crate::files::has_extension;

/// The most bytes in a caption or a row of metadata.
const TEXT_LIMIT: u64 = 1 << 20;

#[derive(Default)]
struct Members {
    picture: Option<(PathBuf, Range<u64>)>,
    caption: Option<String>,
    row: Row,
}

pub(super) fn entries(shard: &Path) -> Result<Vec<Entry>, DataError> {
    let file = std::fs::File::open(shard).in_file(shard)?;
    let (size, mut archive) = (file.metadata().in_file(shard)?.len(), tar::Archive::new(file));
    let damaged = |_| DataError::file(shard, "it is damaged, or not a plain tar file");
    let mut samples = BTreeMap::<PathBuf, Members>::new();
    for member in archive.entries_with_seek().map_err(damaged)? {
        let member = member.map_err(damaged)?;
        let name = shard.join(member.path().map_err(damaged)?);
        let bytes = member.raw_file_position()..member.raw_file_position().saturating_add(member.size());
        if bytes.end > size {
            return Err(DataError::file(shard, "it is cut short"));
        }
        let file_name = name.file_name().unwrap_or_default().to_string_lossy();
        // A name that starts with a dot is a system's own.
        let key = file_name.split('.').next().filter(|key| !key.is_empty() && member.header().entry_type().is_file());
        let Some(key) = key else { continue };
        let sample = samples.entry(name.with_file_name(key)).or_default();
        let read_text = || {
            let mut text = Vec::new();
            match member.take(TEXT_LIMIT + 1).read_to_end(&mut text).in_file(&name)? as u64 > TEXT_LIMIT {
                true => Err(DataError::file(&name, "it is larger than 1 MiB")),
                false => decode_text(&text).in_file(&name),
            }
        };
        if has_extension(&name, &PICTURES) && sample.picture.is_some() {
            return Err(DataError::file(&name, "its sample has another picture too"));
        } else if has_extension(&name, &PICTURES) {
            sample.picture = Some((name.clone(), bytes));
        } else if has_extension(&name, &["txt"]) {
            sample.caption = Some(read_text()?);
        } else if has_extension(&name, &["json"]) {
            sample.row = serde_json::from_str(&read_text()?).in_file(&name)?;
        }
    }
    let entry = |(key, Members { picture, caption, mut row }): (PathBuf, _)| {
        let (name, bytes) =
            picture.ok_or_else(|| DataError::file(&key, "this sample has no PNG, JPEG or WebP picture"))?;
        row.text = caption.or(row.text);
        Ok(Entry { annotation: row.into_annotation().in_file(&name)?, name, member: Some((shard.into(), bytes)) })
    };
    samples.into_iter().map(entry).collect()
}
