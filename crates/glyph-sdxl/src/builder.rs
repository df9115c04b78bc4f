use std::path::PathBuf;

use glyph_diffusion::{GlyphFiles, GlyphSdxl, SdxlCatalog, SdxlPaths};
use glyph_nano::{NanoFile, SmallFile};
use glyph_nn::catch_out_of_memory;

use crate::checker::Knowledge;
use crate::pipeline::Model;
use crate::{Checker, Compute, DeviceChoice, Error, Pipeline, Precision};

/// Chooses a model and where it runs. With nothing set, that is the embedded model on the best device.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PipelineBuilder {
    model: Option<PathBuf>,
    glyph: Option<PathBuf>,
    vae: Option<PathBuf>,
    loras: Vec<(PathBuf, f32)>,
    precision: Option<Precision>,
    device: Option<DeviceChoice>,
}

enum Choice {
    Small(SmallFile),
    Sdxl(SdxlPaths, SdxlCatalog),
}

impl PipelineBuilder {
    /// SDXL as a diffusers folder, or a `model.safetensors` that training wrote.
    pub fn model(self, path: impl Into<PathBuf>) -> Self {
        Self { model: Some(path.into()), ..self }
    }

    /// The authors' Glyph-SDXL-v2 folder, with `assets/` and `checkpoints/`, or a run that trained their like. SDXL needs it.
    pub fn glyph(self, path: impl Into<PathBuf>) -> Self {
        Self { glyph: Some(path.into()), ..self }
    }

    /// Another VAE for SDXL: a diffusers folder, or its weights alone.
    pub fn vae(self, path: impl Into<PathBuf>) -> Self {
        Self { vae: Some(path.into()), ..self }
    }

    /// Merges one more LoRA into SDXL's UNet. Its tensors are named as the authors' are.
    pub fn lora(mut self, path: impl Into<PathBuf>, scale: f32) -> Self {
        self.loras.push((path.into(), scale));
        self
    }

    /// By default `f32` for a small model; for SDXL, `bf16` on the CPU and `f16` on a GPU that has it.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision: Some(precision), ..self }
    }

    /// By default the best one that is compiled in and present.
    pub fn device(self, device: DeviceChoice) -> Self {
        Self { device: Some(device), ..self }
    }

    /// Learns what the model can draw, and reads no weights. For SDXL the authors' folder alone will do.
    pub fn checker(&self) -> Result<Checker, Error> {
        if let (None, Some(glyph)) = (&self.model, &self.glyph) {
            return Ok(Checker(Knowledge::Sdxl(SdxlCatalog::of_sdxl(GlyphFiles::open(glyph)?.fonts))));
        }
        Ok(Checker(match self.choose()? {
            Choice::Small(SmallFile::Nano(file)) => Knowledge::Nano(file.catalog().clone()),
            Choice::Small(SmallFile::Fusion(file)) => Knowledge::Fusion(file.catalog),
            Choice::Sdxl(_, catalog) => Knowledge::Sdxl(catalog),
        }))
    }

    /// Reads the weights.
    pub fn load(&self) -> Result<Pipeline, Error> {
        let (choice, device) = (self.choose()?, self.device.unwrap_or_else(DeviceChoice::best));
        let compute = match (self.precision, &choice) {
            (Some(precision), _) => Compute::new(device, precision),
            (None, Choice::Small(_)) => Compute::new(device, Precision::F32),
            (None, Choice::Sdxl(..)) if device == DeviceChoice::Cpu => Compute::new(device, Precision::Bf16),
            (None, Choice::Sdxl(..)) => {
                Compute::new(device, Precision::F16).or_else(|_| Compute::new(device, Precision::F32))
            }
        }?;
        catch_out_of_memory(|| {
            let (files, model) = match choice {
                Choice::Small(SmallFile::Nano(it)) => {
                    (vec![(it.file.clone(), 1.0)], Model::Nano(Box::new(it.load(&compute)?)))
                }
                Choice::Small(SmallFile::Fusion(it)) => {
                    (vec![(it.file.clone(), 1.0)], Model::Fusion(Box::new(it.load(&compute)?)))
                }
                Choice::Sdxl(paths, catalog) => {
                    let model = Model::Sdxl(Box::new(GlyphSdxl::load(&paths, &compute)?), catalog);
                    (paths.files()?, model)
                }
            };
            compute.finish()?;
            Ok(Pipeline { model, compute, files, id: Default::default() })
        })
    }

    fn choose(&self) -> Result<Choice, Error> {
        let refuse = |reason: &str| Err(Error::Options(reason.into()));
        let is_folder = |path: &PathBuf| {
            path.metadata().map(|it| it.is_dir()).map_err(|cause| Error::Io { path: path.clone(), cause })
        };
        match (&self.model, self.model.as_ref().map(is_folder).transpose()?, &self.glyph) {
            (Some(base), Some(true), Some(glyph)) => {
                if !self.loras.iter().all(|(_, scale)| scale.is_finite()) {
                    return refuse("a LoRA's scale must be a finite number");
                }
                let paths = SdxlPaths {
                    base: base.clone(),
                    glyph: glyph.clone(),
                    vae: self.vae.clone(),
                    loras: self.loras.clone(),
                };
                let catalog = SdxlCatalog::new(GlyphFiles::open(glyph)?.fonts, &paths.unet_config()?);
                Ok(Choice::Sdxl(paths, catalog))
            }
            _ if self.glyph.is_some() => refuse("--glyph needs SDXL too: give its diffusers folder as --model"),
            (Some(run), Some(true), None) if !run.join("model.safetensors").exists() => {
                refuse("SDXL needs the Glyph-SDXL-v2 weights too: give the authors' folder as --glyph")
            }
            _ if self.vae.is_some() || !self.loras.is_empty() => {
                refuse("--vae and --lora are for SDXL; give --model and --glyph too")
            }
            (Some(run), Some(true), None) => Ok(Choice::Small(SmallFile::open(&run.join("model.safetensors"))?)),
            (Some(file), ..) => Ok(Choice::Small(SmallFile::open(file)?)),
            (None, ..) => Ok(Choice::Small(SmallFile::Nano(NanoFile::embedded()?))),
        }
    }
}
