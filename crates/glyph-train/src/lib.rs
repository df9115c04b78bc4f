//! The one training loop: recipes, checkpoints, logs and several processes. It knows no model; a [`Task`] brings one.

mod checkpoint;
mod error;
mod fingerprint;
mod folder;
mod forecast;
mod log;
mod optimizer;
mod patience;
mod plot;
mod recipe;
mod run;
mod step;
mod task;
mod team;

pub use burn::train::Interrupter;
pub use error::{TrainError, require};
pub use fingerprint::first_change;
pub use forecast::Forecast;
pub use optimizer::{Adam, Treatment};
pub use recipe::{Anchored, Decay, OptimizerKind, Schedule, Validation, read_recipe};
pub use run::{Report, Run};
pub use step::Step;
pub use task::{Evaluation, MODEL, Plan, Task};
pub use team::Team;
