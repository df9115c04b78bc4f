//! The loop.

use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use burn::Tensor;
use burn::train::Interrupter;
use glyph_nn::{Compute, catch_out_of_memory, to_host};

use crate::checkpoint::Checkpoint;
use crate::folder::{CONTACT_SHEET, Folder};
use crate::patience::Standing;
use crate::{Step, Task, Team, TrainError};

/// The whole gradient is scaled down to this norm.
const CLIP: f32 = 1.0;

/// Where a task is trained, and by whom.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// If it holds a checkpoint, training goes on from there. Every process must see the same one.
    pub folder: &'a Path,
    /// The one that the task was made for.
    pub compute: &'a Compute,
    /// The processes.
    pub team: &'a Team,
    /// Once it is stopped, in any process, the run finishes its step and saves.
    pub interrupter: &'a Interrupter,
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
    /// The task's other figures.
    pub notes: Vec<(&'static str, f32)>,
    /// The learning rate.
    pub rate: f64,
    /// Before clipping.
    pub gradient_norm: f32,
    /// How long the step took,
    pub seconds: f32,
    /// and how much of that went on its samples.
    pub sample_seconds: f32,
    /// In the first process, those of a validation that followed it.
    pub scores: Vec<(String, f32)>,
}

impl Run<'_> {
    /// Returns the number of steps that the run has now taken.
    pub fn train(&self, task: &dyn Task, mut observe: impl FnMut(&Report)) -> Result<usize, TrainError> {
        catch_out_of_memory(|| {
            let (plan, places) = (task.plan(), self.team.places(task.plan().batch)?);
            let (folder, mut state) = self.open(task)?;
            folder.iter().try_for_each(|folder| folder.rewind(state.step))?;
            let (steps, mut saved) = (plan.schedule.steps, None);
            let standing = || folder.as_ref().map_or(Ok(Standing::default()), |_| Standing::of(self.folder, plan));
            let mut save = |state: &Checkpoint| match &folder {
                Some(folder) if saved.replace(state.step) != Some(state.step) => {
                    state.save(self.folder)?;
                    if standing()?.best.is_none_or(|best| best == state.step) {
                        task.save(self.folder, state.model())?;
                    }
                    folder.plot()
                }
                _ => Ok(()),
            };
            let mut is_over = standing()?.is_over;
            while state.step < steps
                && !self.team.each(f32::from(is_over || self.interrupter.should_stop()))?.contains(&1.0)
            {
                let mut report = self.step(task, places.clone(), &mut state)?;
                if let Some(folder) = &folder {
                    folder.log_step(&report)?;
                    if let Some(validation) =
                        plan.validation.filter(|it| state.step % it.every == 0 || state.step == steps)
                    {
                        let evaluation = task.validate(&state.parameters, validation)?;
                        folder.log_validation(state.step, &evaluation)?;
                        report.scores = evaluation.scores;
                        let now = standing()?;
                        is_over = now.is_over;
                        if now.best == Some(state.step) {
                            save(&state)?;
                        }
                    }
                }
                if state.step % plan.schedule.checkpoint_every == 0 {
                    save(&state)?;
                }
                observe(&report);
            }
            save(&state).map(|()| state.step)
        })
    }

    /// Whether the run has stopped early because its validations ceased to improve.
    pub fn has_converged(&self, task: &dyn Task) -> Result<bool, TrainError> {
        Ok(Standing::of(self.folder, task.plan())?.is_over)
    }

    /// Only the first process gets the folder.
    pub(crate) fn open(&self, task: &dyn Task) -> Result<(Option<Folder>, Checkpoint), TrainError> {
        task.plan().check()?;
        let folder = (self.team.rank() == 0).then(|| Folder::claim(self.folder)).transpose()?;
        let state = Checkpoint::resume(self.folder, task, self.compute)?;
        let agreed = |value: f32| Ok::<_, TrainError>(self.team.each(value)?.iter().all(|other| *other == value));
        if !agreed(state.step as f32)? || !agreed(state.fingerprint_digest())? {
            return Err(TrainError::Team("the processes do not all see the same recipe, files and run folder".into()));
        }
        if let Some(folder) = folder.as_ref().filter(|_| state.step == 0) {
            folder.save_picture(CONTACT_SHEET, &task.contact_sheet()?)?;
        }
        Ok((folder, state))
    }

    pub(crate) fn step(
        &self,
        task: &dyn Task,
        places: Range<usize>,
        state: &mut Checkpoint,
    ) -> Result<Report, TrainError> {
        let (started, number) = (Instant::now(), state.step + 1);
        let step = Step::new(task.plan(), number, places, &state.parameters, self.team);
        task.learn(&step)?;
        let (gradients, [terms, notes]) = step.finish();
        let count = terms.len();
        let (names, values): (Vec<_>, Vec<_>) = terms.into_iter().chain(notes).unzip();
        let values = to_host(self.team.mean(Tensor::cat(values, 0), self.compute)?)?;
        let mut terms: Vec<_> = names.into_iter().zip(values).collect();
        let notes = terms.split_off(count);
        self.compute.finish()?;
        let sample_seconds = started.elapsed().as_secs_f32();

        let gradients = gradients.into_iter().map(|gradient| self.team.mean(gradient, self.compute));
        let gradients: Vec<_> = gradients.collect::<Result<_, _>>()?;
        let (gradient_norm, loss) = (glyph_nn::norm_of(&gradients)?, terms.iter().map(|term| term.1).sum::<f32>());
        if !(gradient_norm + loss).is_finite() {
            return Err(TrainError::Diverged(number));
        }
        let rate = task.plan().schedule.rate(number);
        state.update(task, rate, gradients, (CLIP / gradient_norm).min(1.0));
        self.compute.finish()?;
        let (seconds, scores) = (started.elapsed().as_secs_f32(), Vec::new());
        Ok(Report { step: number, loss, terms, notes, rate, gradient_norm, seconds, sample_seconds, scores })
    }
}
