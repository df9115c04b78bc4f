//! Writing samples as an imagefolder, in constant memory.

use std::io::{BufWriter, Write};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rayon::prelude::*;
use serde::Serialize;

use super::row::VERSION;
use crate::error::InFile;
use crate::{Annotation, DataError, Generator};

const SAMPLES_IN_A_FOLDER: u64 = 1000;

/// One of several equal parts of a dataset, which can each be written by another machine. It parses from `3/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Counts from 1.
    number: u32,
    of: u32,
}

impl Shard {
    /// All of a dataset.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// Its part of `count` samples.
    pub fn samples(self, count: u64) -> Range<u64> {
        let start = |number: u32| (u128::from(count) * u128::from(number) / u128::from(self.of)) as u64;
        start(self.number - 1)..start(self.number)
    }

    fn folder(self, dataset: &Path) -> PathBuf {
        let (train, Self { number, of }) = (dataset.join("train"), self);
        if self == Self::WHOLE { train } else { train.join(format!("{number:05}-of-{of:05}")) }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(number, of)| Some(Self { number: number.parse().ok()?, of: of.parse().ok()? }));
        shard.filter(|shard| (1..=shard.of).contains(&shard.number)).ok_or("give it as 3/8, the third of eight")
    }
}

#[derive(Serialize)]
struct Written {
    file_name: String,
    #[serde(flatten)]
    annotation: Annotation,
    index: u64,
    negative: usize,
    glyph_sdxl: u32,
}

impl Generator {
    /// Writes a shard of the first `count` samples, with their negatives, under `dataset/train`, and returns its folder.
    /// The folder appears whole or not at all, and replaces nothing. `observe` is told how many samples are done.
    pub fn write(
        &self,
        dataset: &Path,
        (count, shard): (u64, Shard),
        negatives: usize,
        mut observe: impl FnMut(u64) -> ControlFlow<()>,
    ) -> Result<PathBuf, DataError> {
        let (folder, samples) = (shard.folder(dataset), shard.samples(count));
        if samples.is_empty() {
            return Err(DataError::Settings("there is no sample to write; raise the count".into()));
        }
        // Only the other shards of the same division may be there: anything else would repeat samples.
        let division = format!("-of-{:05}", shard.of);
        let is_sibling = |path: &PathBuf| *path != folder && path.to_string_lossy().ends_with(&division);
        let present = dataset.join("train").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        if let Some(taken) = present.filter(|path| !is_sibling(path)).min() {
            return Err(DataError::file(&taken, "it exists already; choose another folder, or remove it"));
        }
        std::fs::create_dir_all(dataset).in_file(dataset)?;
        // Readers pass over a hidden folder.
        let hidden = tempfile::Builder::new().prefix(".unfinished-").tempdir_in(dataset).in_file(dataset)?;
        let (work, batch) = (hidden.path().join("shard"), 4 * rayon::current_num_threads());
        let table = std::fs::create_dir(&work).and_then(|()| std::fs::File::create(work.join("metadata.jsonl")));
        let mut table = BufWriter::new(table.in_file(&folder)?);
        for first in samples.clone().step_by(batch) {
            let indices = first..first.saturating_add(batch as u64).min(samples.end);
            let rows: Vec<_> =
                indices.clone().into_par_iter().map(|index| self.write_group(&work, index, negatives)).collect();
            for rows in rows {
                table.write_all(rows?.as_bytes()).in_file(&folder)?;
            }
            if observe(indices.end - samples.start).is_break() {
                return Err(DataError::Cancelled);
            }
        }
        table.into_inner().in_file(&folder)?;
        std::fs::create_dir_all(folder.parent().unwrap_or(dataset))
            .and_then(|()| std::fs::rename(work, &folder))
            .in_file(&folder)?;
        Ok(folder)
    }

    /// Saves the pictures, and returns their lines of metadata.
    fn write_group(&self, folder: &Path, index: u64, negatives: usize) -> Result<String, DataError> {
        let (subfolder, mut lines) = (format!("{:06}", index / SAMPLES_IN_A_FOLDER), String::new());
        std::fs::create_dir_all(folder.join(&subfolder)).in_file(folder)?;
        for (negative, sample) in self.group(index, negatives)?.into_iter().enumerate() {
            let file_name = format!("{subfolder}/{index:09}_{negative:02}.png");
            let (path, mut png) = (folder.join(&file_name), std::io::Cursor::new(Vec::new()));
            sample.image.write_to(&mut png, image::ImageFormat::Png).in_file(&path)?;
            std::fs::write(&path, png.get_ref()).in_file(&path)?;
            let row = Written { file_name, annotation: sample.annotation, index, negative, glyph_sdxl: VERSION };
            lines += &(serde_json::to_string(&row).in_file(&path)? + "\n");
        }
        Ok(lines)
    }
}
