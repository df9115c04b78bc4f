//! A run's folder, while one process has it to itself.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use glyph_nn::{UNFINISHED, write_whole};
use image::RgbImage;

use crate::log::Log;
use crate::{Evaluation, Report, TrainError, plot};

const LOCK: &str = ".lock";
const METRICS: &str = "metrics.csv";
pub const VALIDATION: &str = "validation.csv";
const PLOT: &str = "loss.svg";
const SHEETS: &str = "samples";
pub const CONTACT_SHEET: &str = "data.png";

pub struct Folder {
    path: PathBuf,
    metrics: Log,
    validation: Log,
    _lock: File,
}

impl Folder {
    /// Refuses a folder that is in use, or in which a run would replace somebody else's files.
    pub fn claim(path: &Path) -> Result<Self, TrainError> {
        let refuse = |reason: String| Err(TrainError::Folder { folder: path.into(), reason });
        let lock = path.join(LOCK);
        let taken =
            [METRICS, VALIDATION, PLOT, SHEETS, CONTACT_SHEET].into_iter().find(|name| path.join(name).exists());
        if let Some(name) = taken.filter(|_| !lock.exists() && !path.join(crate::checkpoint::CHECKPOINT).exists()) {
            return refuse(format!("its {name} is not from a training run, and would be replaced"));
        }
        let file = std::fs::create_dir_all(path).and_then(|()| File::options().append(true).create(true).open(&lock));
        let file = file.map_err(TrainError::io(path))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(cause)) => return Err(TrainError::Io { path: lock, cause }),
            Err(TryLockError::WouldBlock) => return refuse("another run is using it".into()),
        }
        for entry in path.read_dir().map_err(TrainError::io(path))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
                std::fs::remove_dir_all(entry.path()).map_err(TrainError::io(path))?;
            }
        }
        let [metrics, validation] = [METRICS, VALIDATION].map(|name| Log::new(path.join(name)));
        Ok(Self { path: path.into(), metrics, validation, _lock: file })
    }

    /// Forgets what was logged after `step`.
    pub fn rewind(&self, step: usize) -> Result<(), TrainError> {
        self.metrics.rewind(step).and_then(|()| self.validation.rewind(step))
    }

    pub fn log_step(&self, report: &Report) -> Result<(), TrainError> {
        let &Report { step, loss, rate, gradient_norm, seconds, .. } = report;
        let always = [("loss", loss), ("rate", rate as f32), ("gradient_norm", gradient_norm), ("seconds", seconds)];
        self.metrics.append(step, always.into_iter().chain(report.terms.iter().chain(&report.notes).copied()))
    }

    pub fn log_validation(&self, step: usize, Evaluation { scores, sheet }: &Evaluation) -> Result<(), TrainError> {
        sheet.iter().try_for_each(|sheet| self.save_picture(&format!("{SHEETS}/{step:06}.png"), sheet))?;
        self.validation.append(step, scores.iter().map(|(name, score)| (name.as_str(), *score)))
    }

    pub fn save_picture(&self, name: &str, picture: &RgbImage) -> Result<(), TrainError> {
        let (path, mut png) = (self.path.join(name), std::io::Cursor::new(Vec::new()));
        let encoded = picture.write_to(&mut png, image::ImageFormat::Png).map_err(std::io::Error::other);
        encoded.and_then(|()| write_whole(&path, png.get_ref())).map_err(TrainError::io(&path))
    }

    pub fn plot(&self) -> Result<(), TrainError> {
        let svg =
            plot::loss(&self.metrics.text()?, &self.validation.text()?).map_err(TrainError::io(self.metrics.path()))?;
        write_whole(&self.path.join(PLOT), svg.as_bytes()).map_err(TrainError::io(&self.path))
    }
}
