//! The task of `train spo`: one rollout for each prompt, and one update from all their pairs.

use std::path::Path;

use burn::Tensor;
use glyph_data::picture_sheet;
use glyph_design::Design;
use glyph_diffusion::Ddim;
use glyph_nn::{Compute, Named, Parameters, TensorFile, Weights, to_host};
use glyph_train::{Evaluation, MODEL, Plan, Step, Task, TrainError, Validation};
use image::RgbImage;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::designs::Designs;
use crate::judge::consult;
use crate::rollout::sample;
use crate::{Judge, Policy, Prompted, Rollout, Rule, SpoRecipe, Start, clipped_log_ratio, pair_losses, select};

/// A step rolls out again, so many times in all, until some pair is kept.
const ROLLOUTS: u64 = 8;
/// Some prompts hardly ever give a pair, so it then takes others, from places that no run reaches.
const FAR_AHEAD: u64 = (1 << 43) + 1;
/// The designs on a sheet.
const SHOWN: usize = 8;

/// A model, its judge and its prompts.
pub struct SpoTraining {
    recipe: SpoRecipe,
    policy: Box<dyn Policy>,
    judge: Box<dyn Judge>,
    /// Validation asks it too, which shows whether the judge is only being fooled.
    rule: Rule,
    designs: Designs,
    steps: Vec<Ddim>,
    compute: Compute,
}

impl SpoTraining {
    /// Checks the recipe, and opens all that it names.
    pub fn new(recipe: SpoRecipe, compute: &Compute) -> Result<Self, TrainError> {
        let judge = recipe.check().and_then(|()| recipe.judge.open(compute))?;
        Self::with_judge(recipe, judge, compute)
    }

    /// With a judge of your own, in place of the recipe's.
    pub fn with_judge(recipe: SpoRecipe, judge: Box<dyn Judge>, compute: &Compute) -> Result<Self, TrainError> {
        let policy = recipe.check().and_then(|()| recipe.model.open(compute))?;
        Ok(Self {
            designs: Designs::open(recipe.prompts.as_deref(), &recipe.data, recipe.plan(), &*policy)?,
            steps: Ddim::run(policy.noise_table(), recipe.spo.steps, recipe.spo.eta),
            rule: crate::recipe::rule(recipe.validation.as_ref().is_some_and(|it| it.ocr))?,
            compute: compute.clone(),
            recipe,
            policy,
            judge,
        })
    }

    fn roll_out(
        &self,
        design: &Design,
        model: &dyn Prompted,
        step: &Step,
        random: &mut ChaCha8Rng,
    ) -> Result<Rollout, TrainError> {
        model.denoising(Some(step.plain), |denoiser| {
            let judge = |latents, timestep| consult(&*self.judge, &model.decode(latents)?, design, timestep);
            Rollout::draw((denoiser, model.shape()), (&self.steps, &self.recipe.spo), judge, &self.compute, random)
        })
    }

    /// Minimises the sum of a rollout's losses, times `weight`.
    ///
    /// The weights have not moved since the rollout, so its estimates are the policy's. The loss is differentiated as far
    /// as those, and only the ones that it depends on are run again: a clipped step costs nothing.
    fn update(
        &self,
        model: &dyn Prompted,
        Rollout { starts, pairs, .. }: &Rollout,
        step: &Step,
        weight: f32,
    ) -> Result<(), TrainError> {
        let references: Vec<_> = match step.number {
            1 => starts.iter().map(|start| start.clean.clone()).collect(),
            _ => model.denoising(None, |reference| {
                let levels = starts.chunk_by(|a, b| a.step == b.step).flat_map(|starts| {
                    let noisy = Tensor::cat(starts.iter().map(|start| start.noisy.clone()).collect(), 0);
                    reference.denoise(noisy, starts[0].step.from).iter_dim(0)
                });
                Ok(levels.collect())
            })?,
        };
        let estimates: Vec<_> = starts.iter().map(|start| start.clean.clone().autodiff().require_grad()).collect();
        let ratios = [0, 1].map(|side| {
            let ratios = pairs.iter().map(|pair| &pair[side]).map(|taken| {
                let Start { step, noisy, .. } = &starts[taken.start];
                let [policy, reference] = [&estimates, &references]
                    .map(|cleans| step.log_probability(noisy.clone(), cleans[taken.start].clone(), taken.next.clone()));
                clipped_log_ratio(policy, reference, self.recipe.spo.clip)
            });
            Tensor::cat(ratios.collect(), 0)
        });
        let loss = pair_losses(ratios, self.recipe.spo.beta).sum() * weight;
        step.log("preference", loss.clone());
        let mut gradients = loss.backward();
        let slopes = estimates.iter().map(|it| it.grad_remove(&mut gradients).expect("every start is in a pair"));
        let mut sloped = Vec::new();
        for (start, slope) in starts.iter().zip(slopes) {
            sloped.extend((to_host(slope.clone().abs().sum())?[0] != 0.0).then_some((start, slope)));
        }
        for batch in sloped.chunk_by(|a, b| a.0.step == b.0.step) {
            let (noisy, slopes) = batch.iter().map(|(start, slope)| (start.noisy.clone(), slope.clone())).unzip();
            model.backward(step, Tensor::cat(noisy, 0), batch[0].0.step.from, Tensor::cat(slopes, 0));
        }
        Ok(())
    }

