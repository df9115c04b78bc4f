//! A trained model's file, and the model loaded from it.

use std::collections::HashMap;
use std::path::Path;

use glyph_design::Size;
use glyph_diffusion::to_picture;
use glyph_nn::{Compute, TensorFile, Weights, WeightsError, catch_out_of_memory};
use glyph_train::MODEL;
use image::RgbImage;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::grid::as_tensor;
use crate::matcher::Matcher;
use crate::refiner::Refiner;
use crate::{Palette, PixelError, SIDE, Sampling, Sizes, Transformer, Vocabulary};

const FORMAT: &str = "glyph-sdxl pixel 1";
/// The most grids that are drawn together, and so read each weight only once.
const TOGETHER: usize = 24;

/// What a model's file says about it, besides its weights.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub sizes: Sizes,
    pub vocabulary: Vocabulary,
    pub palette: Palette,
}

impl Description {
    pub fn to_metadata(&self) -> HashMap<String, String> {
        [("format".into(), FORMAT.into()), ("model".into(), serde_json::json!(self).to_string())].into()
    }

    fn of(file: &TensorFile) -> Result<Self, String> {
        match file.metadata("format") {
            Some(FORMAT) => {}
            Some(other) => return Err(format!("its format is {other:?}, not {FORMAT:?}")),
            None => return Err("it names no format".into()),
        }
        let found: Self =
            serde_json::from_str(file.metadata("model").unwrap_or_default()).map_err(|it| it.to_string())?;
        let fault =
            found.sizes.fault().or((found.palette.0.len() != Palette::COLORS).then_some("its palette is incomplete"));
        fault.map_or(Ok(found), |fault| Err(fault.into()))
    }
}

/// A caption in, a picture of 256×256 out.
pub struct PixelModel {
    /// Draws the grid.
    pub transformer: Transformer,
    /// The words that it knows.
    pub vocabulary: Vocabulary,
    /// The colours of its grids.
    pub palette: Palette,
    pub(crate) refiner: Refiner,
    pub(crate) matcher: Matcher,
}

impl PixelModel {
    pub(crate) fn new(weights: &Weights, Description { sizes, vocabulary, palette }: &Description) -> Self {
        Self {
            transformer: Transformer::new(weights, *sizes, vocabulary.tokens()),
            refiner: Refiner::new(&weights.at("refiner")),
            matcher: Matcher::new(&weights.at("matcher"), sizes.grid, vocabulary.tokens()),
            vocabulary: vocabulary.clone(),
            palette: palette.clone(),
        }
    }

    /// `path` is a run of `train pixel`, or the model in it.
    pub fn open(path: impl AsRef<Path>, compute: &Compute) -> Result<Self, PixelError> {
        let path = path.as_ref();
        let file = TensorFile::open(&if path.is_dir() { path.join(MODEL) } else { path.into() })?;
        let refuse =
            |reason| WeightsError::file(file.path(), format!("it is not a model that `train pixel` wrote: {reason}"));
        let description = Description::of(&file).map_err(refuse)?;
        catch_out_of_memory(|| Ok(file.load(compute, &[], |weights| Self::new(weights, &description))?))
    }

    /// A picture for each caption and seed. [`Vocabulary::warnings`] says what is lost of a caption.
    pub fn draw(&self, prompts: &[(&str, u64)], sampling: Sampling) -> Result<Vec<RgbImage>, PixelError> {
        self.grids(prompts, sampling)?.par_iter().map(|grid| self.refine(grid)).collect()
    }

    /// The same before the refiner.
    pub fn grids(&self, prompts: &[(&str, u64)], sampling: Sampling) -> Result<Vec<RgbImage>, PixelError> {
        let sample = |prompts: &[(&str, u64)]| {
            let (captions, seeds): (Vec<_>, Vec<_>) =
                prompts.iter().map(|&(text, seed)| (self.vocabulary.encode(text), seed)).unzip();
            let grids = catch_out_of_memory(|| self.transformer.sample(&captions, &seeds, sampling))?;
            Ok(grids.iter().map(|grid| self.palette.picture(grid)).collect())
        };
        // One step is too short to share between threads, so each has grids of its own.
        let groups: Result<Vec<Vec<_>>, PixelError> = match self.transformer.compute.on_cpu() {
            true => prompts
                .par_chunks(prompts.len().div_ceil(rayon::current_num_threads()).clamp(1, TOGETHER))
                .map(sample)
                .collect(),
            false => prompts.chunks(TOGETHER).map(sample).collect(),
        };
        Ok(groups?.concat())
    }

    /// Enlarges a square picture of any side to 256×256.
    pub fn refine(&self, grid: &RgbImage) -> Result<RgbImage, PixelError> {
        let pixels = self.refiner.forward(as_tensor(std::slice::from_ref(grid), &self.transformer.compute));
        to_picture(pixels, Size::new(SIDE, SIDE))?.ok_or(PixelError::NotFinite("the refiner"))
    }
}
