//! The loop.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

use burn::Tensor;
use burn::train::Interrupter;
use glyph_nn::{Compute, Inventory, Parameters, Weights, to_host};
use rayon::prelude::*;

use crate::checkpoint::Checkpoint;
use crate::metrics::Metrics;
use crate::optimizer::Optimizer;
use crate::{Schedule, TrainError};

/// The whole gradient is scaled down to this norm.
const CLIP: f32 = 1.0;

/// A network, its data and its objective.
pub trait Task {
    /// What is trained.
    type Network;

    /// Its constructor.
    fn network(&self, weights: &Weights) -> Self::Network;

    /// The named terms whose sum is minimised, on the batch that `seed` stands for.
    fn losses(&self, network: &Self::Network, seed: u64) -> Vec<(&'static str, Tensor<1>)>;

    /// The whole recipe as text. A run resumes only with the one that it started with.
    fn recipe(&self) -> String;

    /// What `model.safetensors` holds besides the weights.
    fn metadata(&self) -> HashMap<String, String>;
}

/// One finished step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Counts from 1.
    pub step: usize,
    /// The sum of the terms.
    pub loss: f32,
    /// Each term of the loss.
    pub terms: Vec<(&'static str, f32)>,
    /// The learning rate.
    pub rate: f64,
    /// Before clipping.
    pub gradient_norm: f32,
    /// How long the step took.
    pub seconds: f32,
}

/// Trains in `folder`, from its checkpoint if it has one, and returns the number of steps that the run has now taken.
/// Once `interrupter` is stopped, it finishes its step and saves.
pub fn train(
    task: &impl Task,
    schedule: &Schedule,
    folder: &Path,
    compute: &Compute,
    interrupter: &Interrupter,
    mut observe: impl FnMut(&Report),
) -> Result<usize, TrainError> {
    schedule.check()?;
    std::fs::create_dir_all(folder).map_err(TrainError::io(folder))?;
    let mut metrics = Metrics::open(folder)?;
    let (inventory, recipe) = (Inventory::of(compute, |weights| task.network(weights)), task.recipe());
    let mut state = Checkpoint::resume(folder, &inventory, &recipe, schedule.seed, compute)?;
    metrics.rewind(state.step)?;
    let save = |state: &Checkpoint| {
        state.save(folder, &recipe).and_then(|()| state.save_model(folder, &inventory, task.metadata()))
    };
    while state.step < schedule.steps && !interrupter.should_stop() {
        let report = step(task, schedule, &inventory, compute, &mut state)?;
        metrics.append(&report)?;
        observe(&report);
        if state.step % schedule.checkpoint_every == 0 {
            save(&state)?;
        }
    }
    save(&state)?;
    Ok(state.step)
}

fn step(
    task: &impl Task,
    schedule: &Schedule,
    inventory: &Inventory,
    compute: &Compute,
    state: &mut Checkpoint,
) -> Result<Report, TrainError> {
    let (started, step) = (Instant::now(), state.step + 1);
    let tracked =
        state.parameters.tensors.iter().map(|(name, value)| (name.clone(), value.clone().autodiff().require_grad()));
    let tracked = Parameters { tensors: tracked.collect() };
    // Each batch has a seed of its own, so a resumed run meets the same data.
    let batch = schedule.seed.rotate_left(32) ^ step as u64;
    let (names, terms): (Vec<_>, Vec<_>) =
        task.losses(&tracked.build(compute, |weights| task.network(weights)), batch).into_iter().unzip();
    let terms = Tensor::cat(terms, 0);
    let mut graph = terms.clone().sum().backward();
    let gradient = |value: Tensor<1>| value.grad_remove(&mut graph).unwrap_or_else(|| value.inner().zeros_like());
    let gradients: Vec<_> = tracked.tensors.into_values().map(gradient).collect();

    let squares = gradients.iter().map(|gradient| gradient.clone().square().sum()).collect();
    let (gradient_norm, terms) = (to_host(Tensor::cat(squares, 0).sum())?[0].sqrt(), to_host(terms)?);
    if !gradient_norm.is_finite() {
        return Err(TrainError::Diverged(step));
    }
    let (optimizer, rate, shrink) = (Optimizer::new(), schedule.rate(step), (CLIP / gradient_norm).min(1.0));
    let tensors: Vec<_> = inventory.0.values().zip(state.parameters.tensors.values_mut()).zip(gradients).collect();
    tensors.into_par_iter().zip(&mut state.moments).with_max_len(1).for_each(
        |(((entry, value), gradient), moments)| {
            *value = optimizer.update(entry, step, rate, [value.clone(), gradient * shrink], moments);
        },
    );
    state.step = step;
    let (loss, seconds) = (terms.iter().sum(), started.elapsed().as_secs_f32());
    Ok(Report { step, loss, terms: names.into_iter().zip(terms).collect(), rate, gradient_norm, seconds })
}
