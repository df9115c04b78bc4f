//! A dry run: how long would it take, and in how much memory?

use glyph_nn::catch_out_of_memory;

use crate::{Run, Task, TrainError};

/// The first step reads weights and, on a GPU, compiles kernels, so it is not counted.
const TIMED_STEPS: usize = 2;

/// What a few steps suggest. Checkpoints and validation are not counted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The number of values that are trained.
    pub weights: usize,
    /// For a whole batch.
    pub seconds_a_step: f64,
    /// For the steps that are left.
    pub hours: f64,
    /// The most that this process has held, where the system tells.
    pub host_bytes: Option<u64>,
    /// What it has reserved on a GPU.
    pub device_bytes: Option<u64>,
}

impl Run<'_> {
    /// Takes a few steps, on only as many samples as are worked on at once. It writes the contact sheet, and saves nothing.
    pub fn dry_run(&self, task: &dyn Task) -> Result<Forecast, TrainError> {
        catch_out_of_memory(|| {
            let (plan, places) = (task.plan(), self.team.places(task.plan().batch)?);
            let (_folder, mut state) = self.open(task)?;
            let (some, resumed) = (places.start..places.start + plan.together.min(places.len()), state.step);
            let mut seconds_a_step = 0.0;
            for index in 0..=TIMED_STEPS {
                state.step = index;
                let report = self.step(task, some.clone(), &mut state)?;
                let [whole, samples] = [report.seconds, report.sample_seconds].map(f64::from);
                let seconds = whole - samples + samples * places.len() as f64 / some.len() as f64;
                seconds_a_step += if index == 0 { 0.0 } else { seconds / TIMED_STEPS as f64 };
            }
            Ok(Forecast {
                weights: state.parameters.tensors.values().map(|tensor| tensor.dims()[0]).sum(),
                seconds_a_step,
                hours: seconds_a_step * plan.schedule.steps.saturating_sub(resumed) as f64 / 3600.0,
                host_bytes: peak_memory(),
                device_bytes: self.compute.device().memory_pool_usage().map(|usage| usage.bytes_reserved),
            })
        })
    }
}

#[cfg(unix)]
fn peak_memory() -> Option<u64> {
    use nix::sys::resource::{UsageWho, getrusage};
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    getrusage(UsageWho::RUSAGE_SELF).ok().map(|usage| usage.max_rss() as u64 * unit)
}

#[cfg(not(unix))]
fn peak_memory() -> Option<u64> {
    None
}
