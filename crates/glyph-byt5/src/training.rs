//! The encoder as every stage of training starts with it.

use std::path::{Path, PathBuf};

use glyph_data::{Annotation, Samples};
use glyph_design::{Color, DesignError, Size};
use glyph_nn::{Compute, Dropout, Entry, TensorFile, Weights, WeightsError, model_file};
use glyph_train::{Schedule, TrainError, Treatment, require};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::files::encoder_of;
use crate::{ByteEncoder, FontTable, GlyphFiles, GlyphPrompt, Part, T5Sizes};

/// A recipe's `[encoder]`. It has `start` or `sizes`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncoderRecipe {
    /// An earlier run, the authors' folder, or ByT5 as a folder or a name on Hugging Face.
    #[serde(skip_serializing)]
    pub start: Option<PathBuf>,
    /// Those of an encoder that starts from nothing.
    pub sizes: Option<T5Sizes>,
    /// The share of its activations that is dropped.
    #[serde(default)]
    pub dropout: f64,
    /// By default the schedule's.
    pub learning_rate: Option<f64>,
    /// By default the schedule's.
    pub weight_decay: Option<f64>,
}

impl EncoderRecipe {
    /// Makes its path start from `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        self.start = self.start.as_deref().map(|start| glyph_nn::anchor_model(start, folder));
    }

    /// For a tensor of the encoder or of its mapper.
    pub fn treatment(&self, entry: &Entry, schedule: &Schedule) -> Treatment {
        let rate_factor = self.learning_rate.map_or(1.0, |rate| rate / schedule.learning_rate);
        Treatment { rate_factor, ..Treatment::decaying(entry, self.weight_decay.unwrap_or(schedule.weight_decay)) }
    }

    fn check(&self) -> Result<(), TrainError> {
        let sensible = |T5Sizes { blocks, width, heads, head_width, feed_forward }| {
            [(blocks, 64), (width, 8192), (heads, 64), (head_width, 256), (feed_forward, 16384)]
                .iter()
                .all(|(size, most)| (1..=*most).contains(size))
        };
        require([
            (self.start.is_some() != self.sizes.is_some(), "`encoder` needs either `start` or `sizes`"),
            (self.sizes.is_none_or(sensible), "one of `encoder.sizes` is 0, or absurdly large"),
            ((0.0..1.0).contains(&self.dropout), "`encoder.dropout` must be at least 0 and below 1"),
            (
                self.learning_rate.is_none_or(|it| it > 0.0 && it <= 1.0),
                "`encoder.learning_rate` must be above 0 and at most 1",
            ),
            (
                self.weight_decay.is_none_or(|it| (0.0..=1.0).contains(&it)),
                "`encoder.weight_decay` must be from 0 to 1",
            ),
        ])
    }
}

/// What an [`EncoderRecipe`] leads to.
#[non_exhaustive]
pub struct StartingEncoder {
    /// Its dimensions.
    pub sizes: T5Sizes,
    /// Those that it had, followed by the data's new ones.
    pub fonts: FontTable,
    /// The run or the authors' folder that it comes from.
    pub files: Option<GlyphFiles>,
    /// The tensors to start from, under the names of our file.
    pub earlier: Vec<TensorFile>,
    /// For it and for its mapper.
    pub dropout: Dropout,
}

fn open_start(start: &Path) -> Result<(Option<GlyphFiles>, Vec<TensorFile>), WeightsError> {
    let files = if GlyphFiles::is_the_authors(start) {
        GlyphFiles::open(start)?
    } else {
        match TensorFile::open(&model_file(start, &["model.safetensors", "pytorch_model.bin"])?)? {
            file if file.any_shape("shared.weight").is_some() => {
                return Ok((None, vec![Part::Byt5.prefixed(encoder_of(file))]));
            }
            file => GlyphFiles::of(file)?,
        }
    };
    files.all().map(|tensors| (Some(files), tensors))
}

impl StartingEncoder {
    /// Finds the weights, and checks that every sample which is known beforehand makes a prompt.
    pub fn open(recipe: &EncoderRecipe, samples: &Samples, compute: &Compute) -> Result<Self, TrainError> {
        recipe.check()?;
        let (files, earlier) = recipe.start.as_deref().map(open_start).transpose()?.unwrap_or_default();
        let mut fonts = files.as_ref().map(|files| files.fonts.clone()).unwrap_or_default();
        let sizes = match recipe.sizes {
            Some(sizes) => sizes,
            None => {
                let file = Part::Byt5.taken_from(earlier[0].clone());
                let (sizes, [rows, _]) = (ByteEncoder::sizes(&file)?, file.shape("embed_tokens.weight")?);
                // ByT5's own rows end where the colours' begin.
                let known = if files.is_some() { fonts.vocabulary() } else { crate::prompt::FIRST_COLOR_TOKEN };
                if rows != known {
                    return Err(file.misshapen("embed_tokens.weight", format!("a byte encoder's {known} rows")).into());
                }
                file.check(&glyph_nn::Inventory::of(compute, |weights| ByteEncoder::new(weights, rows, sizes)))?;
                sizes
            }
        };
        samples.fonts().into_iter().for_each(|(name, characters)| fonts.add(name, characters));
        let encoder = Self { sizes, fonts, files, earlier, dropout: Dropout::new(recipe.dropout, compute) };
        samples.check(|annotation| prompt_of(&encoder.fonts, annotation, samples.size()).map(drop))?;
        Ok(encoder)
    }

    /// The constructor, under its name in our file.
    pub fn build(&self, weights: &Weights) -> ByteEncoder {
        ByteEncoder::new(&weights.at(Part::Byt5.prefix()), self.fonts.vocabulary(), self.sizes)
    }

    /// A run's fingerprint: its recipe, with what the data's files and the starting weights hold.
    pub fn fingerprint(&self, recipe: &impl Serialize, samples: &Samples) -> Result<Value, TrainError> {
        let digests = self.earlier.iter().map(TensorFile::digest).collect::<Result<Vec<_>, _>>()?;
        let mut fingerprint = json!(recipe);
        fingerprint["encoder"]["start"] = json!(digests);
        samples.describe(&mut fingerprint["data"])?;
        Ok(fingerprint)
    }
}

/// What the encoder is told about a picture.
pub fn prompt_of(fonts: &FontTable, annotation: &Annotation, size: Size) -> Result<GlyphPrompt, DesignError> {
    let warnings = &mut Vec::new();
    fonts.prompt(&annotation.design(size)?.place(size, warnings)?, Color::BLACK, warnings)
}
