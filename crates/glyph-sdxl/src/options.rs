use glyph_diffusion::NoiseTable;

use crate::{Design, Error, ModelKind, Noise, Sampler, Size};

/// How a design is drawn. Whatever is set here overrides the design, which overrides the model's defaults.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default 512×512 for the embedded model, and 1024×1024 for SDXL.
    pub size: Option<Size>,
    /// Overrides the design's.
    pub seed: Option<u64>,
    /// From 1 to 999, or to 50 for LCM; by default 1 for the embedded model, and 50 for SDXL.
    pub steps: Option<usize>,
    /// From 0 to 100, and 5 by default; 1 or less is none. SDXL only.
    pub guidance: Option<f64>,
    /// What the background should not show. SDXL only.
    pub negative: Option<String>,
    /// How the steps are taken.
    pub sampler: Sampler,
    /// Start from this, and not from the seed's noise.
    pub noise: Option<Noise>,
    /// Grow boxes so thin that most of SDXL's attention would miss them. The authors' code does not.
    pub grow_boxes: bool,
    /// Repeat or edit a picture even if another model made it.
    pub any_model: bool,
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let limit = NoiseTable::step_limit(self.sampler);
        if self.steps.is_some_and(|steps| !(1..=limit).contains(&steps)) {
            return Err(Error::Options(format!("steps must be from 1 to {limit} for {}", self.sampler)));
        }
        if self.guidance.is_some_and(|guidance| !(0.0..=100.0).contains(&guidance)) {
            return Err(Error::Options("guidance must be from 0 to 100".into()));
        }
        Design::check_caption(self.negative().unwrap_or_default())
            .map_err(|error| Error::Options(format!("negative prompt: {error}")))
    }

    pub(crate) fn steps(&self, kind: ModelKind) -> usize {
        self.steps.unwrap_or(if kind == ModelKind::Sdxl { 50 } else { 1 })
    }

    pub(crate) fn guidance(&self) -> f64 {
        self.guidance.unwrap_or(5.0)
    }

    pub(crate) fn negative(&self) -> Option<&str> {
        self.negative.as_deref().filter(|negative| !negative.trim().is_empty())
    }
}
