//! A file of named tensors, and views of it under other names.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use burn::Tensor;
use rayon::prelude::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::container::{Listed, Place, read_index};
use super::stored::{Bytes, Element, Stored};
use super::{Inventory, Lora, Named, Source, Weights, WeightsError};
use crate::Compute;

/// An open file of named tensors. Opening reads only its index; a tensor is read when a layer asks for it.
#[derive(Clone)]
pub struct TensorFile {
    path: PathBuf,
    tensors: BTreeMap<String, Listed>,
    metadata: HashMap<String, String>,
    /// Why a tensor could not be read. A layer gets zeros, and the failure is reported when its network has been run.
    damage: Arc<OnceLock<String>>,
}

impl TensorFile {
    /// Maps a safetensors file, or opens a `torch.save` archive, whose pickle is never executed.
    pub fn open(path: &Path) -> Result<Self, WeightsError> {
        let io = |cause| WeightsError::Io { path: path.into(), cause };
        if !path.metadata().map_err(io)?.is_file() {
            return Err(WeightsError::unreadable(path, "it is a folder or a device"));
        }
        // SAFETY: as for any mapped file, nobody may rewrite it in place while it is open. Ours are replaced by renaming.
        #[allow(unsafe_code)]
        let map = std::fs::File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) }).map_err(io)?;
        Self::new(path, Bytes::Mapped(map))
    }

    /// Opens a safetensors file that is part of the program. `name` stands for its path in errors.
    pub fn from_static(name: &str, bytes: &'static [u8]) -> Result<Self, WeightsError> {
        Self::new(name.as_ref(), Bytes::Static(bytes))
    }

    fn new(path: &Path, bytes: Bytes) -> Result<Self, WeightsError> {
        let (tensors, metadata) = read_index(path, bytes).map_err(|reason| WeightsError::unreadable(path, reason))?;
        Ok(Self { path: path.into(), tensors, metadata, damage: Arc::default() })
    }

    /// The tensors of several files, such as shards. `path` stands for them all in errors.
    pub fn joined(path: &Path, parts: impl IntoIterator<Item = Self>) -> Self {
        let tensors = parts.into_iter().flat_map(|part| part.tensors).collect();
        Self { path: path.into(), tensors, metadata: HashMap::new(), damage: Arc::default() }
    }

    /// Where it came from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// An entry of a safetensors file's metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// The tensors' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// Forgets the tensors that are known not to be needed.
    pub fn without(mut self, unwanted: impl Fn(&str) -> bool) -> Self {
        self.tensors.retain(|name, _| !unwanted(name));
        self
    }

    /// Only the tensors whose names start with `prefix`, without it.
    pub fn under(self, prefix: &str) -> Self {
        self.without(|name| !name.starts_with(prefix)).renamed(|name| name[prefix.len()..].into())
    }

    /// Gives the tensors the names that the network asks for.
    pub fn renamed(self, rename: impl Fn(String) -> String) -> Self {
        Self { tensors: self.tensors.into_iter().map(|(name, listed)| (rename(name), listed)).collect(), ..self }
    }

    /// Puts the `parts`, which are equal runs of its rows, in the place of the tensor `name`, if that is there.
    pub fn split<const N: usize>(mut self, name: &str, parts: [String; N]) -> Self {
        if self.any_shape(name).is_some_and(|shape| shape[0].is_multiple_of(N))
            && let Some(mut part) = self.tensors.remove(name)
        {
            let (first, length) = (part.range.start, part.range.len() / N);
            part.shape[0] /= N;
            let range = |index| first + index * length..first + (index + 1) * length;
            self.tensors
                .extend(parts.into_iter().zip((0..N).map(|index| Listed { range: range(index), ..part.clone() })));
        }
        self
    }

    /// With the matrix `name` transposed, if that is there.
    pub fn transposed(mut self, name: &str) -> Self {
        if let Some(matrix) = self.tensors.get_mut(name).filter(|listed| listed.shape.len() == 2) {
            matrix.shape.reverse();
            matrix.transposed ^= true;
        }
        self
    }

    /// With each tensor that is `chosen` as a matrix, whose columns are all its axes but the first.
    pub fn flattened(mut self, chosen: impl Fn(&str) -> bool) -> Self {
        for (_, Listed { shape, .. }) in self.tensors.iter_mut().filter(|(name, _)| chosen(name)) {
            *shape = vec![shape[0], shape[1..].iter().fold(1, |count: usize, &side| count.saturating_mul(side))];
        }
        self
    }

    /// The shape of a tensor, if it is there.
    pub fn any_shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|listed| listed.shape.as_slice())
    }

    /// The shape of a tensor that must have `D` axes, none of them empty.
    pub fn shape<const D: usize>(&self, name: &str) -> Result<[usize; D], WeightsError> {
        let shape = self.listed(name)?.shape.as_slice().try_into().ok();
        shape
            .filter(|shape: &[usize; D]| !shape.contains(&0))
            .ok_or_else(|| self.misshapen(name, format!("one with {D} axes")))
    }

    /// A tensor's values.
    pub fn values(&self, name: &str) -> Result<Vec<f32>, WeightsError> {
        let values = self.reader(name)?().values();
        self.check_undamaged().map(|()| values)
    }

    /// A tensor that must have `D` axes.
    pub fn tensor<const D: usize>(&self, name: &str, compute: &Compute) -> Result<Tensor<D>, WeightsError> {
        Ok(compute.tensor(self.values(name)?, self.shape(name)?))
    }

    /// Every tensor, to be saved again.
    pub fn read_all(&self, compute: &Compute) -> Result<Vec<Named>, WeightsError> {
        let read = |(name, listed): (&String, &Listed)| {
            let values = compute.exact().tensor(self.values(name)?, [listed.shape.iter().product()]);
            Ok((name.clone(), listed.shape.clone(), values))
        };
        self.tensors.iter().map(read).collect()
    }

    /// Changes if a tensor's name or any of its bytes does. It reads them all.
    pub fn digest(&self) -> Result<u64, WeightsError> {
        let of = |(name, _): (&String, _)| {
            let stored = self.reader(name)?();
            let digest = xxh3_64_with_seed(stored.bytes(), xxh3_64(name.as_bytes()));
            Ok(match &stored.element {
                Element::Int8(scales) => xxh3_64_with_seed(bytemuck::cast_slice(scales), digest),
                _ => digest,
            })
        };
        let digests: Vec<_> = self.tensors.par_iter().map(of).collect::<Result<_, WeightsError>>()?;
        self.check_undamaged().map(|()| digests.into_iter().fold(0, u64::wrapping_add))
    }

    /// Requires exactly the tensors of `inventory`, with their shapes. Reads none of them.
    pub fn check(&self, inventory: &Inventory) -> Result<(), WeightsError> {
        let names: Vec<_> = inventory.0.keys().filter(|name| !self.tensors.contains_key(*name)).cloned().collect();
        if !names.is_empty() {
            return Err(WeightsError::Missing { path: self.path.clone(), names });
        }
        let names: Vec<_> = self.tensors.keys().filter(|name| !inventory.0.contains_key(*name)).cloned().collect();
        if !names.is_empty() {
            return Err(WeightsError::Unexpected { path: self.path.clone(), names });
        }
        inventory.0.iter().try_for_each(|(name, entry)| match self.tensors[name].shape == entry.shape {
            true => self.element(name).map(drop),
            false => Err(self.misshapen(name, format!("{:?}", entry.shape))),
        })
    }

    /// Builds a network strictly from this file, with `loras` merged into its weights.
    pub fn load<Network>(
        &self,
        compute: &Compute,
        loras: &[Lora],
        build: impl Fn(&Weights) -> Network,
    ) -> Result<Network, WeightsError> {
        let inventory = Inventory::of(compute, &build);
        self.check(&inventory)?;
        loras.iter().try_for_each(|lora| lora.check(&inventory))?;
        let source = Source::File(self, loras, Default::default());
        let network = build(&Weights::root(&source, compute));
        let Source::File(.., failure) = &source else { unreachable!() };
        failure.take().map_or_else(|| self.check_undamaged(), Err).map(|()| network)
    }

    /// Whether every tensor so far could be read. Ask after running a network that was loaded for
    /// [streaming](Compute::streaming), which reads its tensors as it goes.
    pub fn check_undamaged(&self) -> Result<(), WeightsError> {
        self.damage.get().map_or(Ok(()), |reason| Err(WeightsError::unreadable(&self.path, reason)))
    }

    /// The error for a tensor that is there but is not `expected`.
    pub fn misshapen(&self, name: &str, expected: String) -> WeightsError {
        let found = self.any_shape(name).unwrap_or_default().to_vec();
        WeightsError::Shape { path: self.path.clone(), name: name.into(), found, expected }
    }

    fn listed(&self, name: &str) -> Result<&Listed, WeightsError> {
        self.tensors
            .get(name)
            .ok_or_else(|| WeightsError::Missing { path: self.path.clone(), names: vec![name.into()] })
    }

    fn element(&self, name: &str) -> Result<Element, WeightsError> {
        let element = self.listed(name)?.element.clone();
        let reason = |kind| format!("{name} is {kind}; get the model in F32, F16 or BF16");
        element.map_err(|kind| WeightsError::unreadable(&self.path, reason(kind)))
    }

    pub(super) fn reader(&self, name: &str) -> Result<impl Fn() -> Stored + Send + Sync + use<>, WeightsError> {
        let (listed, element, damage) = (self.listed(name)?.clone(), self.element(name)?, self.damage.clone());
        Ok(move || {
            let bytes = match &listed.place {
                Place::Bytes(bytes) => bytes.clone(),
                Place::Archive(tensor) => Arc::new(Bytes::Read(tensor.read().unwrap_or_else(|error| {
                    damage.get_or_init(|| error.to_string());
                    vec![0; tensor.byte_len()]
                }))),
            };
            let stored = Stored::new(bytes, listed.range.clone(), element.clone());
            if listed.transposed { stored.transposed([listed.shape[1], listed.shape[0]]) } else { stored }
        })
    }
}
