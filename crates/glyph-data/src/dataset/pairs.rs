//! Pairs of pictures of which one is preferred, with Pick-a-Pic's columns (Kirstain et al. 2023).

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use image::RgbImage;
use serde::Deserialize;

use super::imagefolder::{is_table, key, rows};
use super::{PICTURES, decode};
use crate::DataError;
use crate::error::InFile;
use crate::files::{files_under, has_extension};
use crate::provenance::digest;

#[derive(Deserialize)]
struct Row {
    caption: String,
    jpg_0: String,
    jpg_1: String,
    label_0: f32,
    label_1: f32,
    /// `false`, in any of the ways in which programs write it, marks a pair that nobody has judged.
    has_label: Option<serde_json::Value>,
}

/// Two pictures of one caption.
#[derive(Clone, Debug)]
pub struct Pair {
    /// What both were asked to show.
    pub caption: String,
    /// 1 if the first is better, 0 if the second is, and a half for a tie.
    pub label: f32,
    /// One over the number of pairs that have this caption.
    pub weight: f32,
    files: [PathBuf; 2],
}

impl Pair {
    /// Reads both, upright and on white.
    pub fn pictures(&self) -> Result<[RgbImage; 2], DataError> {
        let read = |file: &PathBuf| decode(&std::fs::read(file).in_file(file)?).in_file(file);
        Ok([read(&self.files[0])?, read(&self.files[1])?])
    }
}

/// A folder of pictures, with a `metadata.jsonl` or `metadata.csv` that pairs them.
pub struct Pairs {
    /// To learn from.
    pub training: Vec<Pair>,
    /// None has the caption of one of those.
    pub held_out: Vec<Pair>,
}

impl Pairs {
    /// Checks every row, and reads no pixels. The last `held_out` pairs are set aside.
    pub fn open(folder: &Path, held_out: usize) -> Result<Self, DataError> {
        let (files, mut pairs) = (files_under(folder)?, Vec::new());
        let pictures: BTreeMap<_, _> =
            files.iter().filter(|file| has_extension(file, &PICTURES)).map(|file| (key(file), file)).collect();
        for table in files.iter().filter(|file| is_table(file)) {
            for (line, row) in rows::<Row>(table, &["jpg_0", "jpg_1", "caption", "label_0", "label_1"])? {
                let says = row.has_label.map(|it| it.to_string().trim_matches('"').to_lowercase());
                if matches!(says.as_deref(), Some("false" | "0")) {
                    continue;
                }
                let fault = |reason: String| DataError::file(table, format!("line {line}: {reason}"));
                if !(0.0..=1.0).contains(&row.label_0) || !(0.999..=1.001).contains(&(row.label_0 + row.label_1)) {
                    return Err(fault("its labels must be from 0 to 1 and add up to 1; a tie is 0.5 twice".into()));
                }
                let find = |name: &String| {
                    let found = pictures.get(&key(&table.with_file_name(name))).map(PathBuf::from);
                    found.ok_or_else(|| fault(format!("{name} is not a PNG, JPEG or WebP picture in this folder")))
                };
                let files = [find(&row.jpg_0)?, find(&row.jpg_1)?];
                pairs.push(Pair { caption: row.caption, label: row.label_0, weight: 1.0, files });
            }
        }
        if pairs.is_empty() {
            return Err(DataError::file(folder, "no metadata.jsonl or metadata.csv there lists a labelled pair"));
        }
        let mut counts = HashMap::<_, f32>::new();
        pairs.iter().for_each(|pair| *counts.entry(pair.caption.clone()).or_default() += 1.0);
        pairs.iter_mut().for_each(|pair| pair.weight /= counts[&pair.caption]);
        let held_out = pairs.split_off(pairs.len().saturating_sub(held_out));
        held_out.iter().for_each(|pair| _ = counts.remove(&pair.caption));
        pairs.retain(|pair| counts.contains_key(&pair.caption));
        if pairs.is_empty() {
            return Err(DataError::file(
                folder,
                "`validation.samples` takes every caption there, and leaves none to train on",
            ));
        }
        Ok(Self { training: pairs, held_out })
    }

    /// Of every row, and every picture's length in bytes.
    pub fn digest(&self) -> Result<String, DataError> {
        let of = |Pair { caption, label, files, .. }: &Pair| {
            let length = |file: &PathBuf| file.metadata().map(|it| it.len()).in_file(file);
            Ok(digest(serde_json::json!([caption, label, length(&files[0])?, length(&files[1])?]).to_string()))
        };
        self.training.iter().chain(&self.held_out).map(of).collect::<Result<String, DataError>>().map(digest)
    }
}
