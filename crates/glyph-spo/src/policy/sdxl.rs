//! Glyph-SDXL, with a new LoRA beside the glyph one. The reference is the same weights with the new one off.

use std::path::Path;

use burn::Tensor;
use burn::tensor::DType;
use glyph_design::{Design, DesignError, Size, Warning};
use glyph_diffusion::{
    Denoiser, FrozenUnet, GlyphSdxl, Guidance, Level, NoiseTable, SdxlCatalog, SdxlFiles, SdxlLayout, SdxlPaths,
    VaeConfig, from_picture,
};
use glyph_nn::{Compute, Deferred, Named, Parameters, Storage, TensorFile, Weights, save_tensors};
use glyph_train::{Step, TrainError};
use image::RgbImage;

use super::{Policy, Prompted, picture};

pub struct SdxlPolicy {
    model: GlyphSdxl<FrozenUnet>,
    catalog: SdxlCatalog,
    files: SdxlFiles,
    guidance: f64,
    checkpointing: bool,
    compute: Compute,
}

impl SdxlPolicy {
    pub fn open(
        paths: SdxlPaths,
        guidance: f64,
        rank: usize,
        checkpointing: bool,
        compute: &Compute,
    ) -> Result<Self, TrainError> {
        let files = paths.open(compute).map_err(TrainError::task)?;
        let model = GlyphSdxl::load_frozen(&files, rank, compute).map_err(TrainError::task)?;
        Ok(Self { model, catalog: files.catalog(), files, guidance, checkpointing, compute: compute.clone() })
    }
}

impl Policy for SdxlPolicy {
    fn noise_table(&self) -> &NoiseTable {
        &self.model.noise_table
    }

    fn check(&self, design: &Design) -> Result<Vec<Warning>, DesignError> {
        let mut warnings = Vec::new();
        self.catalog.lay_out(design, false, &mut warnings).map(|_| warnings)
    }

    fn prompt(&self, design: &Design) -> Result<Box<dyn Prompted + '_>, TrainError> {
        let layout = self.catalog.lay_out(design, false, &mut Vec::new()).map_err(TrainError::task)?;
        let guidance = self.model.read(&layout, self.guidance, None).map_err(TrainError::task)?;
        Ok(Box::new(Poster { policy: self, layout, guidance }))
    }

    fn survey(&self, weights: &Weights) {
        self.model.unet.build(weights.at("unet"));
    }

    fn earlier(&self) -> Vec<TensorFile> {
        Vec::new()
    }

    fn digest(&self) -> Result<u64, TrainError> {
        let files = self.files.all().map_err(TrainError::task)?;
        files.iter().try_fold(0_u64, |sum, (file, _)| Ok(sum.wrapping_add(file.digest()?)))
    }

    fn save(&self, path: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        // This is diffusers' format, which it knows by this entry.
        Ok(save_tensors(path, tensors, Storage::F32, [("format".into(), "pt".into())].into())?)
    }
}

struct Poster<'a> {
    policy: &'a SdxlPolicy,
    layout: SdxlLayout,
    guidance: Guidance,
}

impl Prompted for Poster<'_> {
    fn shape(&self) -> [usize; 4] {
        self.layout.shape()
    }

    fn with_denoiser(
        &self,
        parameters: Option<&Parameters>,
        run: &mut dyn FnMut(&dyn Denoiser) -> Result<(), TrainError>,
    ) -> Result<(), TrainError> {
        let SdxlPolicy { model, compute, .. } = self.policy;
        let unet = match parameters {
            Some(parameters) => parameters.build(compute, |weights| model.unet.build(weights.at("unet"))),
            None => Parameters::default().build(compute, |weights| model.unet.build(weights.at("unet").without_lora())),
        };
        // A recorded step would fit only one size of batch.
        run(&self.guidance.guide(&unet, compute).for_steps(1))?;
        Ok(model.unet.frozen.file().check_undamaged()?)
    }

    /// Guidance is a weighted sum of passes, so they are differentiated one at a time. To save memory, so are latents.
    fn backward(&self, step: &Step, noisy: Tensor<4>, Level { sigma, timestep }: Level, slope: Tensor<4>) {
        let &SdxlPolicy { ref model, ref compute, checkpointing, .. } = self.policy;
        let build = |parameters: &Parameters| parameters.build(compute, |weights| model.unet.build(weights.at("unet")));
        let (parts, twin) = (if checkpointing { noisy.dims()[0] } else { 1 }, checkpointing.then(|| build(step.plain)));
        let latents = (noisy / sigma.hypot(1.0)).cast(compute.dtype()).chunk(parts, 0);
        for (latent, slope) in latents.into_iter().zip(slope.chunk(parts, 0)) {
            for (told, weight) in self.guidance.passes() {
                let unet = build(&step.tracked);
                let conditioning = told.condition(&unet);
                let mut deferred = Deferred::default();
                let (latent, timestep) = (latent.clone(), compute.number(timestep));
                let noise = match &twin {
                    Some(twin) => unet.forward_deferred(latent, timestep, &conditioning, twin, &mut deferred),
                    None => unet.forward(latent, timestep, &conditioning),
                };
                step.backward((noise.cast(DType::F32) * (slope.clone() * (-sigma * weight))).sum(), deferred);
            }
        }
    }

    fn decode(&self, latents: Tensor<4>) -> Result<Vec<RgbImage>, TrainError> {
        let decode = |latent| picture(self.policy.model.decode(latent).map_err(TrainError::task)?, self.layout.size);
        latents.iter_dim(0).map(decode).collect()
    }

    fn encode(&self, pictures: &[RgbImage]) -> Result<Option<Tensor<4>>, TrainError> {
        let [height, width] = self.layout.grid.map(|cells| (cells * VaeConfig::SCALE) as u32);
        let encode = |it| self.policy.model.encode(from_picture(it, Size::new(width, height), &self.policy.compute));
        Ok(Some(Tensor::cat(pictures.iter().map(encode).collect::<Result<_, _>>().map_err(TrainError::task)?, 0)))
    }
}
