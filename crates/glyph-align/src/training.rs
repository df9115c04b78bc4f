//! Alignment as a task for the training loop.

use std::cell::OnceCell;
use std::path::Path;

use burn::Tensor;
use burn::tensor::DType;
use glyph_byt5::{ByteEncoder, GlyphFiles, Part, Sequences, StartingEncoder};
use glyph_data::{DataError, Generator, Kind, Needs, Sample, Samples};
use glyph_nn::{
    Activation, Compute, Deferred, Dropping, Entry, Init, Linear, Named, Parameters, Storage, TensorFile, Weights,
    activate, save_tensors, to_host,
};
use glyph_train::{Evaluation, MODEL, Plan, Step, Task, TrainError, Treatment, Validation, require};
use image::RgbImage;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::boxes::{Group, image_features, text_features};
use crate::{AlignRecipe, Dinov2, Features, contrastive_losses};

const LOG_SCALES: &str = "log_scales";
/// ln 100
const LARGEST_LOG_SCALE: f32 = 4.605_17;
const VALIDATION_NEGATIVES: usize = 15;

/// The two losses' inverse temperatures, which start at 1/0.07 and 100.
fn log_scales(weights: &Weights) -> Tensor<1> {
    weights.tensor(LOG_SCALES, [2], Init::With(|index, _| [-(0.07_f32.ln()), LARGEST_LOG_SCALE][index]))
}

/// The encoder, and a head that only this stage needs.
struct TextTower {
    encoder: ByteEncoder,
    head: [Linear; 2],
}

/// Some samples whose pictures have been looked at, and dropped.
struct Chunk {
    groups: Vec<Group>,
    image: Tensor<2>,
    /// For each box, whether its negatives are misspelled, and not in another font or colour.
    misspelled: Vec<bool>,
}

/// The first stage of training.
pub struct Alignment {
    recipe: AlignRecipe,
    samples: Samples,
    encoder: StartingEncoder,
    vision: Dinov2,
    held_out: OnceCell<Vec<Chunk>>,
    compute: Compute,
}

impl Alignment {
    /// Checks the recipe, and opens or downloads all that it names.
    pub fn new(recipe: AlignRecipe, compute: &Compute) -> Result<Self, TrainError> {
        recipe.plan().check()?;
        require([
            (recipe.negatives <= Generator::NEGATIVE_LIMIT, "`negatives` must be at most 63"),
            (recipe.batch * (1 + recipe.negatives) > 1, "one sample without negatives has nothing to be told from"),
            ((0.0..=1e3).contains(&recipe.negative_weight), "`negative_weight` must be from 0 to 1000"),
            (
                recipe.validation.as_ref().is_none_or(|it| !it.ocr),
                "this stage draws nothing for `validation.ocr` to read",
            ),
        ])?;
        let negatives = recipe.negatives.max(recipe.validation.as_ref().map_or(0, |_| VALIDATION_NEGATIVES));
        let samples =
            Samples::open(&recipe.data, Needs { negatives, ..recipe.plan().needs(Kind::Glyphs, Dinov2::PATCH) })?;
        samples.check(|it| if it.texts.is_empty() { Err("it has no box of text to align") } else { Ok(()) })?;
        let encoder = StartingEncoder::open(&recipe.encoder, &samples, compute)?;
        let vision = Dinov2::open(&recipe.vision, compute)?;
        Ok(Self { recipe, samples, encoder, vision, held_out: OnceCell::new(), compute: compute.clone() })
    }

    fn tower(&self, weights: &Weights) -> TextTower {
        let (width, outputs) = (self.encoder.sizes.width, self.vision.width());
        let (head, hidden) = (weights.at("head"), (width + outputs) / 2);
        TextTower {
            encoder: self.encoder.build(weights),
            head: [Linear::unbiased(&head.at(0), [hidden, width]), Linear::unbiased(&head.at(1), [outputs, hidden])],
        }
    }

    fn read(&self, parameters: &Parameters, groups: &[Group], drops: bool) -> Tensor<2> {
        let TextTower { encoder, head } = parameters.build(&self.compute, |weights| self.tower(weights));
        let versions = || {
            groups.iter().flat_map(|group| group.prompts.iter().zip(0..).map(|(it, number)| (group.seed ^ number, it)))
        };
        let Sequences { ids, regions, .. } = Sequences::new(versions().map(|(_, prompt)| &prompt.ids[..]));
        let seeds = versions().map(|(seed, prompt)| (seed, prompt.ids.len()));
        let dropping = if drops { self.encoder.dropout.pass(seeds) } else { Dropping::default() };
        let pooled = text_features(encoder.forward_dropping(&ids, &regions, &dropping), groups, &self.compute);
        let hidden = activate(Activation::Gelu, head[0].forward(pooled.cast(self.compute.dtype())), None);
        head[1].forward(hidden).cast(DType::F32)
    }

