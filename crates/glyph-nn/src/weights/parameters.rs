//! Weights that are being trained.

use std::collections::BTreeMap;

use burn::Tensor;

use super::{Inventory, Source, Weights};
use crate::Compute;

/// The trainable tensors of a network, flat and in `f32`. A network is built from them afresh for each step.
#[derive(Clone, Debug)]
pub struct Parameters {
    /// By the names of an [`Inventory`].
    pub tensors: BTreeMap<String, Tensor<1>>,
}

impl Parameters {
    /// Starts every tensor as its entry says.
    pub fn draw(inventory: &Inventory, seed: u64, compute: &Compute) -> Self {
        let tensors = inventory.0.iter().zip(0..).map(|((name, entry), index)| {
            (name.clone(), compute.exact().tensor(entry.draw(seed.rotate_left(32) ^ index), [entry.count()]))
        });
        Self { tensors: tensors.collect() }
    }

    /// Runs the constructor that the inventory came from.
    pub fn build<Network>(&self, compute: &Compute, build: impl FnOnce(&Weights) -> Network) -> Network {
        build(&Weights::root(&Source::Parameters(self), compute))
    }
}
