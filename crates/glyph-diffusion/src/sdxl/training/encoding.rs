//! What the frozen encoders make of a picture and its caption, and a folder that keeps it.

use std::path::{Path, PathBuf};

use burn::Tensor;
use glyph_data::Sample;
use glyph_nn::{Compute, Storage, TensorFile, save_tensors, write_whole};
use glyph_train::{TrainError, first_change};
use serde_json::{Value, json};

use crate::sdxl::model::vae_encoder;
use crate::sdxl::part::Part;
use crate::{CaptionEncoders, SdxlError, SdxlFiles, VaeEncoder};

const FORMAT: &str = "glyph-sdxl cache 1";
const LABEL: &str = "cache.json";

/// In `f32`.
#[derive(Clone)]
pub struct Encoded {
    /// The latent's mean and deviation.
    pub latent: [Tensor<4>; 2],
    /// The caption's tokens and pooled vector.
    pub caption: [Tensor<2>; 2],
}

pub struct Encoders {
    vae: Part<VaeEncoder>,
    clips: CaptionEncoders,
    /// Of their weights.
    pub fingerprint: Value,
    exact: Compute,
}

impl Encoders {
    pub fn load(files: &SdxlFiles, compute: &Compute) -> Result<Self, SdxlError> {
        let ((config, file), clips) = (&files.vae, [files.clips[0].1.digest()?, files.clips[1].1.digest()?]);
        let fingerprint = json!({"vae": [file.digest()?, config], "text_encoders": clips});
        let (vae, clips) = (vae_encoder(&files.vae, compute)?, CaptionEncoders::load(files, compute)?);
        Ok(Self { vae, clips, fingerprint, exact: compute.exact() })
    }

    pub fn encode(&self, sample: &Sample) -> Result<Encoded, TrainError> {
        let shape = [1, sample.image.height() as usize, sample.image.width() as usize, 3];
        let latent = self.vae.run(|vae| vae.forward(self.exact.tensor(sample.pixels().collect(), shape)))?;
        let caption: [_; 2] = self.clips.encode(&sample.annotation.caption).map_err(TrainError::task)?.into();
        Ok(Encoded { latent, caption: caption.map(|it| it.cast(self.exact.dtype())) })
    }
}

/// One file for each sample. Several processes and runs may fill one cache.
pub struct Cache(PathBuf);

impl Cache {
    /// Refuses a folder that was filled from other pictures or by other encoders.
    pub fn open(folder: &Path, mut fingerprint: Value) -> Result<Self, TrainError> {
        let refuse = |reason: String| Err(TrainError::Recipe(format!("the cache {} {reason}", folder.display())));
        let label = folder.join(LABEL);
        fingerprint["format"] = FORMAT.into();
        let mut names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        if !names.any(|name| !name.to_string_lossy().starts_with('.')) {
            write_whole(&label, fingerprint.to_string().as_bytes()).map_err(TrainError::io(&label))?;
        }
        match std::fs::read(&label).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            None => refuse("holds other files; choose an empty folder".into()),
            Some(then) => first_change(&then, &fingerprint).map_or(Ok(Self(folder.into())), |change| {
                refuse(format!("is out of date: {change}; remove it, or choose another"))
            }),
        }
    }

    /// What is kept for sample `number`, or else what `encode` gives.
    pub fn get(
        &self,
        number: u64,
        compute: &Compute,
        encode: impl FnOnce() -> Result<Encoded, TrainError>,
    ) -> Result<Encoded, TrainError> {
        let path = self.0.join(format!("{:06}/{number:09}.safetensors", number / 1000));
        if path.exists() {
            let (file, exact) = (TensorFile::open(&path)?, compute.exact());
            let latent = [file.tensor("mean", &exact)?, file.tensor("deviation", &exact)?];
            return Ok(Encoded { latent, caption: [file.tensor("tokens", &exact)?, file.tensor("pooled", &exact)?] });
        }
        let encoded = encode()?;
        let Encoded { latent, caption } = encoded.clone();
        let latent = ["mean", "deviation"]
            .into_iter()
            .zip(latent)
            .map(|(name, it)| (name.into(), it.dims().into(), it.flatten(0, 3)));
        let caption = ["tokens", "pooled"]
            .into_iter()
            .zip(caption)
            .map(|(name, it)| (name.into(), it.dims().into(), it.flatten(0, 1)));
        save_tensors(&path, latent.chain(caption), Storage::F32, Default::default())?;
        Ok(encoded)
    }
}
