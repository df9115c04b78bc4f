//! Training every weight of the small fusion model.

use std::path::Path;

use burn::Tensor;
use glyph_byt5::{EncoderRecipe, GlyphFiles, Part, StartingEncoder};
use glyph_data::{DataRecipe, Kind, Sample, Samples, picture_sheet};
use glyph_design::{Area, Rect};
use glyph_diffusion::to_picture;
use glyph_nn::{
    Compute, Deferred, Entry, Named, Parameters, Storage, TensorFile, Weights, gaussian_noise, save_tensors, to_host,
};
use glyph_train::{
    Anchored, Evaluation, MODEL, Plan, Schedule, Step, Task, TrainError, Treatment, Validation, require,
};
use image::RgbImage;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::network::Network;
use super::{FusionCatalog, FusionLayout, SIZE_KEY};
use crate::network::{HIGHEST_SIGMA, trust};
use crate::sheet::CELL;
use crate::training::{ADAM, ReadBack, SHEET_PICTURES, training_sigma};

/// A recipe with `model = "fusion"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FusionRecipe {
    /// `fusion`
    pub model: String,
    /// Pictures in a step, over all processes.
    pub batch: usize,
    /// How many of them are in memory at once; by default all.
    #[serde(skip_serializing)]
    pub together: Option<usize>,
    /// Where ByT5 starts. An earlier run of this model brings all its other weights too.
    pub encoder: EncoderRecipe,
    /// The pictures.
    pub data: DataRecipe,
    /// Steps and rates.
    pub schedule: Schedule,
    /// Held-out designs are drawn from pure noise.
    pub validation: Option<Validation>,
}

impl Anchored for FusionRecipe {
    fn anchor(&mut self, folder: &Path) {
        self.encoder.anchor(folder);
        self.data.anchor(folder);
        self.validation.iter_mut().for_each(|validation| validation.anchor(folder));
    }
}

impl FusionRecipe {
    fn plan(&self) -> Plan<'_> {
        let (validation, together) = (self.validation.as_ref(), self.together.unwrap_or(self.batch));
        Plan { schedule: &self.schedule, validation, batch: self.batch, together, adam: ADAM }
    }
}

/// One picture, and what the network is given of it.
struct Lesson {
    sample: Sample,
    layout: FusionLayout,
    hint: Vec<f32>,
    seed: u64,
}

impl Lesson {
    fn new(sample: Sample, catalog: &FusionCatalog, sigma: f32, random: &mut ChaCha8Rng) -> Result<Self, TrainError> {
        let layout = sample.annotation.design(sample.size()).and_then(|it| catalog.lay_out(&it, &mut Vec::new()));
        let (noise, trust) = (gaussian_noise(random.random(), sample.image.len()), trust(sigma.into()) as f32);
        // As in sampling, the highest level has nothing of the picture.
        let signal = f32::from(sigma < HIGHEST_SIGMA as f32);
        let hint = sample.pixels().zip(noise).map(|(clean, noise)| (signal * clean + sigma * noise) * trust).collect();
        Ok(Self { layout: layout.map_err(TrainError::task)?, sample, hint, seed: random.random() })
    }
}

/// The fusion model's data and objective.
pub struct FusionTraining {
    recipe: FusionRecipe,
    samples: Samples,
    encoder: StartingEncoder,
    catalog: FusionCatalog,
    compute: Compute,
}

impl FusionTraining {
    /// Checks the recipe, and opens all that it names.
    pub fn new(recipe: FusionRecipe, compute: &Compute) -> Result<Self, TrainError> {
        recipe.plan().check()?;
        let samples = Samples::open(&recipe.data, recipe.plan().needs(Kind::Designs, CELL))?;
        require([(samples.size().within(crate::layout::SIDES).is_ok(), "`data.size` must be at most 1024 a side")])?;
        if recipe.validation.as_ref().is_some_and(|validation| validation.ocr) {
            ReadBack::check(&samples.held_out_languages())?;
        }
        let encoder = StartingEncoder::open(&recipe.encoder, &samples, compute)?;
        let catalog = FusionCatalog { fonts: encoder.fonts.clone(), size: samples.size() };
        Ok(Self { recipe, samples, encoder, catalog, compute: compute.clone() })
    }

    fn network(&self, weights: &Weights) -> Network {
        Network::new(weights, self.catalog.fonts.vocabulary(), self.encoder.sizes)
    }

