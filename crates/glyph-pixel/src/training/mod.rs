//! The task of `train pixel`. The Transformer, the refiner and the matcher share no weights, and each has its own loss.

mod corpus;
mod histogram;
mod recipe;

use std::cell::OnceCell;
use std::f32::consts::LN_2;
use std::path::Path;

use burn::Tensor;
use burn::tensor::DType;
use glyph_data::{picture_sheet, shuffled};
use glyph_nn::{
    Compute, Deferred, Dropout, Named, Parameters, Storage, TensorFile, Weights, cross_entropy, save_tensors, to_host,
};
use glyph_train::{Evaluation, MODEL, Plan, Step, Task, TrainError, Validation};
use image::{RgbImage, imageops};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::grid::{as_tensor, squeezed};
use crate::inception::Layer;
use crate::matcher::{Matcher, normalised};
use crate::model::Description;
use crate::refiner::Refiner;
use crate::{Inception, InceptionFile, Palette, PixelModel, SIDE, Sampling, Transformer, Vocabulary};
use corpus::Corpus;
use histogram::Histogram;
pub use recipe::{PixelData, PixelRecipe};

const HEAD_WEIGHT: f64 = 0.1;
/// The refiner learns from the first of every so many pictures, each of which has 65,536 pixels to teach it.
const REFINED_EVERY: usize = 32;
/// The side of the part of a refined picture whose features are compared, and the weight of that beside L1.
const FEATURE_CROP: usize = 32;
const FEATURE_WEIGHT: f64 = 0.1;
const SHOWN: usize = 8;

/// The pixel Transformer's data and objective.
pub struct PixelTraining {
    recipe: PixelRecipe,
    corpus: Corpus,
    description: Description,
    teacher: InceptionFile,
    stem: Layer,
    /// They take long, so they wait for the first step.
    features: OnceCell<Vec<f32>>,
    /// Counted at the first validation.
    histogram: OnceCell<Histogram>,
    dropout: Dropout,
    compute: Compute,
}

/// One picture as a step meets it.
struct Lesson {
    /// Among the training pictures.
    example: usize,
    caption: Vec<usize>,
    grid: RgbImage,
    tokens: Vec<usize>,
    /// For dropout, and for the refiner's crop.
    seed: u64,
}

impl Lesson {
    fn new(corpus: &Corpus, description: &Description, seed: u64, (position, mut random): (u64, ChaCha8Rng)) -> Self {
        let example = shuffled(position, corpus.training.len() as u64, seed) as usize;
        let corpus::Example { captions, thumbnail, .. } = &corpus.training[example];
        let caption = &captions[random.random_range(0..captions.len())];
        let may_flip =
            !Vocabulary::words(caption).iter().any(|word| word.starts_with("left") || word.starts_with("right"));
        let grid = thumbnail.augmented(may_flip, &mut random).grid();
        let (caption, tokens) = (description.vocabulary.encode(caption), description.palette.tokens(&grid));
        Self { example, caption, grid, tokens, seed: random.random() }
    }
}

impl PixelTraining {
    /// Checks the recipe, reads every picture, and makes the vocabulary and the palette from those that are learned.
    pub fn new(recipe: PixelRecipe, compute: &Compute) -> Result<Self, TrainError> {
        recipe.check()?;
        let (corpus, teacher) =
            (Corpus::open(&recipe.data, recipe.model.grid)?, InceptionFile::open(&recipe.inception)?);
        let grids: Vec<_> = corpus.training.par_iter().map(|example| example.thumbnail.grid()).collect();
        let description = Description {
            sizes: recipe.model,
            vocabulary: Vocabulary::of(corpus.training.iter().flat_map(|it| &it.captions).map(String::as_str)),
            palette: Palette::of(&Vec::from_iter(&grids)),
        };
        let (stem, dropout) = (teacher.stem(compute)?, Dropout::new(recipe.dropout, compute));
        Ok(Self {
            recipe,
            corpus,
            description,
            teacher,
            stem,
            features: OnceCell::new(),
            histogram: OnceCell::new(),
            dropout,
            compute: compute.clone(),
        })
    }