    fn draw(&self, model: &dyn Prompted, parameters: Option<&Parameters>, seed: usize) -> Result<RgbImage, TrainError> {
        let random = &mut ChaCha8Rng::seed_from_u64(seed as u64);
        let latent =
            model.denoising(parameters, |it| Ok(sample(it, &self.steps, model.shape(), &self.compute, random)))?;
        Ok(model.decode(latent)?.remove(0))
    }

    fn nothing_kept(&self, verdicts: &[Vec<f32>]) -> TrainError {
        let gap = |scores: &Vec<f32>| select(scores, -1.0).map_or(0.0, |[best, worst]| scores[best] - scores[worst]);
        let (widest, needed) = (verdicts.iter().map(gap).fold(0.0, f32::max), 2.0 * self.recipe.spo.threshold.atanh());
        let advice = "lower `spo.threshold`, raise `spo.candidates`, or use a judge that tells the candidates apart";
        let fact = format!("the judge's scores differed by at most {widest:.3}, and a pair needs over {needed:.3}");
        TrainError::Task(format!("no pair was kept in {ROLLOUTS} rollouts: {fact}; {advice}").into())
    }
}

impl Task for SpoTraining {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn survey(&self, weights: &Weights) {
        self.policy.survey(weights);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        self.policy.earlier()
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let (mut draws, mut verdicts) = (step.draws(), Vec::new());
        for attempt in 0..ROLLOUTS {
            let roll_out = |(position, random): &mut (u64, _)| {
                let design = self.designs.at(*position + attempt * FAR_AHEAD, &*self.policy)?;
                let model = self.policy.prompt(&design)?;
                self.roll_out(&design, &*model, step, random).map(|rollout| (model, rollout))
            };
            let (models, rollouts): (Vec<_>, Vec<_>) = draws.iter_mut().map(roll_out).collect::<Result<_, _>>()?;
            verdicts.extend(rollouts.iter().flat_map(|rollout| rollout.verdicts.clone()));
            let pairs = step.team.sum(vec![rollouts.iter().map(|it| it.pairs.len() as f32).sum()])?[0];
            if pairs == 0.0 {
                continue;
            }
            // Each process logs the same terms, even one that has no pair.
            step.log("preference", self.compute.number(0.0));
            for (model, rollout) in models.iter().zip(&rollouts).filter(|(_, it)| !it.pairs.is_empty()) {
                self.update(&**model, rollout, step, step.team.size() as f32 / pairs)?;
            }
            let kept = verdicts.iter().filter_map(|scores| select(scores, self.recipe.spo.threshold)).count();
            let reward = verdicts.iter().flatten().sum::<f32>() / (verdicts.len() * self.recipe.spo.candidates) as f32;
            step.note("kept", self.compute.number(kept as f64 / verdicts.len() as f64));
            step.note("reward", self.compute.number(reward.into()));
            return Ok(());
        }
        Err(self.nothing_kept(&verdicts))
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        let (mut wins, mut rows) = ([0; 2], [Vec::new(), Vec::new()]);
        for index in 0..validation.samples {
            let design = self.designs.held_out(index, &*self.policy)?;
            let model = self.policy.prompt(&design)?;
            let pictures = [self.draw(&*model, None, index)?, self.draw(&*model, Some(parameters), index)?];
            for (wins, judge) in wins.iter_mut().zip([&*self.judge, &self.rule]) {
                let scores = consult(judge, &pictures, &design, 0)?;
                *wins += usize::from(scores[1] > scores[0]);
            }
            rows.iter_mut().zip(pictures).filter(|_| index < SHOWN).for_each(|(row, picture)| row.push(picture));
        }
        let shares = wins.map(|wins| 100.0 * wins as f32 / validation.samples as f32);
        let scores = ["wins_by_judge", "wins_by_rule"].map(String::from).into_iter().zip(shares).collect();
        // The tuned model's pictures go under the reference's.
        rows[0].resize(SHOWN, RgbImage::default());
        Ok(Evaluation { scores, sheet: Some(picture_sheet(&rows.concat())) })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        let draw =
            |index| self.draw(&*self.policy.prompt(&self.designs.at(index as u64, &*self.policy)?)?, None, index);
        Ok(picture_sheet(&(0..self.recipe.batch.min(SHOWN)).map(draw).collect::<Result<Vec<_>, _>>()?))
    }

    fn fingerprint(&self) -> Result<Value, TrainError> {
        let mut fingerprint = json!(self.recipe);
        fingerprint["model"]["base"] = self.policy.digest()?.into();
        fingerprint["judge"] = self.judge.fingerprint()?;
        self.designs.describe(&mut fingerprint).map(|()| fingerprint)
    }

    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        self.policy.save(&folder.join(MODEL), tensors)
    }
}
