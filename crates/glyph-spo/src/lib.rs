//! Step-aware preference optimisation (Liang et al. 2024). A model learns from its own samples: from one noisy latent it
//! draws several continuations, a judge picks the best and the worst, and a DPO loss is applied to those steps alone.

mod designs;
mod judge;
mod loss;
mod policy;
mod preference;
mod recipe;
mod rollout;
mod rule;
mod training;

pub use judge::Judge;
pub use loss::{clipped_log_ratio, pair_losses, select};
pub use policy::{ModelRecipe, Policy, Prompted};
pub use preference::{PreferenceModel, PreferenceRecipe, PreferenceSource, PreferenceTraining};
pub use recipe::{JudgeRecipe, SpoRecipe, SpoSettings};
pub use rollout::{Rollout, Start, Transition};
pub use rule::Rule;
pub use training::SpoTraining;