    fn lessons(&self, draws: Vec<(u64, ChaCha8Rng)>) -> Vec<Lesson> {
        let (corpus, description, seed) = (&self.corpus, &self.description, self.recipe.schedule.seed);
        draws.into_par_iter().map(|draw| Lesson::new(corpus, description, seed, draw)).collect()
    }

    fn features(&self, lessons: &[Lesson]) -> Result<Tensor<2>, TrainError> {
        let all = match self.features.get() {
            Some(all) => all,
            None => {
                let all = self.corpus.features(&self.recipe.data, &self.teacher, &self.compute)?;
                self.features.get_or_init(|| all)
            }
        };
        let rows = lessons.iter().flat_map(|it| &all[it.example * Inception::FEATURES..][..Inception::FEATURES]);
        Ok(self.compute.exact().tensor(rows.copied().collect(), [lessons.len(), Inception::FEATURES]))
    }

    fn teach_transformer(&self, step: &Step, lessons: &[Lesson]) -> Result<(), TrainError> {
        let (Description { sizes, vocabulary, .. }, share) =
            (&self.description, lessons.len() as f64 / step.places.len() as f64);
        let transformer =
            step.tracked.build(&self.compute, |weights| Transformer::new(weights, *sizes, vocabulary.tokens()));
        let (captions, grids): (Vec<_>, Vec<_>) =
            lessons.iter().map(|it| (it.caption.clone(), it.tokens.clone())).unzip();
        let memory =
            transformer.read(&captions, &self.dropout.pass(lessons.iter().map(|it| (it.seed, it.caption.len()))));
        let logits = transformer.teacher_forced(
            &memory,
            &grids,
            &self.dropout.pass(lessons.iter().map(|it| (!it.seed, sizes.cells()))),
        );
        let mut terms = vec![("pixels", cross_entropy(logits, &grids.concat()).mean() * share)];
        if let Some(predicted) = memory.features {
            let cosines = (normalised(predicted.cast(DType::F32)) * normalised(self.features(lessons)?)).sum_dim(1);
            terms.push(("inception", (1.0 - cosines.mean()) * (HEAD_WEIGHT * share)));
        }
        step.minimise(terms, Deferred::default());
        Ok(())
    }

    /// It is shown a picture's grid in the palette's colours, as the Transformer would draw it.
    fn teach_refiner(&self, step: &Step, lesson: &Lesson, share: f64) -> Result<(), TrainError> {
        let (example, palette) = (&self.corpus.training[lesson.example], &self.description.palette);
        let wanted = as_tensor(&[squeezed(&self.corpus.picture(example)?, SIDE)], &self.compute);
        let grid = as_tensor(&[palette.picture(&palette.tokens(&example.thumbnail.grid()))], &self.compute);
        let refined = step.tracked.build(&self.compute, |weights| Refiner::new(&weights.at("refiner"))).forward(grid);
        let [top, left] = [lesson.seed, lesson.seed >> 32].map(|it| it as usize % (SIDE as usize - FEATURE_CROP));
        let features =
            |x: &Tensor<4>| self.stem.forward(x.clone().narrow(1, top, FEATURE_CROP).narrow(2, left, FEATURE_CROP));
        let apart = |a: Tensor<4>, b: Tensor<4>| (a - b).cast(DType::F32).abs().mean();
        let loss = apart(features(&refined), features(&wanted)) * FEATURE_WEIGHT + apart(refined, wanted);
        step.minimise(vec![("refiner", loss * share)], Deferred::default());
        Ok(())
    }
}

impl Task for PixelTraining {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn notes(&self) -> Vec<String> {
        let Corpus { training, held_out, unusable, .. } = &self.corpus;
        let counts = format!(
            "{} pictures to learn, {} held out, and {} left out",
            training.len(),
            held_out.len(),
            unusable.len()
        );
        unusable.iter().map(|fault| format!("warning: left out {fault}")).chain([counts]).collect()
    }

    fn survey(&self, weights: &Weights) {
        PixelModel::new(weights, &self.description);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        Vec::new()
    }

