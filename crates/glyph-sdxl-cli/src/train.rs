use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use clap::{Args, ValueEnum};
use glyph_sdxl::train::{self, Recipe};
use glyph_sdxl::{Compute, DeviceChoice, Precision};
use serde_json::json;

use crate::device::DeviceFlags;
use crate::{Usage, terminal};

#[derive(Clone, ValueEnum)]
enum Stage {
    /// A small model like the embedded one
    Diffusion,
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
    #[command(flatten)]
    device: DeviceFlags,
}

impl Train {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let Self { stage: Stage::Diffusion, recipe, out, device } = self;
        let precision = device.dtype.unwrap_or(Precision::Bf16);
        if !matches!(precision, Precision::F32 | Precision::Bf16) {
            bail!(Usage("training runs in f32 or bf16".into()));
        }
        device.threads.start()?;
        let recipe: Recipe = train::read_recipe(&recipe)?;
        let compute = Compute::new(device.device.unwrap_or_else(DeviceChoice::best), precision)?;
        let interrupter = terminal::interrupter()?;

        crate::device::announce("training", &compute);
        let (bar, steps) = (terminal::progress_bar("steps"), recipe.schedule.steps);
        bar.set_length(steps as u64);
        let taken = train::diffusion(&recipe, &out, &compute, &interrupter, |report| {
            bar.set_message(format!("loss {:.4}", report.loss));
            bar.set_position(report.step as u64);
        })?;
        bar.finish_and_clear();
        if taken < steps {
            bail!("stopped after step {taken} of {steps}; the same command goes on from there");
        }
        let model = out.join("model.safetensors").display().to_string();
        terminal::result(if json { json!({"file": model, "steps": taken}).to_string() } else { model })?;
        Ok(ExitCode::SUCCESS)
    }
}