    /// Runs of lessons that can go through the network together.
    fn runs<'a>(&self, lessons: &'a [Lesson]) -> impl Iterator<Item = &'a [Lesson]> {
        let together = self.plan().together;
        lessons.chunk_by(|a, b| a.layout.size == b.layout.size).flat_map(move |run| run.chunks(together))
    }

    /// The clean pictures as the network sees them, and its mean squared error.
    fn predict(&self, parameters: &Parameters, lessons: &[Lesson], drops: bool) -> (Tensor<4>, Tensor<1>) {
        let network = parameters.build(&self.compute, |weights| self.network(weights));
        let (layouts, seeds): (Vec<_>, Vec<_>) = lessons.iter().map(|lesson| (&lesson.layout, lesson.seed)).unzip();
        let [_, height, width, channels] = layouts[0].shape();
        let stack = |values| self.compute.exact().tensor(values, [lessons.len(), height, width, channels]);
        let conditioning = network.condition(&layouts, drops.then_some((&self.encoder.dropout, &seeds)));
        let clean =
            network.forward(stack(lessons.iter().map(|it| &it.hint[..]).collect::<Vec<_>>().concat()), &conditioning);
        (clean.clone(), (clean - stack(lessons.iter().flat_map(|it| it.sample.pixels()).collect())).square().mean())
    }
}

impl Task for FusionTraining {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn survey(&self, weights: &Weights) {
        self.network(weights);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        self.encoder.earlier.clone()
    }

    fn treatment(&self, name: &str, entry: &Entry) -> Treatment {
        match name.starts_with(Part::Byt5.prefix()) {
            true => self.recipe.encoder.treatment(entry, &self.recipe.schedule),
            false => Treatment::usual(entry, &self.recipe.schedule),
        }
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let Self { samples, catalog, .. } = self;
        let lesson = |(position, random): &mut (u64, ChaCha8Rng)| {
            Lesson::new(samples.group(samples.at(*position), 0)?.remove(0), catalog, training_sigma(random), random)
        };
        for draws in step.draws().chunks_mut(self.plan().together) {
            let mut lessons = draws.par_iter_mut().map(lesson).collect::<Result<Vec<_>, _>>()?;
            lessons.sort_by_key(|lesson| lesson.layout.grid);
            for run in self.runs(&lessons) {
                let loss = self.predict(&step.tracked, run, true).1 * (run.len() as f32 / step.places.len() as f32);
                step.minimise(vec![("pixels", loss)], Deferred::default());
            }
        }
        Ok(())
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        let lesson = |index: usize| {
            let random = &mut ChaCha8Rng::seed_from_u64(index as u64);
            Lesson::new(self.samples.held_out(index, 0)?.remove(0), &self.catalog, HIGHEST_SIGMA as f32, random)
        };
        let lessons = (0..validation.samples).map(lesson).collect::<Result<Vec<_>, _>>()?;
        let (mut loss, mut pictures) = (0.0, Vec::new());
        for run in self.runs(&lessons) {
            let (clean, error) = self.predict(parameters, run, false);
            loss += to_host(error)?[0] * run.len() as f32 / lessons.len() as f32;
            for (index, lesson) in run.iter().enumerate() {
                pictures.push(to_picture(clean.clone().narrow(0, index, 1), lesson.layout.size)?.unwrap_or_default());
            }
        }
        let mut scores = vec![("loss".into(), loss)];
        if validation.ocr {
            // The true pictures show how well Tesseract can do.
            let mut read_back = ReadBack::default();
            for (Lesson { sample, .. }, drawn) in lessons.iter().zip(&pictures) {
                let Sample { image, annotation } = sample;
                for ((text, style), &rect) in annotation.texts.iter().zip(&annotation.styles).zip(&annotation.bbox) {
                    let area = Area::of(Rect::from(rect), sample.size());
                    for (column, picture) in [("read", drawn), ("read_in_data", image)] {
                        read_back.add((picture, area), text, &style.lang, [column.into()]);
                    }
                }
            }
            scores.extend(read_back.scores(&self.samples.held_out_languages())?);
        }
        pictures.truncate(SHEET_PICTURES);
        Ok(Evaluation { scores, sheet: Some(picture_sheet(&pictures)) })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        Ok(self.samples.contact_sheet(0)?)
    }

    fn fingerprint(&self) -> Result<serde_json::Value, TrainError> {
        self.encoder.fingerprint(&self.recipe, &self.samples)
    }

    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        let mut metadata = GlyphFiles::metadata(&self.catalog.fonts);
        metadata.insert(SIZE_KEY.into(), self.catalog.size.to_string());
        Ok(save_tensors(&folder.join(MODEL), tensors, Storage::F32, metadata)?)
    }
}
