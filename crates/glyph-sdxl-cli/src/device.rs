//! The flags that say where a network runs.

use clap::Args;
use glyph_sdxl::{Compute, DeviceChoice, Precision};

use crate::terminal;

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceFlags {
    /// cpu, cuda[:N] or wgpu [default: the best one present]
    #[arg(long)]
    pub device: Option<DeviceChoice>,
    /// f32 (exact), bf16, f16 or int8 [default: f32 for the embedded model; for SDXL bf16, or f16 on a GPU]
    #[arg(long)]
    pub dtype: Option<Precision>,
    #[command(flatten)]
    pub threads: ThreadFlag,
}

impl DeviceFlags {
    /// Starts the threads and opens the device, in `f32` unless the flags say otherwise.
    pub fn open(&self) -> anyhow::Result<Compute> {
        self.threads.start()?;
        Ok(Compute::new(self.device.unwrap_or_else(DeviceChoice::best), self.dtype.unwrap_or(Precision::F32))?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct ThreadFlag {
    /// CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl ThreadFlag {
    pub fn start(&self) -> anyhow::Result<()> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build_global()?)
    }
}

/// Says where the work runs.
pub fn announce(work: &str, compute: &Compute) {
    terminal::note(format_args!("{work} on {compute}"));
    if !compute.on_cpu() {
        terminal::note(
            "the first run at each size compiles and tunes GPU kernels, which can take minutes; they are then cached",
        );
    }
}
