//! Short runs of any stage, in a folder of their own.

use std::path::{Path, PathBuf};

use glyph_nn::{Compute, TensorFile};
use glyph_sdxl::train::{Interrupter, Report, Run, Task, Team, TrainError};

use crate::exact;

/// One of the functions of `train`.
pub type Stage = fn(&Path, &Compute) -> Result<Box<dyn Task>, TrainError>;

/// A folder for recipes and their runs.
pub struct Workshop {
    folder: tempfile::TempDir,
    stage: Stage,
}

impl Workshop {
    /// An empty one.
    pub fn new(stage: Stage) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), stage }
    }

    /// A path in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Opens a recipe's text, as if it lay here.
    pub fn task(&self, stage: Stage, recipe: &str) -> Result<Box<dyn Task>, TrainError> {
        std::fs::write(self.path("recipe.toml"), recipe).unwrap();
        stage(&self.path("recipe.toml"), &exact())
    }

    /// Trains in the folder `run`, until the end or until step `stop_after`.
    pub fn train(&self, task: &dyn Task, run: &str, stop_after: usize) -> Result<Vec<Report>, TrainError> {
        let (interrupter, mut reports) = (Interrupter::new(), Vec::new());
        let run = Run { folder: &self.path(run), compute: &exact(), team: &Team::default(), interrupter: &interrupter };
        run.train(task, |report| {
            reports.push(report.clone());
            if report.step == stop_after {
                interrupter.stop(None);
            }
        })?;
        Ok(reports)
    }

    /// Trains a recipe of its own stage to the end.
    #[track_caller]
    pub fn run(&self, recipe: &str, run: &str) -> Vec<Report> {
        self.train(&*self.task(self.stage, recipe).unwrap(), run, 0).unwrap()
    }

    /// Requires the run to fail, with these words in its message.
    #[track_caller]
    pub fn assert_refused(&self, recipe: &str, run: &str, words: &str) {
        let error = self.task(self.stage, recipe).and_then(|task| self.train(&*task, run, 0)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }

    /// Requires a run that is stopped after its first step to end exactly like the unbroken one in `whole`.
    #[track_caller]
    pub fn assert_resumes(&self, recipe: &str, whole: &str) {
        assert_eq!(self.train(&*self.task(self.stage, recipe).unwrap(), "broken", 1).unwrap().len(), 1);
        assert_eq!(self.run(recipe, "broken")[0].step, 2);
        assert_eq!(self.checkpoint("broken").digest().unwrap(), self.checkpoint(whole).digest().unwrap());
    }

    /// A run's.
    pub fn checkpoint(&self, run: &str) -> TensorFile {
        TensorFile::open(&self.path(run).join("checkpoint.safetensors")).unwrap()
    }

    /// Requires two runs of one step to have had the same gradient, which their first moments are a multiple of.
    #[track_caller]
    pub fn assert_same_gradient(&self, runs: [&str; 2]) {
        let [a, b] = runs.map(|run| self.checkpoint(run));
        let names: Vec<_> = a.names().filter(|name| name.ends_with(".moment1")).collect();
        let [a, b] = [&a, &b].map(|file| names.iter().flat_map(|name| file.values(name).unwrap()).collect::<Vec<_>>());
        let largest = a.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
        assert!(largest > 0.0 && a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-4 * largest));
    }
}
