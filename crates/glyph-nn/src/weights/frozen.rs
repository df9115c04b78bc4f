//! Weights that stay as they are while others are trained around them.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::{Inventory, Lora, TensorFile, Weights, WeightsError};
use crate::Compute;

/// A network's file, and a LoRA that is trained on it. The network is built afresh for each step, and its layers are
/// read only the first time. See [`Weights::over`].
pub struct Frozen {
    pub(super) file: TensorFile,
    pub(super) merged: Vec<Lora>,
    pub(super) rank: usize,
    pub(super) adapted: fn(&str) -> bool,
    layers: Mutex<HashMap<String, Box<dyn Any + Send + Sync>>>,
}

impl Frozen {
    /// Checks the file, and the LoRAs that are `merged` into it, against the constructor. Each linear layer that is
    /// `adapted` gets a new LoRA of this `rank`.
    pub fn new<Network>(
        (file, merged): (TensorFile, Vec<Lora>),
        compute: &Compute,
        (rank, adapted): (usize, fn(&str) -> bool),
        build: impl FnOnce(&Weights) -> Network,
    ) -> Result<Self, WeightsError> {
        let inventory = Inventory::of(compute, build);
        file.check(&inventory)?;
        merged.iter().try_for_each(|lora| lora.check(&inventory))?;
        Ok(Self { file, merged, rank, adapted, layers: Mutex::default() })
    }

    /// The file.
    pub fn file(&self) -> &TensorFile {
        &self.file
    }

    pub(super) fn kept<T: Any + Clone + Send + Sync>(&self, name: String, make: impl FnOnce() -> T) -> T {
        let layers = || self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        let found = layers().get(&name).and_then(|layer| layer.downcast_ref().cloned());
        found.unwrap_or_else(|| {
            let layer = make();
            layers().insert(name, Box::new(layer.clone()));
            layer
        })
    }
}
