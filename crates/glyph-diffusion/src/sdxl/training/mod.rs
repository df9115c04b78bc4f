//! The second stage of training: a LoRA and the mapper, on a frozen SDXL.

mod encoding;
mod recipe;
mod student;

use std::cell::OnceCell;
use std::path::Path;

use burn::Tensor;
use glyph_byt5::{GlyphFiles, Part, StartingEncoder};
use glyph_data::{Kind, Sample, Samples, picture_sheet};
use glyph_nn::{
    Compute, Entry, Named, Parameters, Storage, TensorFile, Weights, gaussian_noise, save_tensors, to_host,
};
use glyph_train::{Evaluation, MODEL, Plan, Step, Task, TrainError, Treatment, Validation};
use glyph_unet::UnetConfig;
use image::RgbImage;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::part::Part as Occasional;
use crate::{Guided, NoiseTable, Sampler, SdxlCatalog, SdxlPaths, VaeConfig, VaeDecoder, to_picture};
use encoding::{Cache, Encoded, Encoders};
pub use recipe::{SdxlRecipe, SdxlSettings};
pub use student::{Lesson, Student};

/// The LoRA alone, under the name that diffusers looks for.
const LORA: &str = "pytorch_lora_weights.safetensors";
/// How many held-out designs a validation draws, in how many steps, with what guidance.
const SHEET: (usize, usize, f64) = (4, 20, 5.0);

/// Glyph-SDXL's data and objective.
pub struct SdxlTraining {
    /// The networks.
    pub student: Student,
    recipe: SdxlRecipe,
    samples: Samples,
    catalog: SdxlCatalog,
    encoders: Encoders,
    cache: Option<Cache>,
    decoder: Occasional<VaeDecoder>,
    noise_table: NoiseTable,
    held_out: OnceCell<Vec<Lesson>>,
    compute: Compute,
}

impl SdxlTraining {
    /// Checks the recipe, and opens all that it names.
    pub fn new(recipe: SdxlRecipe, compute: &Compute) -> Result<Self, TrainError> {
        recipe.check()?;
        let paths = SdxlPaths { base: recipe.sdxl.base.clone(), vae: recipe.sdxl.vae.clone(), ..SdxlPaths::default() };
        let files = paths.open(compute).map_err(TrainError::task)?;
        let needs = recipe.plan();
        let needs = needs.needs(Kind::Designs, VaeConfig::SCALE * UnetConfig::STRIDE);
        let samples = Samples::open(&recipe.data, needs)?;
        let encoder = StartingEncoder::open(&recipe.encoder, &samples, compute)?;
        let catalog = SdxlCatalog::new(Some(encoder.fonts.clone()), &files.unet.0);
        let student = Student::new(&recipe.sdxl, files.unet.clone(), encoder, compute)?;
        let encoders = Encoders::load(&files, compute).map_err(TrainError::task)?;
        let open_cache = |folder| {
            let mut fingerprint = json!({"data": recipe.data, "seed": needs.seed, "held_out": needs.held_out});
            samples.describe(&mut fingerprint["data"])?;
            fingerprint["sdxl"] = encoders.fingerprint.clone();
            Cache::open(folder, fingerprint)
        };
        Ok(Self {
            cache: recipe.sdxl.cache.as_deref().map(open_cache).transpose()?,
            decoder: super::model::vae_decoder(&files.vae, compute)?,
            noise_table: files.noise_table,
            held_out: OnceCell::new(),
            compute: compute.clone(),
            student,
            recipe,
            samples,
            catalog,
            encoders,
        })
    }

    fn noise(&self, shape: [usize; 4], random: &mut ChaCha8Rng) -> Tensor<4> {
        self.compute.exact().tensor(gaussian_noise(random.random(), shape.iter().product()), shape)
    }

    /// With its conditions, and without dropout.
    fn lesson(
        &self,
        sample: &Sample,
        encoded: Encoded,
        timestep: usize,
        random: &mut ChaCha8Rng,
    ) -> Result<Lesson, TrainError> {
        let Encoded { latent: [mean, deviation], caption } = encoded;
        let design = sample.annotation.design(sample.size());
        let layout =
            design.and_then(|it| self.catalog.lay_out(&it, false, &mut Vec::new())).map_err(TrainError::task)?;
        let offset = self.noise([1, 1, 1, UnetConfig::CHANNELS], random) * self.recipe.sdxl.offset_noise;
        Ok(Lesson {
            latent: mean + deviation * self.noise(layout.shape(), random),
            noise: self.noise(layout.shape(), random) + offset,
            level: self.noise_table.level(timestep),
            layout,
            caption,
            unconditional: false,
            seed: None,
        })
    }

