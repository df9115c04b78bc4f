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
use super::stored::SCALES;
use crate::whole_file::replace_whole;
use crate::{ComputeError, to_host};

/// Smaller tensors take little room, and are the most sensitive.
const LEAST_FOR_INT8: usize = 1 << 14;

/// The type in which a file stores its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Exact.
    F32,
    /// About a quarter of the size: large matrices in int8, with a scale for each row, and all else in f16.
    Compact,
}

/// A tensor's name and shape in a file, and its flat values.
pub type Named = (String, Vec<usize>, Tensor<1>);

/// It is copied from its device only when its turn comes, so a file needs no memory of its size.
struct Waiting<'a> {
    shape: Vec<usize>,
    values: Tensor<1>,
    dtype: Dtype,
    failure: &'a OnceCell<ComputeError>,
}

impl View for Waiting<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        let values = to_host(self.values.clone()).unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            Vec::new()
        });
        Cow::Owned(match self.dtype {
            Dtype::I8 => values.into_iter().map(|value| value.round() as i8 as u8).collect(),
            Dtype::F16 => bytemuck::cast_slice(&Vec::<f16>::from_f32_slice(&values)).to_vec(),
            _ => bytemuck::cast_slice(&values).to_vec(),
        })
    }

    fn data_len(&self) -> usize {
        self.values.dims()[0] * self.dtype.bitsize() / 8
    }
}

impl Storage {
    /// The one or two entries of the file that hold a tensor.
    fn entries(self, (name, shape, values): Named) -> Vec<(Named, Dtype)> {
        match (self, &shape[..]) {
            (Self::F32, _) => vec![((name, shape, values), Dtype::F32)],
            (Self::Compact, &[rows, width]) if rows * width >= LEAST_FOR_INT8 => {
                let values = values.reshape([rows, width]);
                let scales = (values.clone().abs().max_dim(1) / 127.0).clamp_min(f32::MIN_POSITIVE);
                let listed = (format!("{name}{SCALES}"), vec![rows], scales.clone().flatten(0, 1));
                vec![((name, shape, (values / scales).flatten(0, 1)), Dtype::I8), (listed, Dtype::F32)]
            }
            (Self::Compact, _) => vec![((name, shape, values), Dtype::F16)],
        }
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
            .flat_map(|tensor| storage.entries(tensor))
            .map(|((name, shape, values), dtype)| (name, Waiting { shape, values, dtype, failure: &failure }));
        safetensors::serialize_to_file(views, Some(metadata), temporary).map_err(std::io::Error::other)?;
        failure.into_inner().map_or(Ok(()), |error| Err(std::io::Error::other(error)))
    };
    replace_whole(path, write).map_err(|cause| WeightsError::Io { path: path.into(), cause })
}
