//! The step-aware preference model: CLIP, whose vision encoder is told how noisy a picture's latent was.

mod examples;
mod input;
mod network;
mod recipe;
mod source;
mod training;

use glyph_design::Design;
use glyph_nn::{Compute, to_host};
use glyph_train::TrainError;
use image::RgbImage;

use crate::Judge;
use network::Network;
pub use recipe::PreferenceRecipe;
use source::Files;
pub use source::PreferenceSource;
pub use training::PreferenceTraining;

/// A preference model as a judge. A plain CLIP or PickScore is one that takes no account of the timestep.
pub struct PreferenceModel {
    network: Network,
    files: Files,
}

impl PreferenceModel {
    /// Reads the weights.
    pub fn open(source: &PreferenceSource, compute: &Compute) -> Result<Self, TrainError> {
        let files = Files::open(source)?;
        let file = files.weights.as_ref().ok_or(TrainError::Recipe("a judge needs `clip` or `weights`".into()))?;
        let network = file.load(compute, &[], |weights| Network::new(weights, &files.config, files.is_timed()))?;
        Ok(Self { network, files })
    }
}

impl Judge for PreferenceModel {
    fn score(&self, pictures: &[RgbImage], design: &Design, timestep: usize) -> Result<Vec<f32>, TrainError> {
        let caption = self.network.captions(&self.files.tokenizer, &[&design.caption])?;
        let seen = self.network.pictures(pictures, &vec![timestep; pictures.len()]);
        Ok(to_host(self.network.scores(seen.unsqueeze(), caption))?)
    }

    fn fingerprint(&self) -> Result<serde_json::Value, TrainError> {
        self.files.fingerprint()
    }
}
