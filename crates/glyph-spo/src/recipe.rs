//! The recipe of `train spo`.

use std::path::{Path, PathBuf};

use glyph_data::DataRecipe;
use glyph_diffusion::{NoiseTable, Sampler};
use glyph_eval::Reader;
use glyph_nn::Compute;
use glyph_train::{Adam, Anchored, Plan, Schedule, TrainError, Validation, require};
use serde::{Deserialize, Serialize};

use crate::{Judge, ModelRecipe, PreferenceModel, PreferenceSource, Rule};

pub(crate) const ADAM: Adam = Adam { betas: [0.9, 0.999], epsilon: 1e-8 };

/// The whole file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpoRecipe {
    /// Prompts in a rollout, over all processes. Each rollout is one step of the optimiser.
    pub batch: usize,
    /// A file of captions, or a folder of designs.
    #[serde(skip_serializing)]
    pub prompts: Option<PathBuf>,
    /// What is tuned.
    pub model: ModelRecipe,
    /// By whose taste.
    #[serde(default, skip_serializing)]
    pub judge: JudgeRecipe,
    /// The rollout and the loss.
    #[serde(default)]
    pub spo: SpoSettings,
    /// Generated designs, for whatever the prompts leave open.
    #[serde(default)]
    pub data: DataRecipe,
    /// Steps and rates.
    pub schedule: Schedule,
    /// The tuned model against the reference, on held-out prompts.
    pub validation: Option<Validation>,
}

/// A recipe's `[judge]`: a preference model, or else the rule.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeRecipe {
    /// As in [`PreferenceSource`].
    pub clip: Option<PathBuf>,
    /// As in [`PreferenceSource`].
    pub weights: Option<PathBuf>,
    /// Whether the rule also reads the text, with Tesseract.
    pub ocr: bool,
}

/// A recipe's `[spo]`. The defaults are the paper's for SDXL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpoSettings {
    /// Of DDIM.
    pub steps: usize,
    /// How much noise each adds.
    pub eta: f64,
    /// So many are taken before the first branching.
    pub divert_step: usize,
    /// The branches from each latent.
    pub candidates: usize,
    /// The steps that each takes, after its first, before they are judged.
    pub inner_steps: usize,
    /// A pair is kept if its probabilities differ by more.
    pub threshold: f32,
    /// DPO's.
    pub beta: f64,
    /// Of the ratio of likelihoods.
    pub clip: f64,
}

impl Default for SpoSettings {
    fn default() -> Self {
        Self {
            steps: 20,
            eta: 1.0,
            divert_step: 4,
            candidates: 2,
            inner_steps: 3,
            threshold: 0.4,
            beta: 10.0,
            clip: 0.1,
        }
    }
}

impl JudgeRecipe {
    pub(crate) fn open(&self, compute: &Compute) -> Result<Box<dyn Judge>, TrainError> {
        let Self { clip, weights, ocr } = self.clone();
        if clip.is_none() && weights.is_none() {
            return Ok(Box::new(rule(ocr)?));
        }
        require([(!ocr, "`judge.ocr` is for the rule, and not for a preference model")])?;
        Ok(Box::new(PreferenceModel::open(&PreferenceSource { clip, weights }, compute)?))
    }
}

pub(crate) fn rule(ocr: bool) -> Result<Rule, TrainError> {
    Ok(if ocr { Rule::reading_with(Reader::tesseract().map_err(TrainError::task)?) } else { Rule::default() })
}

impl Anchored for SpoRecipe {
    fn anchor(&mut self, folder: &Path) {
        self.prompts.iter_mut().chain(&mut self.judge.weights).for_each(|path| *path = folder.join(&path));
        self.judge.clip.iter_mut().for_each(|clip| *clip = glyph_nn::anchor_model(clip, folder));
        self.model.anchor(folder);
        self.data.anchor(folder);
        self.validation.iter_mut().for_each(|validation| validation.anchor(folder));
    }
}

impl SpoRecipe {
    pub(crate) fn plan(&self) -> Plan<'_> {
        Plan {
            schedule: &self.schedule,
            validation: self.validation.as_ref(),
            batch: self.batch,
            together: 1,
            adam: ADAM,
        }
    }

    pub(crate) fn check(&self) -> Result<(), TrainError> {
        let SpoSettings { steps, eta, divert_step, candidates, inner_steps, threshold, beta, clip } = self.spo;
        self.plan().check()?;
        require([
            ((2..=NoiseTable::step_limit(Sampler::Ddim)).contains(&steps), "`spo.steps` must be from 2 to 999"),
            (
                eta > 0.0 && eta <= 1.0,
                "`spo.eta` must be above 0 and at most 1: without noise, all candidates are the same",
            ),
            (divert_step < steps.saturating_sub(1), "`spo.divert_step` must leave at least two of `spo.steps`"),
            ((2..=64).contains(&candidates), "`spo.candidates` must be from 2 to 64"),
            (inner_steps < steps, "`spo.inner_steps` must be below `spo.steps`"),
            ((0.0..1.0).contains(&threshold), "`spo.threshold` must be at least 0 and below 1"),
            (beta > 0.0 && beta <= 1e4, "`spo.beta` must be above 0 and at most 10,000"),
            (clip > 0.0 && clip < 1.0, "`spo.clip` must be above 0 and below 1"),
        ])
    }
}
