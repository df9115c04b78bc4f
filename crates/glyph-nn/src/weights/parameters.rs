//! Weights that are being trained.

use std::collections::BTreeMap;

use burn::Tensor;
use rayon::prelude::*;

use super::{Entry, Init, Inventory, Source, TensorFile, Weights, WeightsError};
use crate::Compute;

/// The trainable tensors of a network, flat and in `f32`. A network is built from them afresh for each step.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    /// By the names of an [`Inventory`].
    pub tensors: BTreeMap<String, Tensor<1>>,
}

impl Parameters {
    /// Takes each tensor from the first of `earlier` that has it, and otherwise starts it as its entry says. A table may
    /// have grown: its old rows come first.
    pub fn start(
        inventory: &Inventory,
        earlier: &[TensorFile],
        seed: u64,
        compute: &Compute,
    ) -> Result<Self, WeightsError> {
        let start = |(index, (name, entry)): (usize, (&String, &Entry))| {
            let draw = || entry.draw(seed.rotate_left(32) ^ index as u64);
            let mut values = Vec::new();
            if let Some((file, shape)) = earlier.iter().find_map(|file| Some((file, file.any_shape(name)?))) {
                let grows = |[rows, width]: [usize; 2]| {
                    matches!(entry.init, Init::Table(_)) && rows < entry.shape[0] && entry.shape[1..] == [width]
                };
                if shape != entry.shape && !shape.try_into().is_ok_and(grows) {
                    return Err(file.misshapen(name, format!("{:?}", entry.shape)));
                }
                values = file.values(name)?;
            }
            if values.len() < entry.count() {
                values.extend_from_slice(&draw()[values.len()..]);
            }
            Ok((name.clone(), compute.exact().tensor(values, [entry.count()])))
        };
        let entries: Vec<_> = inventory.0.iter().collect();
        Ok(Self { tensors: entries.into_par_iter().enumerate().map(start).collect::<Result<_, _>>()? })
    }

    /// The same values, whose gradients are wanted.
    pub fn tracked(&self) -> Self {
        let track = |(name, value): (&String, &Tensor<1>)| (name.clone(), value.clone().autodiff().require_grad());
        Self { tensors: self.tensors.iter().map(track).collect() }
    }

    /// Whether they came from [`tracked`](Self::tracked).
    pub fn is_tracked(&self) -> bool {
        self.tensors.values().any(Tensor::is_tracked)
    }

    /// Runs the constructor that the inventory came from.
    pub fn build<Network>(&self, compute: &Compute, build: impl FnOnce(&Weights) -> Network) -> Network {
        build(&Weights::root(&Source::Parameters(self), compute))
    }
}
