//! A run's readings so far: a line of JSON that says what the run is, and then one for each case.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{IMAGES, Outcome, REPORTS};
use crate::Error;

const NAME: &str = "readings.jsonl";
const FORMAT: &str = "glyph-sdxl readings 1";

pub struct Journal {
    path: PathBuf,
    file: Mutex<File>,
    earlier: HashMap<String, Outcome>,
}

impl Journal {
    /// Refuses a folder that is in use, that holds another run, or in which a run would replace somebody else's files.
    pub fn claim(folder: &Path, mut run: Value) -> Result<Self, Error> {
        let path = folder.join(NAME);
        let drawn = (run["subject"] != "images").then_some(IMAGES);
        if let Some(name) = REPORTS.into_iter().chain(drawn).find(|name| folder.join(name).exists() && !path.exists()) {
            return Err(Error::file(
                folder,
                format!("its {name} is not from a run of the benchmark, and would be replaced"),
            ));
        }
        let file = std::fs::create_dir_all(folder)
            .and_then(|()| File::options().read(true).append(true).create(true).open(&path));
        let (mut file, mut bytes) = (file.map_err(Error::io(folder))?, Vec::new());
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::file(folder, "another run is using it"),
            TryLockError::Error(cause) => Error::io(&path)(cause),
        })?;
        file.read_to_end(&mut bytes).map_err(Error::io(&path))?;

        run["format"] = json!(FORMAT);
        let mut lines = bytes.split(|&byte| byte == b'\n');
        match lines
            .next()
            .filter(|line| !line.is_empty())
            .map(|line| serde_json::from_slice(line).unwrap_or(Value::Null))
        {
            None => write!(file, "{run}").map_err(Error::io(&path))?,
            Some(first) if first == run => {}
            Some(_) => {
                return Err(Error::file(
                    folder,
                    "it holds a run with another model, judge or settings; choose another folder",
                ));
            }
        }
        // A crash can cut a line short, and that case is then scored again.
        let outcomes = lines.filter_map(|line| serde_json::from_slice::<Outcome>(line).ok());
        Ok(Self { earlier: outcomes.map(|outcome| (outcome.id.clone(), outcome)).collect(), path, file: file.into() })
    }

    pub fn earlier(&self, id: &str) -> Option<&Outcome> {
        self.earlier.get(id)
    }

    pub fn append(&self, outcome: &Outcome) -> Result<(), Error> {
        let mut file = self.file.lock().expect("nothing panics while it holds the file");
        file.write_all(format!("\n{}", json!(outcome)).as_bytes()).map_err(Error::io(&self.path))
    }
}
