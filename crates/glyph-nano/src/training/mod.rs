//! Training the embedded model, from nothing or further, on data that is rendered as it is needed.

mod batch;
mod proofs;
mod read_back;
mod recipe;
mod repertoire;
mod sketch;

use std::path::Path;

use burn::Tensor;
use burn::tensor::{DType, activation};
use glyph_data::{Hue, Language, Motif, picture_sheet};
use glyph_design::PlacedCharacter;
use glyph_nn::{Compute, Deferred, Entry, Named, Parameters, Storage, TensorFile, Weights, save_tensors, to_host};
use glyph_train::{Adam, Evaluation, MODEL, Plan, Step, Task, TrainError, Treatment, Validation, require};
use image::RgbImage;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, Value, json};

use crate::network::{CLASSES, LAYERS, Network, SLOTS};
use crate::sheet::AREA;
use crate::{Catalog, Nano, NanoFile, Stylist};
use batch::Batch;
pub(crate) use batch::training_sigma;
pub(crate) use read_back::ReadBack;
pub use recipe::{Additions, NanoRecipe};
use repertoire::{Pool, Repertoire};

/// For both small models.
pub(crate) const ADAM: Adam = Adam { betas: [0.9, 0.99], epsilon: 1e-10 };
pub(crate) const SHEET_PICTURES: usize = 48;
/// Each of the memory's codes is met by one step in seventy, so it moves faster than the other weights.
const CODES: &str = "lettering.memory.codes.weight";
const CODE_RATE_FACTOR: f64 = 6.0;

/// The embedded model's data and objective.
pub struct NanoTraining {
    recipe: NanoRecipe,
    start: Option<NanoFile>,
    repertoire: Repertoire,
    catalog: Catalog,
    /// Those of the validation.
    languages: Vec<Language>,
    compute: Compute,
}

impl NanoTraining {
    /// Checks the recipe and measures the fonts.
    pub fn new(recipe: NanoRecipe, compute: &Compute) -> Result<Self, TrainError> {
        recipe.plan().check()?;
        require([(recipe.batch <= 1024, "`batch` must be from 1 to 1024")])?;
        let start = recipe.start.as_deref().map(NanoFile::named).transpose().map_err(TrainError::task)?;
        let named = |names: &[String]| names.iter().map(|name| Language::named(name)).collect::<Result<Vec<_>, _>>();
        let known = start.as_ref().map(NanoFile::catalog);
        let repertoire = Repertoire::new(known, &recipe.data.fonts, &named(&recipe.data.languages)?)?;
        let names = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let catalog = Catalog {
            fonts: repertoire.fonts.iter().map(|(_, metrics)| metrics.clone()).collect(),
            remembered: repertoire.runs(),
            motifs: Motif::all().map(|motif| names(motif.words())).collect(),
            colors: Hue::all().map(|hue| names(hue.words())).collect(),
        };

        let mut languages = Vec::new();
        if let Some(validation) = &recipe.validation {
            let lists = [&validation.languages, &recipe.data.languages, &vec!["en".into()]];
            languages = named(lists.into_iter().find(|list| !list.is_empty()).map_or(&[], Vec::as_slice))?;
            for (language, index) in
                languages.iter().flat_map(|it| (0..validation.samples).map(move |index| (it, index)))
            {
                catalog
                    .lay_out(&proofs::design(&catalog, language, index)?, &mut Vec::new())
                    .map_err(TrainError::task)?;
            }
            if validation.ocr {
                ReadBack::check(&languages.iter().collect::<Vec<_>>())?;
            }
        }
        Ok(Self { recipe, start, repertoire, catalog, languages, compute: compute.clone() })
    }

    fn network(&self, parameters: &Parameters) -> Network {
        parameters.build(&self.compute, |weights| Network::new(weights, &self.catalog))
    }
}

/// The clean image is a blend of the palette, the layers and the ink, and each of them has its own target.
fn losses(network: &Network, batch: Batch) -> Vec<(&'static str, Tensor<1>)> {
    let Batch { sheet, captions, hints, palettes, layers, ink, sketches } = batch;
    let (exact, cells, scenes) = (network.compute.exact(), sheet.cells.len(), sheet.scenes.len());
    let conditioning = network.condition(&sheet);
    let prediction = network.forward(network.compute.tensor(hints, [cells, AREA * 3]), &conditioning);

    let answers =
        sheet.scenes.iter().flatten().flat_map(|&answer| (0..CLASSES).map(move |class| f32::from(class == answer)));
    let answers = exact.tensor(answers.collect(), [scenes * SLOTS, CLASSES]);
    let reading = cross_entropy(network.read(&captions).cast(DType::F32), answers);
    let everything = conditioning.background.zip(conditioning.letters).zip(prediction.layers.zip(prediction.ink));
    let (((_, palette), (letters, _)), (shares, logits)) = everything.expect("every poster has a scene and text");
    let palette = palette.cast(DType::F32) - exact.tensor(palettes, [scenes, LAYERS * 3]);
    let mut terms = vec![
        ("ink", binary_cross_entropy(logits.cast(DType::F32), ink, &exact)),
        ("layers", cross_entropy(shares.cast(DType::F32), exact.tensor(layers, [cells, LAYERS, AREA]))),
        ("palette", palette.abs().mean() * 0.2),
        ("caption", reading * 0.1),
    ];
    if let Some(recollection) = letters.recollection {
        let targets = sketches.into_values().collect::<Vec<_>>().concat();
        let logits = sketch::logits(recollection.sketches.cast(DType::F32));
        terms.push(("sketch", binary_cross_entropy(logits, targets, &exact)));
    }
    terms
}

