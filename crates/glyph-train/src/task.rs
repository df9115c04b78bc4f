//! What a stage of training brings to the loop.

use std::path::Path;

use glyph_nn::{Entry, Named, Parameters, TensorFile, Weights};
use image::RgbImage;

use crate::{Adam, Schedule, Step, TrainError, Treatment, Validation};

/// The file of a run's folder that holds what was learned.
pub const MODEL: &str = "model.safetensors";

/// The parts of a recipe that the loop itself follows.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a> {
    /// Steps and rates.
    pub schedule: &'a Schedule,
    /// When to validate, if ever.
    pub validation: Option<&'a Validation>,
    /// Samples in a step, over all processes.
    pub batch: usize,
    /// How many of them are worked on at once.
    pub together: usize,
    /// The stage's constants for AdamW.
    pub adam: Adam,
}

/// How a network does on samples that it was not trained on.
#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// The columns of `validation.csv`.
    pub scores: Vec<(String, f32)>,
    /// Some of what it drew.
    pub sheet: Option<RgbImage>,
}

/// A network, its data and its objective.
pub trait Task {
    /// What the loop is to do.
    fn plan(&self) -> Plan<'_>;

    /// Lines for the user about what it has read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Runs the constructor of all that is trained.
    fn survey(&self, weights: &Weights);

    /// Tensors to start from, under their names in this task.
    fn earlier(&self) -> Vec<TensorFile>;

    /// Changes the weights that a new run starts from, where those depend on its data.
    fn start(&self, _parameters: &mut Parameters) {}

    /// How one tensor is optimised.
    fn treatment(&self, _name: &str, entry: &Entry) -> Treatment {
        Treatment::usual(entry, self.plan().schedule)
    }

    /// Minimises the mean loss of this process's samples of one step.
    fn learn(&self, step: &Step) -> Result<(), TrainError>;

    /// Is called only if the plan has a validation.
    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError>;

    /// The first pictures that it will learn from.
    fn contact_sheet(&self) -> Result<RgbImage, TrainError>;

    /// The recipe, with digests in place of its paths. A run resumes only with the one that it started with.
    fn fingerprint(&self) -> Result<serde_json::Value, TrainError>;

    /// Writes [`MODEL`] in the folder, from the trained tensors.
    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError>;
}
