use std::path::{Path, PathBuf};

use glyph_diffusion::{GlyphFiles, GlyphSdxl, SdxlCatalog, SdxlPaths};
use glyph_nano::{NanoFile, SmallFile};
use glyph_nn::{TensorFile, catch_out_of_memory};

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
    memory: Option<u64>,
}

enum Choice {
    Small(SmallFile),
    Sdxl(SdxlPaths),
}

impl PipelineBuilder {
    /// SDXL as a single file, a diffusers folder or a name on Hugging Face; or a small model that training wrote.
    pub fn model(self, path: impl Into<PathBuf>) -> Self {
        Self { model: Some(path.into()), ..self }
    }

    /// The authors' Glyph-SDXL-v2 folder, with `assets/` and `checkpoints/`, or a run that trained their like. Without
    /// it SDXL draws only designs that have no text.
    pub fn glyph(self, path: impl Into<PathBuf>) -> Self {
        Self { glyph: Some(path.into()), ..self }
    }

    /// Another VAE for SDXL: a file, a diffusers folder or a name on Hugging Face.
    pub fn vae(self, path: impl Into<PathBuf>) -> Self {
        Self { vae: Some(path.into()), ..self }
    }

    /// Merges one more LoRA into SDXL's UNet and text encoders. It may be kohya's, PEFT's or diffusers'.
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

    /// Keeps SDXL within so many bytes of the device's memory, by loading its smaller networks only while they run, and by
    /// decoding in tiles. By default the CPU has no budget, and a GPU nine tenths of what it has.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// Learns what the model can draw, and reads no weights. For SDXL the authors' folder alone will do.
    pub fn checker(&self) -> Result<Checker, Error> {
        if let (None, Some(glyph)) = (&self.model, &self.glyph) {
            return Ok(Checker(Knowledge::Sdxl(SdxlCatalog::of_sdxl(GlyphFiles::open(glyph)?.fonts))));
        }
        Ok(Checker(match self.choose()? {
            Choice::Small(SmallFile::Nano(file)) => Knowledge::Nano(file.catalog().clone()),
            Choice::Small(SmallFile::Fusion(file)) => Knowledge::Fusion(file.catalog),
            Choice::Sdxl(paths) => Knowledge::Sdxl(paths.catalog()?),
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
            let mut notes = Vec::new();
            let (files, model) = match choice {
                Choice::Small(SmallFile::Nano(it)) => {
                    (vec![(it.file.clone(), 1.0)], Model::Nano(Box::new(it.load(&compute)?)))
                }
                Choice::Small(SmallFile::Fusion(it)) => {
                    (vec![(it.file.clone(), 1.0)], Model::Fusion(Box::new(it.load(&compute)?)))
                }
                Choice::Sdxl(paths) => {
                    let files = paths.open(&compute)?;
                    notes.extend(files.borrowed.iter().cloned().chain(files.loras.iter().map(ToString::to_string)));
                    let model = GlyphSdxl::load(&files, self.memory, &compute)?;
                    (files.all()?, Model::Sdxl(Box::new(model), files.catalog()))
                }
            };
            compute.finish()?;
            Ok(Pipeline { model, compute, files, notes, id: Default::default() })
        })
    }

    fn choose(&self) -> Result<Choice, Error> {
        let refuse = |reason: &str| Err(Error::Options(reason.into()));
        let in_run =
            |path: &Path| Some(path.join("model.safetensors")).filter(|it| it.exists() && !path.join("unet").exists());
        let model = self.model.as_deref().map(|path| in_run(path).unwrap_or_else(|| path.into()));
        let file = model.as_deref().filter(|path| path.is_file()).map(TensorFile::open).transpose()?;
        let is_ours = file.is_some_and(|file| file.metadata("format").is_some_and(|it| it.starts_with("glyph-sdxl")));
        match model {
            Some(_) if !is_ours && !self.loras.iter().all(|(_, scale)| scale.is_finite()) => {
                refuse("a LoRA's scale must be a finite number")
            }
            Some(base) if !is_ours => {
                let Self { glyph, vae, loras, .. } = self.clone();
                Ok(Choice::Sdxl(SdxlPaths { base, glyph, vae, loras }))
            }
            _ if self.glyph.is_some() => refuse("--glyph needs SDXL too: give that as --model"),
            _ if self.vae.is_some() || !self.loras.is_empty() => {
                refuse("--vae and --lora are for SDXL; give that as --model")
            }
            Some(file) => Ok(Choice::Small(SmallFile::open(&file)?)),
            None => Ok(Choice::Small(SmallFile::Nano(NanoFile::embedded()?))),
        }
    }
}