fn binary_cross_entropy(logits: Tensor<2>, shares: Vec<f32>, compute: &Compute) -> Tensor<1> {
    let shares = compute.tensor(shares, logits.dims());
    -(activation::log_sigmoid(-logits.clone()) + logits * shares).mean()
}

/// The classes are on axis 1.
fn cross_entropy<const D: usize>(logits: Tensor<D>, shares: Tensor<D>) -> Tensor<1> {
    let classes = logits.dims()[1] as f32;
    (activation::log_softmax(logits, 1) * shares).mean() * -classes
}

impl Task for NanoTraining {
    fn plan(&self) -> Plan<'_> {
        self.recipe.plan()
    }

    fn survey(&self, weights: &Weights) {
        Network::new(weights, &self.catalog);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        self.start.iter().map(|start| start.file.clone()).collect()
    }

    fn treatment(&self, name: &str, entry: &Entry) -> Treatment {
        let usual = Treatment::usual(entry, &self.recipe.schedule);
        if name == CODES { Treatment { rate_factor: CODE_RATE_FACTOR, ..usual } } else { usual }
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let batch = Batch::draw(&self.repertoire, step.draws().into_iter().map(|(_, random)| random).collect());
        let (mut parameters, Pool { old, new }) = (step.tracked.clone(), &self.repertoire.remembered);
        // A short run meets each old code only a few times, which would disturb it and not settle it again.
        if let Some(codes) = parameters.tensors.get_mut(CODES).filter(|_| !old.is_empty()) {
            let (values, kept) = (codes.dims()[0], codes.dims()[0] / (old.len() + new.len()) * old.len());
            let learning = (kept < values).then(|| codes.clone().narrow(0, kept, values - kept));
            *codes = Tensor::cat(
                [codes.clone().detach().set_require_grad(false).narrow(0, 0, kept)]
                    .into_iter()
                    .chain(learning)
                    .collect(),
                0,
            );
        }
        step.minimise(losses(&self.network(&parameters), batch), Deferred::default());
        Ok(())
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        let stylist = Stylist::untuned(&self.compute.exact());
        let model = Nano { network: self.network(parameters), stylist, catalog: self.catalog.clone() };
        let batch = Batch::draw(
            &self.repertoire,
            (0..self.recipe.batch as u64).map(|it| ChaCha8Rng::seed_from_u64(!it)).collect(),
        );
        let loss =
            to_host(Tensor::cat(losses(&model.network, batch).into_iter().map(|it| it.1).collect(), 0).sum())?[0];
        let (mut scores, mut pictures, mut read_back) = (vec![("loss".into(), loss)], Vec::new(), ReadBack::default());
        for (index, language) in
            (0..validation.samples).flat_map(|index| self.languages.iter().map(move |it| (index, it)))
        {
            pictures.push(proofs::draw(&model, language, index, &mut read_back)?);
            pictures.truncate(SHEET_PICTURES);
        }
        if validation.ocr {
            scores.extend(read_back.scores(&self.languages.iter().collect::<Vec<_>>())?);
        }
        Ok(Evaluation { scores, sheet: Some(picture_sheet(&pictures)) })
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        let random = &mut ChaCha8Rng::seed_from_u64(self.recipe.schedule.seed);
        let pools = [&self.repertoire.imagined, &self.repertoire.remembered].into_iter().cycle();
        let picture = |(font, character): (usize, char)| {
            let ink =
                self.repertoire.fonts[font].0.coverage(PlacedCharacter { character, x: 16.0, baseline: 68.0 }, 64.0);
            RgbImage::from_fn(96, 96, |x, y| [(255.0 * ink.at(x as i32, y as i32)) as u8; 3].into())
        };
        Ok(picture_sheet(
            &pools.filter_map(|pool| pool.draw(random)).take(SHEET_PICTURES).map(picture).collect::<Vec<_>>(),
        ))
    }

    fn fingerprint(&self) -> Result<Value, TrainError> {
        let fonts = self.repertoire.fonts.iter().map(|(font, metrics)| {
            (
                font.name().into(),
                json!({"file": font.digest(), "characters": metrics.glyphs.keys().collect::<String>()}),
            )
        });
        let mut fingerprint = json!(self.recipe);
        fingerprint["data"]["fonts"] = fonts.collect::<Map<_, _>>().into();
        fingerprint["data"]["held_out"] = self.languages.iter().map(Language::digest).collect();
        fingerprint["start"] = self.start.as_ref().map(|start| start.file.digest()).transpose()?.into();
        Ok(fingerprint)
    }

    fn save(&self, folder: &Path, mut tensors: Vec<Named>) -> Result<(), TrainError> {
        if let Some([_, stylist]) = self.start.as_ref().map(NanoFile::parts) {
            tensors.extend(stylist.read_all(&self.compute)?);
        }
        Ok(save_tensors(&folder.join(MODEL), tensors, Storage::Compact, self.catalog.to_metadata())?)
    }
}
