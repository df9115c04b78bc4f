//! Finding and opening the files of a Glyph-SDXL, in the forms that people have them in.

mod base;
mod kind;
mod lora;
mod settings;
mod single_file;

use std::path::PathBuf;

use glyph_nn::{Compute, Inventory, ModelFolder, TensorFile};
use glyph_unet::{Unet, UnetConfig};

use crate::{Clip, ClipConfig, GlyphFiles, NoiseTable, SdxlCatalog, SdxlError, VaeConfig};
use base::Base;
pub use lora::Adapter;
pub(crate) use settings::read_config;

/// The folders and files that make up a Glyph-SDXL.
#[derive(Clone, Debug, Default)]
pub struct SdxlPaths {
    /// SDXL, or a fine-tune of it: a single file, a diffusers folder, or a name on Hugging Face.
    pub base: PathBuf,
    /// The authors' folder, with `assets/` and `checkpoints/`, or a run of `train diffusion`. Without it, plain SDXL.
    pub glyph: Option<PathBuf>,
    /// Another VAE: a file, a diffusers folder, or a name on Hugging Face.
    pub vae: Option<PathBuf>,
    /// More LoRAs, each with its scale.
    pub loras: Vec<(PathBuf, f32)>,
}

/// Those files, open, and with diffusers' names for their tensors. None of the tensors has been read.
#[non_exhaustive]
pub struct SdxlFiles {
    /// The UNet's sizes and weights.
    pub unet: (UnetConfig, TensorFile),
    /// Those of each text encoder, and its tokenizer's folder.
    pub clips: [(ClipConfig, TensorFile, ModelFolder); 2],
    /// Those of both halves of the VAE.
    pub vae: (VaeConfig, TensorFile),
    /// The levels that it was trained on.
    pub noise_table: NoiseTable,
    /// The glyph weights.
    pub glyph: Option<GlyphFiles>,
    /// The other LoRAs.
    pub loras: Vec<Adapter>,
    /// For a single file, a sentence that says where its settings and tokenizers came from.
    pub borrowed: Option<String>,
}

impl SdxlPaths {
    /// What it can draw. This downloads no weights.
    pub fn catalog(&self) -> Result<SdxlCatalog, SdxlError> {
        let config = Base::open(&self.base)?.settings.unet()?;
        Ok(SdxlCatalog::new(self.glyph()?.map(|glyph| glyph.fonts), &config))
    }

    fn glyph(&self) -> Result<Option<GlyphFiles>, SdxlError> {
        Ok(self.glyph.as_deref().map(GlyphFiles::open).transpose()?)
    }

    /// What is small comes first, so that a fault in it is found before gigabytes are downloaded.
    pub fn open(&self, compute: &Compute) -> Result<SdxlFiles, SdxlError> {
        let base = Base::open(&self.base)?;
        let (unet, noise_table, glyph) = (base.settings.unet()?, base.settings.noise_table()?, self.glyph()?);
        let clips = [base.settings.clip(0)?, base.settings.clip(1)?];
        let of_clip = |index: usize| Inventory::of(compute, |weights| Clip::new(weights, &clips[index], index == 1));
        let networks = [Inventory::of(compute, |weights| Unet::new(weights, &unet)), of_clip(0), of_clip(1)];
        let loras = self.loras.iter().map(|(path, scale)| Adapter::open(path, *scale, &networks, &unet));
        let clip = |index: usize| {
            Ok::<_, SdxlError>((clips[index].clone(), base.clip(index, &clips[index])?, base.tokenizer(index)))
        };
        Ok(SdxlFiles {
            loras: loras.collect::<Result<_, _>>()?,
            vae: base.vae(self.vae.as_deref(), compute)?,
            clips: [clip(0)?, clip(1)?],
            unet: (unet.clone(), base.unet(&networks[0], &unet)?),
            borrowed: base.borrowed(),
            noise_table,
            glyph,
        })
    }
}

impl SdxlFiles {
    /// What it can draw.
    pub fn catalog(&self) -> SdxlCatalog {
        SdxlCatalog::new(self.glyph.as_ref().map(|glyph| glyph.fonts.clone()), &self.unet.0)
    }

    /// Every file of weights, with the scale at which it is used.
    pub fn all(&self) -> Result<Vec<(TensorFile, f32)>, SdxlError> {
        let base = [&self.unet.1, &self.clips[0].1, &self.clips[1].1, &self.vae.1].map(TensorFile::clone);
        let glyph = self.glyph.as_ref().map(GlyphFiles::all).transpose()?.unwrap_or_default();
        let whole = base.into_iter().chain(glyph).map(|file| (file, 1.0));
        Ok(whole.chain(self.loras.iter().map(|lora| (lora.file.clone(), lora.scale))).collect())
    }
}
