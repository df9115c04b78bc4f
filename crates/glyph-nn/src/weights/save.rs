//! Writing safetensors files.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use burn::Tensor;
use half::f16;
use half::vec::HalfFloatVecExt;
use safetensors::{Dtype, View};

use super::WeightsError;
use crate::whole_file::replace_whole;
use crate::{ComputeError, to_host};

/// The type in which a file stores its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Exact.
    F32,
    /// Half the size.
    F16,
}

/// A tensor's name and shape in a file, and its flat values.
pub type Named = (String, Vec<usize>, Tensor<1>);

/// It is copied from its device only when its turn comes, so a file needs no memory of its size.
struct Waiting<'a> {
    shape: Vec<usize>,
    values: Tensor<1>,
    storage: Storage,
    failure: &'a OnceCell<ComputeError>,
}

impl View for Waiting<'_> {
    fn dtype(&self) -> Dtype {
        if self.storage == Storage::F32 { Dtype::F32 } else { Dtype::F16 }
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        let values = to_host(self.values.clone()).unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            Vec::new()
        });
        Cow::Owned(match self.storage {
            Storage::F32 => bytemuck::cast_slice(&values).to_vec(),
            Storage::F16 => bytemuck::cast_slice(&Vec::<f16>::from_f32_slice(&values)).to_vec(),
        })
    }

    fn data_len(&self) -> usize {
        self.values.dims()[0] * self.dtype().bitsize() / 8
    }
}

/// Writes one safetensors file, whole or not at all.
pub fn save_tensors(
    path: &Path,
    tensors: impl IntoIterator<Item = Named>,
    storage: Storage,
    metadata: HashMap<String, String>,
) -> Result<(), WeightsError> {
    let write = |temporary: &Path| {
        let failure = OnceCell::new();
        let views = tensors
            .into_iter()
            .map(|(name, shape, values)| (name, Waiting { shape, values, storage, failure: &failure }));
        safetensors::serialize_to_file(views, Some(metadata), temporary).map_err(std::io::Error::other)?;
        failure.into_inner().map_or(Ok(()), |error| Err(std::io::Error::other(error)))
    };
    replace_whole(path, write).map_err(|cause| WeightsError::Io { path: path.into(), cause })
}