    /// They cover the timesteps evenly, and have the same noise every time.
    fn held_out(&self, count: usize) -> Result<&[Lesson], TrainError> {
        let lesson = |index: usize| {
            let (sample, random) =
                (self.samples.held_out(index, 0)?.remove(0), &mut ChaCha8Rng::seed_from_u64(index as u64));
            self.lesson(
                &sample,
                self.encoders.encode(&sample)?,
                (2 * index + 1) * NoiseTable::TIMESTEPS / (2 * count),
                random,
            )
        };
        if self.held_out.get().is_none() {
            let lessons = (0..count).map(lesson).collect::<Result<_, _>>()?;
            self.held_out.get_or_init(|| lessons);
        }
        Ok(self.held_out.get().map_or(&[], Vec::as_slice))
    }

    /// As `generate` would, but in fewer steps.
    fn draw(&self, parameters: &Parameters, lesson: &Lesson) -> Result<RgbImage, TrainError> {
        let ((_, steps, guidance), networks, sampler) = (SHEET, self.student.build(parameters), Sampler::default());
        let [wanted, unwanted] = [Some(self.student.tokens(&networks, lesson)), None]
            .map(|tokens| self.student.condition(&networks.unet, lesson, tokens));
        let guided =
            Guided { unet: &networks.unet, compute: self.compute.clone(), wanted, unwanted: Some(unwanted), guidance };
        let noise = self.noise(lesson.layout.shape(), &mut ChaCha8Rng::seed_from_u64(0));
        let (run, levels) = (guided.for_steps(steps), self.noise_table.levels(sampler, steps));
        let latent = sampler.steps(&run, &levels, [noise.clone()]).fold(noise, |_, step| step.noisy);
        Ok(to_picture(self.decoder.run(|vae| vae.forward(latent))?, lesson.layout.size)?.unwrap_or_default())
    }
}

impl Task for SdxlTraining {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn survey(&self, weights: &Weights) {
        self.student.networks(weights);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        self.student.encoder.earlier.clone()
    }

    fn treatment(&self, name: &str, entry: &Entry) -> Treatment {
        match name.starts_with(Part::Lora.prefix()) {
            true => Treatment::usual(entry, &self.recipe.schedule),
            false => self.recipe.encoder.treatment(entry, &self.recipe.schedule),
        }
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        for (position, mut random) in step.draws() {
            let number = self.samples.at(position);
            let sample = self.samples.group(number, 0)?.remove(0);
            let encode = || self.encoders.encode(&sample);
            let encoded = self.cache.as_ref().map_or_else(encode, |cache| cache.get(number, &self.compute, encode))?;
            let lesson = self.lesson(&sample, encoded, random.random_range(0..NoiseTable::TIMESTEPS), &mut random)?;
            let unconditional = random.random_bool(self.recipe.sdxl.condition_dropout);
            self.student.loss(
                [step.plain, &step.tracked],
                &Lesson { unconditional, seed: Some(random.random()), ..lesson },
                |loss, deferred| step.minimise(vec![("noise", loss / step.places.len() as f32)], deferred),
            );
        }
        Ok(self.student.unet.file().check_undamaged()?)
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        let lessons = self.held_out(validation.samples)?;
        let losses = lessons.iter().map(|lesson| self.student.loss([parameters; 2], lesson, |loss, _| loss));
        let loss = to_host(Tensor::cat(losses.collect(), 0).mean())?[0];
        let pictures = lessons.iter().take(SHEET.0).map(|lesson| self.draw(parameters, lesson));
        let sheet = picture_sheet(&pictures.collect::<Result<Vec<_>, _>>()?);
        Ok(Evaluation { scores: vec![("loss".into(), loss)], sheet: Some(sheet) })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        Ok(self.samples.contact_sheet(0)?)
    }

    fn fingerprint(&self) -> Result<Value, TrainError> {
        let mut fingerprint = self.student.encoder.fingerprint(&self.recipe, &self.samples)?;
        fingerprint["sdxl"]["base"] = self.student.unet.file().digest()?.into();
        ["vae", "text_encoders"]
            .into_iter()
            .for_each(|key| fingerprint["sdxl"][key] = self.encoders.fingerprint[key].clone());
        Ok(fingerprint)
    }

    fn save(&self, folder: &Path, mut tensors: Vec<Named>) -> Result<(), TrainError> {
        let lora = tensors.iter().filter(|(name, ..)| name.starts_with(Part::Lora.prefix())).cloned();
        save_tensors(&folder.join(LORA), lora, Storage::F32, [("format".into(), "pt".into())].into())?;
        if let Some((file, _)) = &self.student.frozen_byt5 {
            tensors.extend(Part::Byt5.prefixed(file.clone()).read_all(&self.compute)?);
        }
        Ok(save_tensors(&folder.join(MODEL), tensors, Storage::F32, GlyphFiles::metadata(&self.student.encoder.fonts))?)
    }
}
