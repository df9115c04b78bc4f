use std::ops::ControlFlow;
use std::sync::OnceLock;

use glyph_diffusion::{GlyphSdxl, SdxlCatalog};
use glyph_nano::{Fusion, Look, Nano};
use glyph_nn::TensorFile;

use crate::record::{Origin, Settings, hash};
use crate::sampling::Observer;
use crate::{
    Compute, Design, Error, ModelId, ModelKind, Options, PipelineBuilder, Poster, Progress, Record, Size, Warning,
    unobserved,
};

pub(crate) enum Model {
    Nano(Box<Nano>),
    Fusion(Box<Fusion>),
    Sdxl(Box<GlyphSdxl>, SdxlCatalog),
}

/// A loaded model. Several threads may use one at once.
pub struct Pipeline {
    pub(crate) model: Model,
    pub(crate) compute: Compute,
    /// Its weights, with the scale of each file.
    pub(crate) files: Vec<(TensorFile, f32)>,
    pub(crate) notes: Vec<String>,
    pub(crate) id: OnceLock<ModelId>,
}

impl Pipeline {
    /// The small model that is part of the library.
    pub fn embedded() -> Result<Self, Error> {
        Self::builder().load()
    }

    /// For any other model, device or precision.
    pub fn builder() -> PipelineBuilder {
        PipelineBuilder::default()
    }

    /// Where it runs. This prints as, say, `cuda:0 in f16`.
    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    /// Sentences for the user: where a single file's settings came from, and how many layers each LoRA was applied to.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What a PNG calls this model. The first call reads all its weights again.
    pub fn id(&self) -> Result<&ModelId, Error> {
        if let Some(id) = self.id.get() {
            return Ok(id);
        }
        let digest = |(file, scale): &(TensorFile, f32)| Ok(format!("{} {scale} ", file.digest()?));
        let digests = self.files.iter().map(digest).collect::<Result<String, Error>>()?;
        Ok(self.id.get_or_init(|| ModelId { kind: self.kind(), hash: hash(digests.as_bytes()) }))
    }

    /// Draws a poster.
    pub fn generate(&self, design: &Design, options: &Options) -> Result<Poster, Error> {
        self.generate_with(design, options, unobserved)
    }

    /// Draws a poster, and calls `observe` after each step. If that breaks, the result is [`Error::Cancelled`].
    pub fn generate_with(
        &self,
        design: &Design,
        options: &Options,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Poster, Error> {
        self.generate_in(None, design, options, &mut observe)
    }

    fn generate_in(
        &self,
        mut look: Option<Look>,
        design: &Design,
        options: &Options,
        observe: Observer,
    ) -> Result<Poster, Error> {
        let (image, warnings) = self.draw((design, &mut look), options, None, observe)?;
        let origin = if options.noise.is_some() { Origin::Elsewhere } else { Origin::Drawn };
        let record = self.record(design, image.dimensions().into(), options, origin)?;
        Ok(Poster::new(image, warnings, Record { look, ..record }))
    }

    /// Draws a PNG's poster again. With [`Record::options`] it is the same poster, repairs included; with others, or with
    /// another model, it is a new poster of the same design.
    pub fn repeat(
        &self,
        record: &Record,
        options: &Options,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Poster, Error> {
        let is_same = self.made(record, options)?
            && Settings::of(options, self.kind()) == record.settings
            && options.size.is_none_or(|size| size == record.size())
            && options.seed.is_none_or(|seed| seed == record.design.seed)
            && options.noise.is_none();
        if is_same && record.origin != Origin::Elsewhere {
            return self.replay(record, &mut observe);
        }
        let mut poster = self.generate_with(&record.design, options, observe)?;
        poster.warnings.extend((record.origin == Origin::Elsewhere).then_some(Warning::DrawnAfresh));
        Ok(poster)
    }

    /// Whether this model made a picture. That it did not is an error, unless the options allow any model.
    pub fn made(&self, record: &Record, options: &Options) -> Result<bool, Error> {
        let is_same = *self.id()? == record.model;
        if is_same || options.any_model { Ok(is_same) } else { Err(Error::OtherModel(record.model.clone())) }
    }

    pub(crate) fn replay(&self, record: &Record, observe: Observer) -> Result<Poster, Error> {
        let options = record.options();
        let mut poster = match record.origin {
            Origin::Shared => {
                let backdrop = self.backdrop(&record.design, &options, observe)?;
                self.letter(&backdrop, &record.design, observe)?
            }
            _ => self.generate_in(record.look, &record.design, &options, observe)?,
        };
        for redraw in &record.redraws {
            poster = self.redrawn(poster, redraw.clone(), observe)?;
        }
        Ok(poster)
    }

    pub(crate) fn kind(&self) -> ModelKind {
        match self.model {
            Model::Nano(_) => ModelKind::Nano,
            Model::Fusion(_) => ModelKind::Fusion,
            Model::Sdxl(..) => ModelKind::Sdxl,
        }
    }

    pub(crate) fn record(
        &self,
        design: &Design,
        size: Size,
        options: &Options,
        origin: Origin,
    ) -> Result<Record, Error> {
        Ok(Record {
            design: design.pinned(size)?.seed(options.seed.unwrap_or(design.seed)),
            settings: Settings::of(options, self.kind()),
            precision: self.compute.precision(),
            model: self.id()?.clone(),
            origin,
            look: None,
            redraws: Vec::new(),
            pixels: String::new(),
        })
    }
}
