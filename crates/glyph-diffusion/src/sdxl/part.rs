//! A network that runs once per image.

use std::sync::Arc;

use glyph_nn::{Compute, Inventory, TensorFile, Weights, WeightsError};

/// A GPU keeps such a network. On the CPU it is built when it is needed and then dropped: that takes a second beside the
/// minutes of an image, and saves gigabytes.
pub enum Part<Network> {
    Kept(Arc<Network>),
    OnDemand(Box<dyn Fn() -> Result<Network, WeightsError> + Send + Sync>),
}

impl<Network> Part<Network> {
    /// The file is checked now in either case.
    pub fn new(
        file: TensorFile,
        compute: Compute,
        build: impl Fn(&Weights) -> Network + Send + Sync + 'static,
    ) -> Result<Self, WeightsError> {
        if compute.on_cpu() {
            file.check(&Inventory::of(&compute, &build))?;
            Ok(Self::OnDemand(Box::new(move || file.load(&compute.streaming(), &[], &build))))
        } else {
            Ok(Self::Kept(Arc::new(file.load(&compute, &[], build)?)))
        }
    }

    pub fn get(&self) -> Result<Arc<Network>, WeightsError> {
        match self {
            Self::Kept(network) => Ok(network.clone()),
            Self::OnDemand(load) => load().map(Arc::new),
        }
    }
}