    /// Draws the samples that `group` gives for these numbers, and runs the vision encoder on them.
    fn look(
        &self,
        draws: &[(u64, ChaCha8Rng)],
        group: impl Fn(&Samples, u64) -> Result<Vec<Sample>, DataError> + Sync,
    ) -> Result<Chunk, TrainError> {
        let (samples, fonts) = (&self.samples, &self.encoder.fonts);
        let draw = |(number, random): &(u64, ChaCha8Rng)| {
            let versions = group(samples, *number)?;
            Ok((Group::new(&versions, fonts, &mut random.clone()).map_err(TrainError::task)?, versions))
        };
        let drawn: Vec<_> = draws.par_iter().map(draw).collect::<Result<_, TrainError>>()?;
        let misspelled = drawn.iter().flat_map(|(group, versions)| {
            vec![versions[0].annotation.texts != versions[versions.len() - 1].annotation.texts; group.chosen.len()]
        });
        Ok(Chunk {
            image: image_features(&self.vision, &drawn, &self.compute),
            misspelled: misspelled.collect(),
            groups: drawn.into_iter().map(|(group, _)| group).collect(),
        })
    }

    fn losses(&self, parameters: &Parameters, features: &Features, negatives: usize) -> [Tensor<1>; 2] {
        let log_scales = parameters.build(&self.compute.exact(), log_scales);
        contrastive_losses(features, 1 + negatives, log_scales, self.recipe.negative_weight)
    }
}

impl Task for Alignment {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn survey(&self, weights: &Weights) {
        self.tower(weights);
        log_scales(weights);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        self.encoder.earlier.clone()
    }

    fn treatment(&self, name: &str, entry: &Entry) -> Treatment {
        match name.starts_with(Part::Byt5.prefix()) {
            true => self.recipe.encoder.treatment(entry, &self.recipe.schedule),
            false => Treatment {
                range: (name == LOG_SCALES).then_some([0.0, LARGEST_LOG_SCALE]),
                ..Treatment::usual(entry, &self.recipe.schedule)
            },
        }
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let (draws, negatives) = (step.draws(), self.recipe.negatives);
        let look = |draws| self.look(draws, |samples, position| samples.group(samples.at(position), negatives));
        let chunks: Vec<_> = draws.chunks(self.plan().together).map(look).collect::<Result<_, _>>()?;
        // The loss needs every feature at once, but a graph for only the chunk that is being differentiated.
        let mut deferred = Deferred::default();
        let read = |(index, chunk): (usize, _)| {
            let Chunk { groups, .. }: &Chunk = chunk;
            let tracked = move || self.read(&step.tracked, groups, true);
            if index + 1 == chunks.len() {
                tracked()
            } else {
                deferred.defer(self.read(step.plain, groups, true), tracked)
            }
        };
        let text = Tensor::cat(chunks.iter().enumerate().map(read).collect(), 0);
        let image = Tensor::cat(chunks.iter().map(|chunk| chunk.image.clone()).collect(), 0);
        let features =
            Features { image: step.team.gather(image, &self.compute)?, text: step.team.gather(text, &self.compute)? };
        let [boxes, negatives] = self.losses(&step.tracked, &features, negatives);
        step.minimise(vec![("boxes", boxes), ("negatives", negatives)], deferred);
        Ok(())
    }

    /// How often a box's picture is nearer to its own prompt than to any of its negatives'.
    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        const VERSIONS: usize = 1 + VALIDATION_NEGATIVES;
        if self.held_out.get().is_none() {
            let draws: Vec<_> = (0..validation.samples as u64).map(|it| (it, ChaCha8Rng::seed_from_u64(it))).collect();
            let look =
                |draws| self.look(draws, |samples, index| samples.held_out(index as usize, VALIDATION_NEGATIVES));
            let together =
                (self.plan().together.min(self.recipe.batch) * (1 + self.recipe.negatives)).div_ceil(VERSIONS);
            let chunks = draws.chunks(together).map(look).collect::<Result<_, _>>()?;
            self.held_out.get_or_init(|| chunks);
        }
        let chunks = || self.held_out.get().into_iter().flatten();
        let features = Features {
            image: Tensor::cat(chunks().map(|chunk| chunk.image.clone()).collect(), 0),
            text: Tensor::cat(chunks().map(|chunk| self.read(parameters, &chunk.groups, false)).collect(), 0),
        };
        let loss =
            to_host(Tensor::cat(self.losses(parameters, &features, VALIDATION_NEGATIVES).into(), 0))?.iter().sum();
        let cosines = to_host(features.similarities(VERSIONS).narrow(1, 0, 1))?;
        let right = cosines.chunks(VERSIONS).map(|row| row[1..].iter().all(|&other| other < row[0]));
        let boxes: Vec<_> = right.zip(chunks().flat_map(|chunk| &chunk.misspelled)).collect();
        let accuracy = |only_spelling: bool| {
            let counted = || boxes.iter().filter(|(_, misspelled)| **misspelled || !only_spelling);
            100.0 * counted().filter(|(right, _)| *right).count() as f32 / counted().count().max(1) as f32
        };
        let scores = [("loss", loss), ("accuracy", accuracy(false)), ("spelling_accuracy", accuracy(true))];
        Ok(Evaluation { scores: scores.map(|(name, score)| (name.into(), score)).into(), sheet: None })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        Ok(self.samples.contact_sheet(self.recipe.negatives)?)
    }

    fn fingerprint(&self) -> Result<serde_json::Value, TrainError> {
        let mut fingerprint = self.encoder.fingerprint(&self.recipe, &self.samples)?;
        fingerprint["vision"] = self.vision.digest()?.into();
        Ok(fingerprint)
    }

    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        Ok(save_tensors(&folder.join(MODEL), tensors, Storage::F32, GlyphFiles::metadata(&self.encoder.fonts))?)
    }
}
