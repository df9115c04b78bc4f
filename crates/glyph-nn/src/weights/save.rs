//! Writing safetensors files.

use std::collections::HashMap;
use std::path::Path;

use half::f16;
use half::vec::HalfFloatVecExt;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::WeightsError;
use crate::write_whole;

/// The type in which a file stores its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Exact.
    F32,
    /// Half the size.
    F16,
}

/// Writes `(name, shape, values)` as one safetensors file, whole or not at all.
pub fn save_tensors(
    path: &Path,
    tensors: impl IntoIterator<Item = (String, Vec<usize>, Vec<f32>)>,
    storage: Storage,
    metadata: HashMap<String, String>,
) -> Result<(), WeightsError> {
    let encode = |values: Vec<f32>| match storage {
        Storage::F32 => (Dtype::F32, bytemuck::pod_collect_to_vec(&values)),
        Storage::F16 => (Dtype::F16, bytemuck::pod_collect_to_vec(&Vec::<f16>::from_f32_slice(&values))),
    };
    let encoded: Vec<_> = tensors.into_iter().map(|(name, shape, values)| (name, shape, encode(values))).collect();
    let views: Result<Vec<_>, _> = encoded
        .iter()
        .map(|(name, shape, (dtype, bytes))| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)))
        .collect();
    let bytes = views.and_then(|views| safetensors::serialize(views, Some(metadata))).map_err(std::io::Error::other);
    bytes.and_then(|bytes| write_whole(path, &bytes)).map_err(|cause| WeightsError::Io { path: path.into(), cause })
}
