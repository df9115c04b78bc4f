//! How a picture was made, as its PNG keeps it.

use std::fmt;

use glyph_nano::Look;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Design, Error, Options, Precision, RgbImage, Size};

const VERSION: u64 = 1;
/// Each takes a run of the sampler to repeat.
pub(crate) const REDRAW_LIMIT: usize = 100;

/// The three networks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ModelKind {
    /// The embedded model, or one that was trained like it.
    Nano,
    /// The small model with the paper's fusion.
    Fusion,
    /// Glyph-SDXL.
    Sdxl,
}

/// Tells models apart, wherever their files are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelId {
    /// Its network.
    pub kind: ModelKind,
    /// Of all its weights, and of its LoRAs' scales.
    pub hash: String,
}

impl fmt::Display for ModelId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {:.16}", format!("{:?}", self.kind).to_lowercase(), self.hash)
    }
}

/// What a picture was before any of its boxes was drawn again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Origin {
    /// The design, drawn from its seed.
    Drawn,
    /// The background that all of a design's translations share.
    Shared,
    /// Something that the record does not hold: another picture, or noise from a file.
    Elsewhere,
}

/// One more run of the sampler, in some boxes only. They are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Redraw {
    pub seed: u64,
    pub boxes: Vec<usize>,
    /// Those that came out better than they were.
    pub kept: Vec<usize>,
}

/// The options that change a picture and are not part of its design.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    steps: usize,
    guidance: Option<f64>,
    negative: Option<String>,
    sampler: String,
    grow_boxes: bool,
}

impl Settings {
    pub fn of(options: &Options, kind: ModelKind) -> Self {
        let guided = kind == ModelKind::Sdxl;
        Self {
            steps: options.steps(kind),
            guidance: guided.then(|| options.guidance()),
            negative: options.negative().filter(|_| guided).map(String::from),
            sampler: options.sampler.to_string(),
            grow_boxes: options.grow_boxes,
        }
    }
}

/// A picture's design, settings and model. It has no path, and no text that has been replaced.
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) design: Design,
    pub(crate) settings: Settings,
    pub(crate) precision: Precision,
    pub(crate) model: ModelId,
    pub(crate) origin: Origin,
    /// The embedded model's. It depends on the boxes' colours, and must outlast a change to them.
    pub(crate) look: Option<Look>,
    pub(crate) redraws: Vec<Redraw>,
    /// A hash, which tells whether another program has changed them since.
    pub(crate) pixels: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    design: Value,
    settings: Settings,
    dtype: String,
    model: ModelId,
    origin: Origin,
    look: Option<Look>,
    redraws: Vec<Redraw>,
    pixels: String,
}

pub(crate) fn hash(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

impl Record {
    /// With its size, its seed and every box's place.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// Those that it was drawn with.
    pub fn options(&self) -> Options {
        let Settings { steps, guidance, negative, sampler, grow_boxes } = self.settings.clone();
        let sampler = sampler.parse().expect("it was checked when it was read");
        Options { steps: Some(steps), guidance, negative, sampler, grow_boxes, ..Options::default() }
    }

    /// What it was drawn in.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// What it was drawn by.
    pub fn model(&self) -> &ModelId {
        &self.model
    }

    pub(crate) fn size(&self) -> Size {
        self.design.size.expect("a record's design is pinned")
    }

    pub(crate) fn describing(self, image: &RgbImage) -> Self {
        Self { pixels: hash(image), ..self }
    }

    pub(crate) fn to_json(&self) -> String {
        let Self { design, settings, precision, model, origin, look, redraws, pixels } = self.clone();
        let (design, dtype) = (serde_json::json!(design), precision.to_string());
        serde_json::json!(Stored { version: VERSION, design, settings, dtype, model, origin, look, redraws, pixels })
            .to_string()
    }

    pub(crate) fn from_json(text: &str) -> Result<Self, Error> {
        let damaged =
            |reason: &dyn fmt::Display| Error::Record(format!("the record of its design is damaged: {reason}"));
        let stored: Value = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if let Some(version) = stored["version"].as_u64().filter(|&version| version != VERSION) {
            return Err(Error::Record(format!("its record has version {version}, and this release reads {VERSION}")));
        }
        let Stored { design, settings, dtype, model, origin, look, redraws, pixels, .. } =
            serde_json::from_value(stored).map_err(|error| damaged(&error))?;
        let (design, _) = Design::from_json(&design.to_string()).map_err(|error| damaged(&error))?;
        settings.sampler.parse::<crate::Sampler>().map_err(|error| damaged(&error))?;
        let mut numbers = redraws.iter().flat_map(|redraw| redraw.boxes.iter().chain(&redraw.kept));
        if redraws.len() > REDRAW_LIMIT || !numbers.all(|number| (1..=design.boxes.len()).contains(number)) {
            return Err(damaged(&"its redraws do not fit its boxes"));
        }
        design.size.filter(|size| size.width > 0 && size.height > 0).ok_or_else(|| damaged(&"it has no size"))?;
        let precision = dtype.parse().map_err(|error| damaged(&error))?;
        Ok(Self { design, settings, precision, model, origin, look, redraws, pixels })
    }
}
