//! The task of `train preference`.

use std::path::Path;

use burn::Tensor;
use burn::tensor::activation;
use glyph_data::picture_sheet;
use glyph_diffusion::NoiseTable;
use glyph_nn::{Compute, Deferred, Inventory, Named, Parameters, Storage, TensorFile, Weights, save_tensors, to_host};
use glyph_train::{Evaluation, MODEL, Plan, Step, Task, TrainError, Validation, require};
use image::RgbImage;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::PreferenceRecipe;
use super::examples::{Example, Examples, Place};
use super::network::Network;
use super::source::{FORMAT, Files};

/// The authors'.
const VALIDATED_TIMESTEPS: [usize; 5] = [0, 251, 501, 701, 951];
const SHOWN: usize = 4;

/// A preference model's data and objective.
pub struct PreferenceTraining {
    recipe: PreferenceRecipe,
    files: Files,
    examples: Examples,
    compute: Compute,
}

/// A pair as the network is shown it.
struct Shown {
    caption: String,
    estimates: Vec<RgbImage>,
    timestep: usize,
    label: f32,
}

impl PreferenceTraining {
    /// Checks the recipe, and opens all that it names.
    pub fn new(recipe: PreferenceRecipe, compute: &Compute) -> Result<Self, TrainError> {
        recipe.plan().check()?;
        require([(recipe.validation.as_ref().is_none_or(|it| !it.ocr), "a preference model has no `validation.ocr`")])?;
        let files = Files::open(&recipe.preference)?;
        let inventory = Inventory::of(compute, |weights| Network::new(weights, &files.config, files.is_timed()));
        files.weights.iter().try_for_each(|file| file.check(&inventory))?;
        Ok(Self { examples: Examples::open(&recipe, compute)?, recipe, files, compute: compute.clone() })
    }

    fn show(&self, example: &Example, timestep: usize, random: &mut ChaCha8Rng) -> Result<Shown, TrainError> {
        let estimates = self.examples.estimates(example, timestep, random)?;
        Ok(Shown { caption: example.caption.clone(), estimates, timestep, label: example.label })
    }

    /// Each pair's loss, and by how much its first picture is preferred.
    fn losses(&self, parameters: &Parameters, pairs: &[Shown]) -> Result<[Tensor<1>; 2], TrainError> {
        let network = parameters.build(&self.compute, |weights| Network::new(weights, &self.files.config, true));
        let captions: Vec<_> = pairs.iter().map(|pair| pair.caption.as_str()).collect();
        let pictures: Vec<_> = pairs.iter().flat_map(|pair| pair.estimates.clone()).collect();
        let timesteps: Vec<_> = pairs.iter().flat_map(|pair| [pair.timestep; 2]).collect();
        let seen = network.pictures(&pictures, &timesteps).reshape([pairs.len() as i64, 2, -1]);
        let scores = network.scores(seen, network.captions(&self.files.tokenizer, &captions)?);
        let margins: Tensor<1> = (scores.clone().narrow(1, 0, 1) - scores.narrow(1, 1, 1)).flatten(0, 1);

        let of_labels = |of: fn(f32) -> f32| {
            self.compute.exact().tensor(pairs.iter().map(|it| of(it.label)).collect(), [pairs.len()])
        };
        // Cross-entropy, less what even a perfect judge pays for a tie.
        let least = of_labels(|label| [label, 1.0 - label].iter().map(|p| -p * p.max(f32::MIN_POSITIVE).ln()).sum());
        let losses =
            margins.clone() * of_labels(|label| 1.0 - label) - activation::log_sigmoid(margins.clone()) - least;
        Ok([losses, margins])
    }
}

impl Task for PreferenceTraining {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn survey(&self, weights: &Weights) {
        Network::new(weights, &self.files.config, true);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        self.files.weights.iter().cloned().collect()
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let mut draws = step.draws();
        let weight = |(position, _): &(u64, _)| self.examples.weight(Place::Training(*position));
        let total = step.team.sum(vec![draws.iter().map(weight).sum()])?[0] / step.team.size() as f32;
        for draws in draws.chunks_mut(self.plan().together) {
            let weights =
                self.compute.exact().tensor(draws.iter().map(|it| weight(it) / total).collect(), [draws.len()]);
            let shown = draws.iter_mut().map(|(position, random)| {
                let example = self.examples.get(Place::Training(*position), random)?;
                self.show(&example, random.random_range(0..NoiseTable::TIMESTEPS), random)
            });
            let [losses, _] = self.losses(&step.tracked, &shown.collect::<Result<Vec<_>, _>>()?)?;
            step.minimise(vec![("preference", (losses * weights).sum())], Deferred::default());
        }
        Ok(())
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        let (mut loss, mut decided, mut right, mut sheet) = (0.0, 0, [0; VALIDATED_TIMESTEPS.len()], Vec::new());
        for index in 0..validation.samples {
            let random = &mut ChaCha8Rng::seed_from_u64(index as u64);
            let example = self.examples.get(Place::HeldOut(index), random)?;
            let shown = VALIDATED_TIMESTEPS.iter().map(|&timestep| self.show(&example, timestep, random));
            let shown: Vec<_> = shown.collect::<Result<_, _>>()?;
            let [losses, margins] = self.losses(parameters, &shown)?;
            loss += to_host(losses.mean())?[0] / validation.samples as f32;
            decided += usize::from(example.label != 0.5);
            for (right, margin) in right.iter_mut().zip(to_host(margins)?) {
                *right += usize::from(margin * (example.label - 0.5) > 0.0);
            }
            // A row of the sheet is one pair, ever noisier.
            sheet.extend(shown.into_iter().filter(|_| index < SHOWN).take(4).flat_map(|it| it.estimates));
        }
        let accuracy =
            |(timestep, right)| (format!("accuracy_{timestep}"), 100.0 * right as f32 / decided.max(1) as f32);
        let scores = [("loss".into(), loss)].into_iter().chain(VALIDATED_TIMESTEPS.iter().zip(right).map(accuracy));
        Ok(Evaluation { scores: scores.collect(), sheet: Some(picture_sheet(&sheet)) })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        let pair = |position| {
            Ok(self.examples.get(Place::Training(position), &mut ChaCha8Rng::seed_from_u64(position))?.pictures)
        };
        Ok(picture_sheet(&(0..SHOWN as u64).map(pair).collect::<Result<Vec<_>, TrainError>>()?.concat()))
    }

    fn fingerprint(&self) -> Result<Value, TrainError> {
        let mut fingerprint = json!(self.recipe);
        fingerprint["preference"] = self.files.fingerprint()?;
        self.examples.describe(&mut fingerprint).map(|()| fingerprint)
    }

    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        Ok(save_tensors(&folder.join(MODEL), tensors, Storage::F32, [("format".into(), FORMAT.into())].into())?)
    }
}
