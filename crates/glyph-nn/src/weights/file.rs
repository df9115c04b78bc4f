//! safetensors files and PyTorch archives.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use burn::Tensor;
use pytorch_reader::PytorchReader;
use rayon::prelude::*;
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::stored::{Bytes, Element, SCALES, Stored};
use super::{Inventory, Lora, Named, Source, Weights, WeightsError};
use crate::Compute;

#[derive(Clone)]
enum Place {
    Range(Arc<Bytes>, Range<usize>),
    Archive(Arc<pytorch_reader::Tensor>),
}

#[derive(Clone)]
struct Listed {
    shape: Vec<usize>,
    /// The type's name, if it is not one that weights have.
    element: Result<Element, String>,
    place: Place,
}

/// An open file of named tensors. Opening reads only its index; a tensor is read when a layer asks for it.
#[derive(Clone)]
pub struct TensorFile {
    path: PathBuf,
    tensors: BTreeMap<String, Listed>,
    metadata: HashMap<String, String>,
    /// Why a tensor could not be read. A layer gets zeros, and the failure is reported when its network has been run.
    damage: Arc<OnceLock<String>>,
}

/// burn has no tensor without axes.
fn with_an_axis(shape: &[usize]) -> Vec<usize> {
    if shape.is_empty() { vec![1] } else { shape.into() }
}

impl TensorFile {
    /// Maps a safetensors file, or opens a `torch.save` archive (`.pt`, `.pth`, `.bin`), whose pickle is never executed.
    pub fn open(path: &Path) -> Result<Self, WeightsError> {
        let io = |cause| WeightsError::Io { path: path.into(), cause };
        let file = std::fs::File::open(path).map_err(io)?;
        if path.extension().is_some_and(|extension| ["pt", "pth", "bin"].iter().any(|known| extension == *known)) {
            return Self::from_archive(path);
        }
        // SAFETY: as for any mapped file, nobody may rewrite it in place while it is open. Ours are replaced by renaming.
        #[allow(unsafe_code)]
        let map = unsafe { memmap2::Mmap::map(&file) }.map_err(io)?;
        Self::from_safetensors(path, Bytes::Mapped(map))
    }

    /// Opens a safetensors file that is part of the program. `name` stands for its path in errors.
    pub fn from_static(name: &str, bytes: &'static [u8]) -> Result<Self, WeightsError> {
        Self::from_safetensors(name.as_ref(), Bytes::Static(bytes))
    }

    fn from_safetensors(path: &Path, bytes: Bytes) -> Result<Self, WeightsError> {
        let bytes = Arc::new(bytes);
        let (header, index) = SafeTensors::read_metadata(&bytes).map_err(|error| unreadable(path, error))?;
        let data = size_of::<u64>() + header;
        let range = |info: &TensorInfo| data + info.data_offsets.0..data + info.data_offsets.1;
        let scales_of = |name: &str| {
            let (values, scales) = (index.info(name)?, index.info(&format!("{name}{SCALES}"))?);
            let fit = values.shape.get(..1) == Some(&scales.shape[..]) && !values.shape.contains(&0);
            (fit && (values.dtype, scales.dtype) == (Dtype::I8, Dtype::F32)).then(|| &bytes[range(scales)])
        };
        let is_scales = |name: &str| name.strip_suffix(SCALES).and_then(scales_of).is_some();
        let tensors = index.tensors().into_iter().filter(|(name, _)| !is_scales(name)).map(|(name, info)| {
            let element = match info.dtype {
                _ if let Some(scales) = scales_of(&name) => {
                    Ok(Element::Int8(bytemuck::pod_collect_to_vec(scales).into()))
                }
                Dtype::F32 => Ok(Element::F32),
                Dtype::F16 => Ok(Element::F16),
                Dtype::BF16 => Ok(Element::Bf16),
                other => Err(format!("{other:?}")),
            };
            let place = Place::Range(bytes.clone(), range(info));
            (name, Listed { shape: with_an_axis(&info.shape), element, place })
        });
        Ok(Self {
            path: path.into(),
            tensors: tensors.collect(),
            metadata: index.metadata().clone().unwrap_or_default(),
            damage: Arc::default(),
        })
    }

    fn from_archive(path: &Path) -> Result<Self, WeightsError> {
        let reader = PytorchReader::new(path).map_err(|error| unreadable(path, error))?;
        let tensors = reader.into_tensors().into_iter().map(|(name, tensor)| {
            let element = match tensor.dtype() {
                pytorch_reader::DType::F32 => Ok(Element::F32),
                pytorch_reader::DType::F16 => Ok(Element::F16),
                pytorch_reader::DType::BF16 => Ok(Element::Bf16),
                other => Err(format!("{other:?}")),
            };
            (name, Listed { shape: with_an_axis(tensor.shape()), element, place: Place::Archive(Arc::new(tensor)) })
        });
        Ok(Self { path: path.into(), tensors: tensors.collect(), metadata: HashMap::new(), damage: Arc::default() })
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
        self.damage.get().map_or(Ok(()), |reason| Err(unreadable(&self.path, reason)))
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
        element.map_err(|kind| unreadable(&self.path, format!("{name} is {kind}, not F32, F16 or BF16")))
    }

    pub(super) fn reader(&self, name: &str) -> Result<impl Fn() -> Stored + Send + Sync + use<>, WeightsError> {
        let (place, element, damage) = (self.listed(name)?.place.clone(), self.element(name)?, self.damage.clone());
        Ok(move || {
            let (bytes, range) = match &place {
                Place::Range(bytes, range) => (bytes.clone(), range.clone()),
                Place::Archive(tensor) => {
                    let bytes = tensor.read().unwrap_or_else(|error| {
                        damage.get_or_init(|| error.to_string());
                        vec![0; tensor.byte_len()]
                    });
                    (Arc::new(Bytes::Read(bytes)), 0..tensor.byte_len())
                }
            };
            Stored { bytes, range, element: element.clone(), update: Arc::default(), gains: Arc::default() }
        })
    }
}

fn unreadable(path: &Path, reason: impl ToString) -> WeightsError {
    WeightsError::Unreadable { path: path.into(), reason: reason.to_string() }
}
