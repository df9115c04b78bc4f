use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use clap::{Args, ValueEnum};
use glyph_sdxl::train::{self, Forecast, MODEL, Run, Task, Team};
use glyph_sdxl::{Compute, Precision};
use serde_json::json;

use crate::device::DeviceFlags;
use crate::{Usage, terminal};

#[derive(Clone, ValueEnum)]
enum Stage {
    /// Stage 1: the glyph encoder, against DINOv2
    Align,
    /// Stage 2: SDXL's LoRA and mapper, or a whole small model
    Diffusion,
    /// A judge of looks, from pairs of pictures
    Preference,
    /// Step-aware preference optimisation: better looks, as a judge sees them
    Spo,
    /// The pixel Transformer, on captioned pictures
    Pixel,
}

#[derive(Args)]
#[command(mut_arg("dtype", |dtype| dtype.help("Of the products: f32 or bf16. The weights stay f32 [default: bf16]")))]
pub struct Train {
    /// What to train
    stage: Stage,
    /// The recipe
    #[arg(value_name = "RECIPE.toml")]
    recipe: PathBuf,
    /// The run's folder. If it holds a checkpoint, training goes on from there
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Check the recipe, write its contact sheet, and time a few steps
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    device: DeviceFlags,
}

impl Train {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        // Each step needs again what the last one freed, so it is not handed back to the system for ten minutes.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 600_000);
        let mut team = Team::join()?;
        let outcome = self.run_in(&mut team, json);
        match outcome {
            Err(error) if team.size() > 1 => {
                terminal::error(&error);
                team.abandon();
                Ok(ExitCode::FAILURE)
            }
            outcome => outcome,
        }
    }

    fn run_in(&self, team: &mut Team, json: bool) -> anyhow::Result<ExitCode> {
        let precision = self.device.dtype.unwrap_or(Precision::Bf16);
        if !matches!(precision, Precision::F32 | Precision::Bf16) {
            bail!(Usage("training runs in f32 or bf16".into()));
        }
        self.device.threads.start()?;
        let compute = Compute::new(self.device.device.unwrap_or_else(|| team.best_device()), precision)?;
        team.connect(&compute)?;
        let task = match self.stage {
            Stage::Align => train::align(&self.recipe, &compute),
            Stage::Diffusion => train::diffusion(&self.recipe, &compute),
            Stage::Preference => train::preference(&self.recipe, &compute),
            Stage::Pixel => train::pixel(&self.recipe, &compute),
            Stage::Spo => train::spo(&self.recipe, &compute),
        }?;
        if team.rank() == 0 {
            task.notes().iter().for_each(terminal::note);
            let work =
                if team.size() > 1 { format!("training in {} processes", team.size()) } else { "training".into() };
            crate::device::announce(&work, &compute);
        }
        // A dry run has nothing to save, so Ctrl-C just ends it.
        let interrupter = if self.dry_run { Default::default() } else { terminal::interrupter()? };
        let run = Run { folder: &self.out, compute: &compute, team, interrupter: &interrupter };
        if !self.dry_run {
            return train(run, &*task, json);
        }
        let forecast = run.dry_run(&*task)?;
        if team.rank() == 0 {
            terminal::result(describe(&forecast, json))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn train(run: Run, task: &dyn Task, json: bool) -> anyhow::Result<ExitCode> {
    let (leads, steps) = (run.team.rank() == 0, task.plan().schedule.steps);
    let bar = if leads { terminal::progress_bar("steps") } else { indicatif::ProgressBar::hidden() };
    bar.set_length(steps as u64);
    let mut seconds = None;
    let taken = run.train(task, |report| {
        let notes: String = report.notes.iter().map(|(name, value)| format!(", {name} {value:.2}")).collect();
        bar.set_message(format!("loss {:.4}{notes}", report.loss));
        bar.set_position(report.step as u64);
        // The jump to a resumed run's step is no sign of speed.
        if seconds.is_none() {
            bar.reset_eta();
        }
        let pace = *seconds.insert(0.9 * seconds.unwrap_or(report.seconds) + 0.1 * report.seconds);
        // A log file shows no bar, so it gets a line at each checkpoint.
        if leads
            && (!report.scores.is_empty()
                || bar.is_hidden() && report.step % task.plan().schedule.checkpoint_every == 0)
        {
            let left =
                indicatif::HumanDuration(std::time::Duration::from_secs_f32(pace * (steps - report.step) as f32));
            let score = |(name, score): &(String, f32)| {
                format!(", {name} {score:.*}", if name == "loss" || name.ends_with("bits") { 4 } else { 1 })
            };
            let scores: String = report.scores.iter().map(score).collect();
            let scores = scores.replacen(',', "; validation:", 1);
            bar.suspend(|| {
                terminal::note(format_args!(
                    "step {} of {steps}, {left} left: loss {:.4}{notes}{scores}",
                    report.step, report.loss
                ))
            });
        }
    })?;
    bar.finish_and_clear();
    let is_finished = taken == steps || run.has_converged(task)?;
    if leads && is_finished && taken < steps {
        terminal::note(format_args!("stopped early after step {taken}; the model is that of the best validation"));
    }
    if leads && !is_finished {
        terminal::error(&anyhow::anyhow!("stopped after step {taken} of {steps}; the same command goes on from there"));
    } else if leads {
        let model = run.folder.join(MODEL).display().to_string();
        terminal::result(if json { json!({"file": model, "steps": taken}).to_string() } else { model })?;
    }
    Ok(if is_finished { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(
    &Forecast { weights, seconds_a_step, hours, host_bytes, device_bytes, .. }: &Forecast,
    json: bool,
) -> String {
    if json {
        let fields = json!({"weights": weights, "seconds_a_step": seconds_a_step, "hours": hours,
            "host_bytes": host_bytes, "device_bytes": device_bytes});
        return fields.to_string();
    }
    let memory = [(host_bytes, "of memory"), (device_bytes, "on the GPU")];
    let memory =
        memory.into_iter().filter_map(|(bytes, place)| Some(format!(", {:.1} GB {place}", bytes? as f64 / 1e9)));
    let weights = weights as f64 / 1e6;
    format!(
        "{weights:.1} M weights to train: {seconds_a_step:.2} s a step, {hours:.2} hours in all{}",
        memory.collect::<String>()
    )
}
