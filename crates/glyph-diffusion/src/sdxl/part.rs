//! A network that runs once per image.

use glyph_nn::{Compute, Inventory, Lora, TensorFile, Weights, WeightsError};

/// A GPU with room keeps such a network. Otherwise it is built when it is needed and then dropped: on the CPU that takes
/// a second beside the minutes of an image, and saves gigabytes.
#[allow(clippy::large_enum_variant, reason = "a model has five, and never moves them")]
pub enum Part<Network> {
    Kept(Network),
    OnDemand {
        file: TensorFile,
        loras: Vec<Lora>,
        compute: Compute,
        build: Box<dyn Fn(&Weights) -> Network + Send + Sync>,
    },
}

impl<Network> Part<Network> {
    /// The file is checked now in either case.
    pub fn new(
        file: TensorFile,
        loras: Vec<Lora>,
        compute: Compute,
        build: impl Fn(&Weights) -> Network + Send + Sync + 'static,
    ) -> Result<Self, WeightsError> {
        if compute.on_cpu() || compute.is_streaming() {
            file.check(&Inventory::of(&compute, &build))?;
            Ok(Self::OnDemand { file, loras, compute: compute.streaming(), build: Box::new(build) })
        } else {
            Ok(Self::Kept(file.load(&compute, &loras, build)?))
        }
    }

    pub fn run<T>(&self, run: impl FnOnce(&Network) -> T) -> Result<T, WeightsError> {
        match self {
            Self::Kept(network) => Ok(run(network)),
            Self::OnDemand { file, loras, compute, build } => {
                compute.tidy();
                let result = run(&file.load(compute, loras, build)?);
                compute.tidy();
                file.check_undamaged().map(|()| result)
            }
        }
    }
}
