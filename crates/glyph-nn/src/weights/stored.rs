//! One tensor as a file holds it.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use burn::Tensor;
use burn::tensor::{DType, TensorData};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use memmap2::Mmap;

use crate::Compute;

#[derive(Debug)]
pub enum Bytes {
    Mapped(Mmap),
    Static(&'static [u8]),
    Read(Vec<u8>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Static(bytes) => bytes,
            Self::Read(bytes) => bytes,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Element {
    F32,
    F16,
    Bf16,
    /// Such as the alpha of some LoRAs.
    F64,
    I64,
    /// With the scale of each slice of the first axis.
    Int8(Arc<[f32]>),
}

/// An int8 tensor's scales are a tensor of their own, whose name has this after its name.
pub const SCALES: &str = "_scale";

/// Reads a tensor, each time that it is called.
#[cfg(feature = "cpu")]
pub type Unread = Arc<dyn Fn() -> Stored + Send + Sync>;

#[derive(Debug)]
pub struct Stored {
    pub(super) bytes: Arc<Bytes>,
    pub(super) range: Range<usize>,
    pub(super) element: Element,
    /// Added to the values as they are read: the LoRAs' products.
    pub(super) update: Arc<Vec<f32>>,
    /// Each row is then multiplied by its own, if there are any.
    pub(super) gains: Arc<Vec<f32>>,
}

impl Stored {
    pub(super) fn new(bytes: Arc<Bytes>, range: Range<usize>, element: Element) -> Self {
        Self { bytes, range, element, update: Arc::default(), gains: Arc::default() }
    }

    /// Of a matrix of this shape.
    pub(super) fn transposed(&self, [rows, columns]: [usize; 2]) -> Self {
        let (size, from) = (self.element_size(), self.bytes());
        let element = |index: usize| &from[(index % rows * columns + index / rows) * size..][..size];
        let bytes = (0..rows * columns).flat_map(element).copied().collect();
        Self::new(Arc::new(Bytes::Read(bytes)), 0..from.len(), self.element.clone())
    }

    fn element_size(&self) -> usize {
        match self.element {
            Element::F64 | Element::I64 => 8,
            Element::F32 => 4,
            Element::F16 | Element::Bf16 => 2,
            Element::Int8(_) => 1,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.range.clone()]
    }

    /// Reads row `index` of a matrix whose rows are as long as `row`.
    pub fn row(&self, index: usize, row: &mut [f32]) {
        let (start, size) = (index * row.len(), self.element_size());
        let bytes = &self.bytes()[start * size..][..row.len() * size];
        match &self.element {
            Element::Int8(scales) => {
                let slice = self.range.len() / scales.len();
                let parts = row.chunks_mut(slice).zip(bytes.chunks(slice)).zip(&scales[start / slice..]);
                for ((values, bytes), scale) in parts {
                    values.iter_mut().zip(bytes).for_each(|(value, &byte)| *value = f32::from(byte as i8) * scale);
                }
            }
            Element::F32 => bytemuck::cast_slice_mut(row).copy_from_slice(bytes),
            Element::F16 => aligned::<f16>(bytes).convert_to_f32_slice(row),
            Element::Bf16 => aligned::<bf16>(bytes).convert_to_f32_slice(row),
            Element::F64 => row.iter_mut().zip(&*aligned::<f64>(bytes)).for_each(|(to, &from)| *to = from as f32),
            Element::I64 => row.iter_mut().zip(&*aligned::<i64>(bytes)).for_each(|(to, &from)| *to = from as f32),
        }
        if !self.update.is_empty() {
            row.iter_mut().zip(&self.update[start..]).for_each(|(value, change)| *value += change);
        }
        if let Some(gain) = self.gains.get(index) {
            row.iter_mut().for_each(|value| *value *= gain);
        }
    }

    /// In the file's own type if the device has it, which spares the host a conversion.
    pub fn upload<const D: usize>(&self, compute: &Compute, shape: [usize; D]) -> Tensor<D> {
        let dtype = match self.element {
            Element::F32 => Some(DType::F32),
            Element::F16 => Some(DType::F16),
            Element::Bf16 => Some(DType::BF16),
            _ => None,
        };
        let Some(dtype) = dtype.filter(|&dtype| compute.device().supports_dtype(dtype)) else {
            return compute.exact().tensor(self.values(), shape);
        };
        let data = TensorData::from_bytes_vec(self.bytes().to_vec(), shape, dtype);
        Tensor::from_data(data, (compute.device(), dtype))
    }

    pub fn values(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.range.len() / self.element_size()];
        self.row(0, &mut values);
        values
    }
}

impl Drop for Stored {
    /// Hands mapped pages back, or the file would count against the process beside its packed copy.
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Bytes::Mapped(map) = &*self.bytes {
            // SAFETY: the map is read-only and backed by its file, so the pages come back unchanged if they are needed.
            #[allow(unsafe_code)]
            let _ = unsafe {
                map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, self.range.start, self.range.len())
            };
        }
    }
}

/// The tensors of some files are not aligned.
fn aligned<T: bytemuck::Pod>(bytes: &[u8]) -> Cow<'_, [T]> {
    bytemuck::try_cast_slice(bytes).map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Cow::from)
}
