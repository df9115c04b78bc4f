//! `metrics.csv`: one row a step, written as training goes.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use crate::{Report, TrainError};

/// Each term of the loss follows these.
const COLUMNS: &str = "step,loss,rate,gradient_norm,seconds";

pub struct Metrics {
    file: File,
    path: PathBuf,
}

impl Metrics {
    /// Opens the log and locks it, which keeps a second run out of the folder.
    pub fn open(folder: &Path) -> Result<Self, TrainError> {
        let path = folder.join("metrics.csv");
        let file = File::options().read(true).append(true).create(true).open(&path).map_err(TrainError::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { file, path }),
            Err(TryLockError::Error(cause)) => Err(TrainError::Io { path, cause }),
            Err(TryLockError::WouldBlock) => {
                Err(TrainError::Folder { folder: folder.into(), reason: "another run is using it" })
            }
        }
    }

    /// Drops the rows after `step`, which are about to be run again.
    pub fn rewind(&mut self, step: usize) -> Result<(), TrainError> {
        let mut text = String::new();
        self.file.read_to_string(&mut text).map_err(TrainError::io(&self.path))?;
        if !text.is_empty() && !text.starts_with(COLUMNS) {
            let folder = self.path.parent().unwrap_or(&self.path).into();
            return Err(TrainError::Folder { folder, reason: "its metrics.csv is not from a training run" });
        }
        let kept = text.split_inclusive('\n').take(if step == 0 { 0 } else { step + 1 });
        self.file.set_len(kept.map(|row| row.len() as u64).sum()).map_err(TrainError::io(&self.path))
    }

    pub fn append(&mut self, report: &Report) -> Result<(), TrainError> {
        let (names, values): (String, String) =
            report.terms.iter().map(|(name, value)| (format!(",{name}"), format!(",{value}"))).unzip();
        let Report { step, loss, rate, gradient_norm, seconds, .. } = report;
        let mut rows = format!("{step},{loss},{rate:.3e},{gradient_norm},{seconds:.3}{values}\n");
        if self.file.metadata().map_err(TrainError::io(&self.path))?.len() == 0 {
            rows.insert_str(0, &format!("{COLUMNS}{names}\n"));
        }
        self.file.write_all(rows.as_bytes()).map_err(TrainError::io(&self.path))
    }
}
