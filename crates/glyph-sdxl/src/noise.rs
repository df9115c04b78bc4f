use std::path::Path;
use std::sync::Arc;

use burn::Tensor;
use glyph_nn::{Compute, TensorFile};

use crate::Error;

/// Unit noise from elsewhere, which lets a run be compared with another program's.
#[derive(Clone, Debug)]
pub struct Noise {
    values: Arc<[f32]>,
    shape: [usize; 4],
}

impl Noise {
    /// Reads the tensor `noise` of a safetensors file, which is `[1, channels, height, width]` as in PyTorch.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = TensorFile::open(path.as_ref())?;
        Ok(Self { shape: file.shape("noise")?, values: file.values("noise")?.into() })
    }

    pub(crate) fn check(&self, [images, height, width, channels]: [usize; 4]) -> Result<(), Error> {
        let needed = [images, channels, height, width];
        match self.shape == needed {
            true => Ok(()),
            false => {
                Err(Error::Options(format!("the noise has shape {:?}, and this image needs {needed:?}", self.shape)))
            }
        }
    }

    pub(crate) fn channels_last(&self, compute: &Compute) -> Tensor<4> {
        compute.tensor(self.values.to_vec(), self.shape).permute([0, 2, 3, 1])
    }
}
