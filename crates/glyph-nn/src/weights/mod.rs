//! Where a network's constructor gets its tensors.

mod container;
mod error;
mod file;
mod frozen;
mod inventory;
mod lora;
mod parameters;
mod save;
mod stored;

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Display;
#[cfg(feature = "cpu")]
use std::sync::Arc;

use burn::Tensor;
use burn::tensor::DType;

pub use error::WeightsError;
pub use file::TensorFile;
pub use frozen::Frozen;
pub use inventory::{Entry, Init, Inventory};
pub use lora::Lora;
pub use parameters::Parameters;
pub use save::{Named, Storage, save_tensors};
#[cfg(feature = "cpu")]
pub(crate) use stored::{Stored, Unread};

use crate::{Compute, Linear};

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

impl<const D: usize> Weight<D> {
    /// With each output multiplied by its gain.
    pub fn times(self, gains: Tensor<1>) -> Self {
        match self {
            #[cfg(feature = "cpu")]
            Self::Stored(read) => {
                let gains = on_host(gains);
                Self::Stored(Arc::new(move || {
                    let mut stored = read();
                    stored.gains = gains.clone();
                    stored
                }))
            }
            Self::Tensor(weight) => Self::Tensor(weight * gains.unsqueeze::<D>().swap_dims(0, D - 1)),
        }
    }
}

#[cfg(feature = "cpu")]
fn on_host<const D: usize>(tensor: Tensor<D>) -> Arc<Vec<f32>> {
    Arc::new(crate::to_host(tensor).expect("the CPU's own tensors can be read"))
}

/// The tensors under one prefix of a checkpoint.
#[derive(Clone)]
pub struct Weights<'a> {
    source: &'a Source<'a>,
    compute: &'a Compute,
    prefix: String,
    gain: f32,
    /// With how much of the prefix is not part of its file's names.
    frozen: Option<(&'a Frozen, usize)>,
    adapts: bool,
}

impl<'a> Weights<'a> {
    fn root(source: &'a Source<'a>, compute: &'a Compute) -> Self {
        Self { source, compute, prefix: String::new(), gain: 1.0, frozen: None, adapts: true }
    }

    /// The tensors under `name`.
    pub fn at(&self, name: impl Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    /// The same tensors, whose random starting values are `gain` times the usual ones.
    pub fn starting_at(self, gain: f32) -> Self {
        Self { gain, ..self }
    }

    /// The tensors under here come from `frozen`. Only its LoRA's are asked of this source.
    pub fn over(self, frozen: &'a Frozen) -> Self {
        Self { frozen: Some((frozen, self.prefix.len())), ..self }
    }

    /// With the LoRA that is being trained switched off.
    pub fn without_lora(self) -> Self {
        Self { adapts: false, ..self }
    }

    #[cfg(feature = "cpu")]
    pub(crate) fn is_frozen(&self) -> bool {
        self.frozen.is_some()
    }

    /// What `make` makes of the tensor `name`. If that is frozen, it is made only once.
    pub(crate) fn kept<T: Any + Clone + Send + Sync>(&self, name: &str, make: impl FnOnce() -> T) -> T {
        match (self.frozen, self.source) {
            (None, _) | (_, Source::Survey(_)) => make(),
            (Some((frozen, _)), _) => frozen.kept(format!("{}{name}", self.prefix), make),
        }
    }

    /// `A` and `B`, if this is a frozen layer of `shape` on which a LoRA is trained.
    pub(crate) fn lora(&self, shape: [usize; 2]) -> Option<[Tensor<2>; 2]> {
        let (frozen, _) =
            self.frozen.filter(|(frozen, root)| self.adapts && (frozen.adapted)(&self.prefix[*root..]))?;
        let trained = Self { frozen: None, ..self.clone() };
        Some(Lora::pair(shape, frozen.rank).map(|(name, shape, init)| trained.tensor(name, shape, init)))
    }

    /// Where the network will run.
    pub fn compute(&self) -> &Compute {
        self.compute
    }

    /// The tensor `name`. `init` says how it starts when the network is trained from nothing.
    pub fn tensor<const D: usize>(&self, name: &str, shape: [usize; D], init: Init) -> Tensor<D> {
        self.kept(name, || match self.weight(name, shape, init) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => self.compute.tensor(read().values(), shape),
            Weight::Tensor(tensor) => tensor,
        })
    }

    fn read<const D: usize>(
        &self,
        file: &TensorFile,
        loras: &[Lora],
        name: &str,
        shape: [usize; D],
    ) -> Result<Weight<D>, WeightsError> {
        let pairs = loras.iter().filter_map(|lora| lora.factors(name, self.compute)).collect::<Result<Vec<_>, _>>()?;
        let (read, precision) = (file.reader(name)?, self.compute.precision());
        // It is as large as the weight, so it is made only when that is read.
        let update = move || {
            let products = pairs.iter().map(|[up, down]| Linear::product(up.clone(), down.clone(), precision));
            products.reduce(Tensor::add)
        };
        #[cfg(feature = "cpu")]
        if self.compute.on_cpu() {
            return Ok(Weight::Stored(Arc::new(move || {
                let mut stored = read();
                stored.update = update().map_or_else(Arc::default, on_host);
                stored
            })));
        }
        let add = |weight: Tensor<D>, update: Tensor<2>| weight.cast(DType::F32) + update.reshape(shape);
        Ok(Weight::Tensor(
            update().into_iter().fold(read().upload(self.compute, shape), add).cast(self.compute.dtype()),
        ))
    }

    pub(crate) fn weight<const D: usize>(&self, name: &str, shape: [usize; D], init: Init) -> Weight<D> {
        let name = format!("{}{name}", self.prefix);
        let placeholder = || Weight::Tensor(self.compute.tensor(vec![0.0], [1; D]));
        match (self.source, self.frozen) {
            (Source::Survey(_), Some(_)) => placeholder(),
            (_, Some((frozen, root))) => {
                self.read(&frozen.file, &frozen.merged, &name[root..], shape).expect("a frozen file has been checked")
            }
            (Source::Survey(inventory), None) => {
                let init = match init {
                    Init::Matrix(gain) => Init::Matrix(gain * self.gain),
                    Init::Table(deviation) => Init::Table(deviation * self.gain),
                    fixed => fixed,
                };
                inventory.borrow_mut().0.insert(name, Entry { shape: shape.to_vec(), init });
                placeholder()
            }
            (Source::File(file, loras, failure), None) => {
                self.read(file, loras, &name, shape).unwrap_or_else(|error| {
                    failure.borrow_mut().get_or_insert(error);
                    placeholder()
                })
            }
            (Source::Parameters(parameters), None) => {
                Weight::Tensor(parameters.tensors[&name].clone().reshape(shape).cast(self.compute.dtype()))
            }
        }
    }
}
