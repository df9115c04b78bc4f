//! Loose pictures, annotated by a `metadata.jsonl` or `metadata.csv` in a folder above them, or by a `.txt` beside them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use unicode_normalization::UnicodeNormalization;

use super::row::Row;
use super::{Entry, PICTURES};
use crate::error::InFile;
use crate::files::{has_extension, read_text};
use crate::{Annotation, DataError};

/// Systems differ in their slashes and in how they compose accents.
pub(super) fn key(path: &Path) -> PathBuf {
    path.to_string_lossy().replace('\\', "/").nfc().collect::<String>().into()
}

pub(super) fn is_table(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("metadata")) && has_extension(file, &["jsonl", "csv"])
}

/// Each row, with its line. A spreadsheet must have the first of the usual `columns`.
pub(super) fn rows<Row: DeserializeOwned>(path: &Path, columns: &[&str]) -> Result<Vec<(usize, Row)>, DataError> {
    let text = read_text(path)?;
    if has_extension(path, &["jsonl"]) {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let parse = |(number, line)| {
            serde_json::from_str(line).map(|row| (number, row)).map_err(|it| format!("line {number}: {it}"))
        };
        return lines.map(parse).collect::<Result<_, _>>().in_file(path);
    }
    // A spreadsheet's separator depends on its country.
    let header = text.trim_start().lines().next().unwrap_or_default();
    let delimiter = header.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).trim(csv::Trim::All).flexible(true).from_reader(text.as_bytes());
    let header: csv::StringRecord = reader.headers().in_file(path)?.iter().map(str::to_lowercase).collect();
    if !header.iter().any(|column| column == columns[0]) {
        let reason = format!("its first line must name the columns, with {} among them", columns.join(" and "));
        return Err(DataError::file(path, reason));
    }
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.in_file(path)?;
        let line = record.position().map_or(0, |position| position.line() as usize);
        if record.iter().all(str::is_empty) {
            continue;
        }
        if record.len() != header.len() {
            let reason = format!("line {line} has {} cells, and the first line {}", record.len(), header.len());
            return Err(DataError::file(path, reason));
        }
        rows.push((line, record.deserialize(Some(&header)).in_file(path)?));
    }
    Ok(rows)
}

/// The pictures among `files`. If `lenient`, a picture may have a row for each of its captions, and may be missing.
pub(super) fn entries(files: &[PathBuf], lenient: bool) -> Result<Vec<Entry>, DataError> {
    let pictures = || files.iter().filter(|file| has_extension(file, &PICTURES));
    let mut annotations: BTreeMap<_, Option<Annotation>> = pictures().map(|file| (key(file), None)).collect();
    let mut missing = Vec::new();
    for table in files.iter().filter(|file| is_table(file)) {
        for (line, row) in rows::<Row>(table, &["file_name", "text"])? {
            let fault = |reason: &str| DataError::file(table, format!("line {line}: {reason}"));
            let name = row.file_name.clone().ok_or_else(|| fault("it has no file_name"))?;
            let path = key(&table.with_file_name(&name));
            if lenient && !annotations.contains_key(&path) {
                annotations.insert(path.clone(), None);
                missing.push(path.clone());
            }
            match annotations.get_mut(&path) {
                None => return Err(fault(&format!("{name} is not a PNG, JPEG or WebP picture in this folder"))),
                Some(Some(known)) if lenient => {
                    known.caption += &format!("\n{}", row.into_annotation().map_err(|reason| fault(&reason))?.caption);
                }
                Some(Some(_)) => return Err(fault(&format!("{name} is listed twice"))),
                Some(annotation) => *annotation = Some(row.into_annotation().map_err(|reason| fault(&reason))?),
            }
        }
    }
    let entry = |file: &PathBuf| {
        let (mut annotation, beside) =
            (annotations.remove(&key(file)).flatten().unwrap_or_default(), file.with_extension("txt"));
        if annotation.caption.is_empty() && beside.is_file() {
            annotation.caption = read_text(&beside)?.trim().into();
        }
        Ok(Entry { name: file.clone(), member: None, annotation })
    };
    pictures().chain(&missing).map(entry).collect()
}