    /// A short run would otherwise go on finding out which of the palette's tokens look alike.
    fn start(&self, parameters: &mut Parameters) {
        let width = self.description.sizes.width;
        let vectors = self.compute.exact().tensor(self.description.palette.vectors(width), [Palette::COLORS * width]);
        for (name, gain) in [("decoder.colors.weight", 1.0), ("decoder.logits.weight", 4.0 / width as f32)] {
            let table = parameters.tensors.get_mut(name).expect("the Transformer has this tensor");
            table.inplace(|table| table.slice_assign(0..Palette::COLORS * width, vectors.clone() * gain));
        }
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let (lessons, Description { sizes, vocabulary, .. }) = (self.lessons(step.draws()), &self.description);
        lessons.chunks(self.plan().together).try_for_each(|some| self.teach_transformer(step, some))?;
        let refined: Vec<_> = lessons.iter().step_by(REFINED_EVERY).collect();
        refined.iter().try_for_each(|lesson| self.teach_refiner(step, lesson, (refined.len() as f64).recip()))?;
        let (captions, grids): (Vec<_>, Vec<_>) = lessons.into_iter().map(|it| (it.caption, it.grid)).unzip();
        let matcher = step
            .tracked
            .build(&self.compute, |weights| Matcher::new(&weights.at("matcher"), sizes.grid, vocabulary.tokens()));
        step.minimise(vec![("matcher", matcher.loss(&captions, &grids).cast(DType::F32))], Deferred::default());
        Ok(())
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        let model = parameters.build(&self.compute, |weights| PixelModel::new(weights, &self.description));
        let held_out = &self.corpus.held_out[..validation.samples.min(self.corpus.held_out.len())];
        let encode = |it: &corpus::Example| {
            (model.vocabulary.encode(&it.captions[0]), model.palette.tokens(&it.thumbnail.grid()))
        };
        let ((captions, grids), together) =
            (held_out.iter().map(encode).unzip::<_, _, Vec<_>, Vec<_>>(), self.plan().together);
        let mut loss = 0.0;
        for (captions, some) in captions.chunks(together).zip(grids.chunks(together)) {
            let losses = cross_entropy(model.transformer.logits(captions, some), &some.concat());
            loss += to_host(losses.mean())?[0] * some.len() as f32 / grids.len() as f32;
        }
        // A row of held-out pictures, and under it what is drawn of their captions.
        let shown = held_out.iter().cycle().take(SHOWN);
        let prompts: Vec<_> = shown.clone().map(|it| it.captions[0].as_str()).zip(0..).collect();
        let real =
            shown.map(|it| Ok(squeezed(&self.corpus.picture(it)?, SIDE))).collect::<Result<Vec<_>, TrainError>>()?;
        let sheet =
            picture_sheet(&[real, model.draw(&prompts, Sampling::default()).map_err(TrainError::task)?].concat());
        let histogram = self.histogram.get_or_init(|| Histogram::of(&self.corpus.training, &model.palette));
        let scores = [("loss", loss), ("bits", loss / LN_2), ("histogram_bits", histogram.loss(&grids) / LN_2)];
        Ok(Evaluation { scores: scores.map(|(name, score)| (name.into(), score)).into(), sheet: Some(sheet) })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        let lessons = self.lessons((0..48).map(|position| (position, ChaCha8Rng::seed_from_u64(position))).collect());
        let enlarged =
            |it: &Lesson| imageops::resize(&self.description.palette.picture(&it.tokens), 128, 128, imageops::Nearest);
        Ok(picture_sheet(&Vec::from_iter(lessons.iter().map(enlarged))))
    }

    /// It has the vocabulary and the palette whole, so a checkpoint does too.
    fn fingerprint(&self) -> Result<Value, TrainError> {
        let mut fingerprint = json!(self.recipe);
        fingerprint["data"]["dataset"] =
            json!([&self.corpus.training, &self.corpus.held_out].map(|it| Corpus::digest(it)));
        fingerprint["inception"] = self.teacher.digest()?.into();
        fingerprint["vocabulary"] = json!(self.description.vocabulary);
        fingerprint["palette"] = json!(self.description.palette);
        Ok(fingerprint)
    }

    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        Ok(save_tensors(&folder.join(MODEL), tensors, Storage::F32, self.description.to_metadata())?)
    }
}
