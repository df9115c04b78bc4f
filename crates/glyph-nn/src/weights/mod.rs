//! Where a network's constructor gets its tensors.

mod file;
mod inventory;
mod lora;
mod parameters;
mod save;
mod stored;

use std::cell::RefCell;
use std::fmt::Display;
use std::path::PathBuf;

use burn::Tensor;
use burn::tensor::DType;

pub use file::TensorFile;
pub use inventory::{Entry, Init, Inventory};
pub use lora::Lora;
pub use parameters::Parameters;
pub use save::{Storage, save_tensors};
#[cfg(feature = "cpu")]
pub(crate) use stored::{Stored, Unread};

use crate::Compute;

/// A file of weights cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum WeightsError {
    /// It cannot be opened or written.
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: std::io::Error },
    /// It is damaged, or of another format.
    #[error("{path} is not a readable file of weights: {reason}")]
    Unreadable { path: PathBuf, reason: String },
    /// It lacks tensors that the network needs.
    #[error("{path} lacks the tensor {}", some_of(names))]
    Missing { path: PathBuf, names: Vec<String> },
    /// It has tensors that the network has no place for.
    #[error("{path} has the unexpected tensor {}", some_of(names))]
    Unexpected { path: PathBuf, names: Vec<String> },
    /// A tensor has the wrong shape.
    #[error("{path}: {name} has shape {found:?}, but {expected} is needed")]
    Shape { path: PathBuf, name: String, found: Vec<usize>, expected: String },
}

fn some_of(names: &[String]) -> String {
    match names.len() {
        0 | 1 => names.concat(),
        count => format!("{} and {} more", names[0], count - 1),
    }
}

enum Source<'a> {
    /// Records what is asked for, and hands out placeholders.
    Survey(RefCell<Inventory>),
    /// A file whose names and shapes have been checked, and the first failure to read it.
    File(&'a TensorFile, &'a [Lora], RefCell<Option<WeightsError>>),
    Parameters(&'a Parameters),
}

/// A large weight. On the CPU one from a file is left there, so that its layer can pack it.
#[allow(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Weight<const D: usize> {
    #[cfg(feature = "cpu")]
    Stored(Unread),
    Tensor(Tensor<D>),
}

/// The tensors under one prefix of a checkpoint.
#[derive(Clone)]
pub struct Weights<'a> {
    source: &'a Source<'a>,
    compute: &'a Compute,
    prefix: String,
    gain: f32,
}

impl<'a> Weights<'a> {
    fn root(source: &'a Source<'a>, compute: &'a Compute) -> Self {
        Self { source, compute, prefix: String::new(), gain: 1.0 }
    }

    /// The tensors under `name`.
    pub fn at(&self, name: impl Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    /// The same tensors, whose random starting values are `gain` times the usual ones.
    pub fn starting_at(self, gain: f32) -> Self {
        Self { gain, ..self }
    }

    /// Where the network will run.
    pub fn compute(&self) -> &Compute {
        self.compute
    }

    /// The tensor `name`. `init` says how it starts when the network is trained from nothing.
    pub fn tensor<const D: usize>(&self, name: &str, shape: [usize; D], init: Init) -> Tensor<D> {
        match self.weight(name, shape, init) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => self.compute.tensor(read().values(), shape),
            Weight::Tensor(tensor) => tensor,
        }
    }

    fn read<const D: usize>(
        &self,
        file: &TensorFile,
        loras: &[Lora],
        name: &str,
        shape: [usize; D],
    ) -> Result<Weight<D>, WeightsError> {
        let updates: Result<Vec<_>, _> = loras.iter().filter_map(|lora| lora.update(name, self.compute)).collect();
        let (read, update) = (file.reader(name)?, updates?.into_iter().reduce(Tensor::add));
        #[cfg(feature = "cpu")]
        if self.compute.on_cpu() {
            let on_host = |update| crate::to_host(update).expect("the CPU's own tensors can be read");
            let update = std::sync::Arc::new(update.map_or_else(Vec::new, on_host));
            return Ok(Weight::Stored(Box::new(move || {
                let mut stored = read();
                stored.update = update.clone();
                stored
            })));
        }
        let add = |weight: Tensor<D>, update: Tensor<2>| weight.cast(DType::F32) + update.reshape(shape);
        Ok(Weight::Tensor(update.into_iter().fold(read().upload(self.compute, shape), add).cast(self.compute.dtype())))
    }

    pub(crate) fn weight<const D: usize>(&self, name: &str, shape: [usize; D], init: Init) -> Weight<D> {
        let name = format!("{}{name}", self.prefix);
        let placeholder = || Weight::Tensor(self.compute.tensor(vec![0.0], [1; D]));
        match self.source {
            Source::Survey(inventory) => {
                let init = match init {
                    Init::Matrix(gain) => Init::Matrix(gain * self.gain),
                    Init::Table(deviation) => Init::Table(deviation * self.gain),
                    fixed => fixed,
                };
                inventory.borrow_mut().0.insert(name, Entry { shape: shape.to_vec(), init });
                placeholder()
            }
            Source::File(file, loras, failure) => self.read(file, loras, &name, shape).unwrap_or_else(|error| {
                failure.borrow_mut().get_or_insert(error);
                placeholder()
            }),
            Source::Parameters(parameters) => {
                Weight::Tensor(parameters.tensors[&name].clone().reshape(shape).cast(self.compute.dtype()))
            }
        }
    }
}
