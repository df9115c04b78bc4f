//! A CSV file with one row for a step, written as training goes.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::TrainError;

pub struct Log {
    path: PathBuf,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Nothing if there is no file.
    pub fn text(&self) -> Result<String, TrainError> {
        if self.path.exists() {
            std::fs::read_to_string(&self.path).map_err(TrainError::io(&self.path))
        } else {
            Ok(String::new())
        }
    }

    /// Drops the rows after `step`, which are about to be run again, and any that was cut short.
    pub fn rewind(&self, step: usize) -> Result<(), TrainError> {
        let text = self.text()?;
        let stays = |(index, row): &(usize, &str)| {
            let number = row.split(',').next().and_then(|cell| cell.parse::<usize>().ok());
            row.ends_with('\n') && if *index == 0 { step > 0 } else { number.is_some_and(|number| number <= step) }
        };
        match text.split_inclusive('\n').enumerate().take_while(stays).map(|(_, row)| row.len()).sum::<usize>() {
            all if all == text.len() => Ok(()),
            kept => self.open().and_then(|file| file.set_len(kept as u64)).map_err(TrainError::io(&self.path)),
        }
    }

    pub fn append<'a>(&self, step: usize, cells: impl IntoIterator<Item = (&'a str, f32)>) -> Result<(), TrainError> {
        let cells = cells.into_iter().map(|(name, value)| (name, value.to_string()));
        let (names, values): (Vec<_>, Vec<_>) = [("step", step.to_string())].into_iter().chain(cells).unzip();
        let write = || {
            let mut table = csv::Writer::from_writer(self.open()?);
            if table.get_ref().metadata()?.len() == 0 {
                table.write_record(names)?;
            }
            table.write_record(values)?;
            table.into_inner().map_err(|error| error.into_error())?.flush()
        };
        write().map_err(TrainError::io(&self.path))
    }

    fn open(&self) -> std::io::Result<File> {
        File::options().append(true).create(true).open(&self.path)
    }
}
