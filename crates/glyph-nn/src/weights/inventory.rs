//! The names and shapes of a network's tensors.

use std::collections::BTreeMap;

use super::{Source, Weights};
use crate::{Compute, gaussian_noise};

/// How a tensor starts when its network is trained from nothing.
#[derive(Clone, Copy, Debug)]
pub enum Init {
    /// One value everywhere.
    Constant(f32),
    /// A layer's matrix, outputs first: Gaussian, scaled to keep the size of its input, times this gain.
    Matrix(f32),
    /// A table whose rows are looked up: Gaussian with this deviation.
    Table(f32),
    /// A function of the flat index and the shape.
    With(fn(usize, &[usize]) -> f32),
}

/// One tensor of a network.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its shape in a checkpoint.
    pub shape: Vec<usize>,
    /// How it starts.
    pub init: Init,
}

impl Entry {
    /// The number of values.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Fresh values.
    pub fn draw(&self, seed: u64) -> Vec<f32> {
        let gaussian = |deviation: f32| gaussian_noise(seed, self.count()).into_iter().map(|x| x * deviation).collect();
        match self.init {
            Init::Constant(value) => vec![value; self.count()],
            Init::Matrix(gain) => gaussian(gain / ((self.count() / self.shape[0]) as f32).sqrt()),
            Init::Table(deviation) => gaussian(deviation),
            Init::With(value) => (0..self.count()).map(|index| value(index, &self.shape)).collect(),
        }
    }
}

/// Every tensor that a network asks for, by name.
#[derive(Clone, Debug, Default)]
pub struct Inventory(pub BTreeMap<String, Entry>);

impl Inventory {
    /// The number of values in all.
    pub fn count(&self) -> usize {
        self.0.values().map(Entry::count).sum()
    }

    /// Runs a constructor without any weights.
    pub fn of<Network>(compute: &Compute, build: impl FnOnce(&Weights) -> Network) -> Self {
        let source = Source::Survey(Default::default());
        build(&Weights::root(&source, compute));
        let Source::Survey(inventory) = &source else { unreachable!() };
        inventory.take()
    }
}
