//! Training the embedded model from nothing, on data that is rendered as it is needed.

mod batch;

use std::collections::HashMap;

use burn::Tensor;
use burn::tensor::{DType, activation};
use glyph_data::Typeface;
use glyph_design::FontMetrics;
use glyph_nn::Weights;
use glyph_train::{Schedule, Task, TrainError};
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::network::{CLASSES, LAYERS, Network, SLOTS};
use crate::sheet::AREA;
use batch::Batch;

/// A recipe for `glyph-sdxl train diffusion`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// Which network is trained.
    pub model: Architecture,
    /// Posters in a batch. Each gives a caption, and some cells of its background and of its characters.
    pub batch: usize,
    /// Steps and rates.
    pub schedule: Schedule,
}

/// The networks that a recipe can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    /// The embedded model's.
    Nano,
}

/// The embedded model's data and objective, for [`glyph_train::train`].
pub struct Training {
    recipe: Recipe,
    fonts: Vec<(Typeface, FontMetrics)>,
}

impl Training {
    /// Checks the recipe and measures the fonts.
    pub fn new(recipe: Recipe) -> Result<Self, TrainError> {
        if !(1..=1024).contains(&recipe.batch) {
            return Err(TrainError::Recipe("`batch` must be from 1 to 1024".into()));
        }
        Ok(Self { recipe, fonts: Typeface::bundled().map(|font| (font, font.metrics())).into() })
    }
}

impl Task for Training {
    type Network = Network;

    fn network(&self, weights: &Weights) -> Network {
        Network::new(weights, self.fonts.len())
    }

    /// The clean image is a blend of the palette, the layers and the ink, and each of them has its own target.
    fn losses(&self, network: &Network, seed: u64) -> Vec<(&'static str, Tensor<1>)> {
        let Batch { sheet, captions, hints, palettes, layers, ink } = Batch::draw(&self.fonts, self.recipe.batch, seed);
        let (exact, cells, scenes) = (network.compute.exact(), sheet.cells.len(), sheet.scenes.len());
        let conditioning = network.condition(&sheet);
        let prediction = network.forward(network.compute.tensor(hints, [cells, AREA * 3]), &conditioning);

        let answers =
            sheet.scenes.iter().flatten().flat_map(|&answer| (0..CLASSES).map(move |class| f32::from(class == answer)));
        let answers = exact.tensor(answers.collect(), [scenes * SLOTS, CLASSES]);
        let reading = cross_entropy(network.read(&captions).cast(DType::F32), answers);
        let palette = conditioning.palettes.cast(DType::F32) - exact.tensor(palettes, [scenes, LAYERS * 3]);
        let layers = cross_entropy(prediction.layers.cast(DType::F32), exact.tensor(layers, [cells, LAYERS, AREA]));
        let logits = prediction.ink.expect("every poster has text").cast(DType::F32);
        let ink = -activation::log_sigmoid(-logits.clone()) - logits * exact.tensor(ink, [sheet.strokes.len(), AREA]);
        vec![
            ("ink", ink.mean()),
            ("layers", layers),
            ("palette", palette.abs().mean() * 0.2),
            ("caption", reading * 0.1),
        ]
    }

    fn recipe(&self) -> String {
        serde_json::to_string(&self.recipe).expect("a recipe is plain data")
    }

    fn metadata(&self) -> HashMap<String, String> {
        let names = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let catalog = Catalog {
            fonts: self.fonts.iter().map(|(_, metrics)| metrics.clone()).collect(),
            motifs: glyph_data::Motif::all().map(|motif| names(motif.words())).collect(),
            colors: glyph_data::Hue::all().map(|hue| names(hue.words())).collect(),
        };
        catalog.to_metadata()
    }
}

/// The classes are on axis 1.
fn cross_entropy<const D: usize>(logits: Tensor<D>, shares: Tensor<D>) -> Tensor<1> {
    let classes = logits.dims()[1] as f32;
    (activation::log_softmax(logits, 1) * shares).mean() * -classes
}
