//! The one training loop: recipes, checkpoints and logs. It knows no model; a [`Task`] brings one.

mod checkpoint;
mod error;
mod metrics;
mod optimizer;
mod recipe;
mod run;

pub use burn::train::Interrupter;
pub use error::TrainError;
pub use recipe::{Schedule, read_recipe};
pub use run::{Report, Task, train};
