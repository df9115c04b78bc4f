use std::ops::ControlFlow;

use burn::Tensor;
use glyph_diffusion::{Denoiser, GlyphSdxl, Level, SdxlCatalog, to_picture};
use glyph_nano::{Fusion, Nano};
use glyph_nn::{catch_out_of_memory, gaussian_noise};

use crate::checker::{lay_out_for_fusion, lay_out_for_nano, lay_out_for_sdxl};
use crate::{Compute, Design, Error, Options, PipelineBuilder, Poster, RgbImage, Size};

const NANO_STEPS: usize = 1;
const SDXL_STEPS: usize = 50;

pub(crate) enum Model {
    Nano(Box<Nano>),
    Fusion(Box<Fusion>),
    Sdxl(Box<GlyphSdxl>, SdxlCatalog),
}

/// A loaded model. Several threads may use one at once.
pub struct Pipeline {
    pub(crate) model: Model,
    pub(crate) compute: Compute,
}

type Decode<'a> = &'a dyn Fn(Tensor<4>) -> Result<RgbImage, Error>;

fn to_image(pixels: Tensor<4>, size: Size) -> Result<RgbImage, Error> {
    to_picture(pixels, size)?.ok_or(Error::NotFinite)
}

/// A step has just finished.
#[non_exhaustive]
pub struct Progress<'a> {
    /// Counts from 1.
    pub step: usize,
    /// How many there will be.
    pub steps: usize,
    estimate: Tensor<4>,
    decode: Decode<'a>,
}

impl Progress<'_> {
    /// What the model now expects the poster to be. For SDXL this runs the VAE.
    pub fn preview(&self) -> Result<RgbImage, Error> {
        (self.decode)(self.estimate.clone())
    }
}

/// What differs between models, once a design has become a denoiser.
struct Run<'a> {
    levels: Vec<Level>,
    shape: [usize; 4],
    decode: Decode<'a>,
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

    /// Draws a poster.
    pub fn generate(&self, design: &Design, options: &Options) -> Result<Poster, Error> {
        self.generate_with(design, options, |_| ControlFlow::Continue(()))
    }

    /// Draws a poster, and calls `observe` after each step. If that breaks, the result is [`Error::Cancelled`].
    pub fn generate_with(
        &self,
        design: &Design,
        options: &Options,
        observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Poster, Error> {
        catch_out_of_memory(|| self.draw(design, options, observe))
    }

    fn draw(
        &self,
        design: &Design,
        options: &Options,
        observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Poster, Error> {
        let seed = options.seed.unwrap_or(design.seed);
        let levels = || Nano::levels(options.steps.unwrap_or(NANO_STEPS));
        match &self.model {
            Model::Nano(model) => {
                let (layout, warnings) = lay_out_for_nano(model.catalog(), design, options)?;
                let run =
                    Run { levels: levels(), shape: layout.shape(), decode: &|pixels| to_image(pixels, layout.size) };
                let pixels = self.sample(&model.condition(&layout, seed)?, &run, seed, options, observe)?;
                Ok(Poster { image: (run.decode)(pixels)?, warnings })
            }
            Model::Fusion(model) => {
                let (layout, warnings) = lay_out_for_fusion(&model.catalog, design, options)?;
                let run =
                    Run { levels: levels(), shape: layout.shape(), decode: &|pixels| to_image(pixels, layout.size) };
                let pixels = self.sample(&model.condition(&layout), &run, seed, options, observe)?;
                Ok(Poster { image: (run.decode)(pixels)?, warnings })
            }
            Model::Sdxl(model, catalog) => {
                let (layout, warnings) = lay_out_for_sdxl(catalog, design, options)?;
                let levels = model.noise_table.levels(options.sampler, options.steps.unwrap_or(SDXL_STEPS));
                let run = Run {
                    levels,
                    shape: layout.shape(),
                    decode: &|latent| to_image(model.decode(latent)?, layout.size),
                };
                let guided = model.condition(&layout, options.guidance(), options.negative())?;
                let latent = self.sample(&guided.for_steps(run.levels.len()), &run, seed, options, observe)?;
                // Decoding is when memory is scarcest.
                drop(guided);
                Ok(Poster { image: (run.decode)(latent)?, warnings })
            }
        }
    }

    fn sample(
        &self,
        denoiser: &impl Denoiser,
        &Run { ref levels, shape, decode }: &Run,
        seed: u64,
        options: &Options,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Tensor<4>, Error> {
        let exact = self.compute.exact();
        let mut x = match &options.noise {
            Some(noise) => noise.channels_last(&exact),
            None => exact.tensor(gaussian_noise(seed, shape.iter().product()), shape),
        };
        for (taken, step) in options.sampler.steps(denoiser, levels, x.clone()).zip(1..) {
            x = taken.noisy;
            if observe(&Progress { step, steps: levels.len(), estimate: taken.clean, decode }).is_break() {
                return Err(Error::Cancelled);
            }
        }
        Ok(x)
    }
}
