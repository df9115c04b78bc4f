//! From a design to pixels, with whichever model is loaded.

use std::fmt::Display;
use std::ops::ControlFlow;

use burn::Tensor;
use glyph_design::Area;
use glyph_diffusion::{Denoiser, Inpainting, Level, VaeConfig, from_picture, to_picture};
use glyph_nano::{Look, Nano};
use glyph_nn::{catch_out_of_memory, gaussian_noise, to_host};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::checker::{lay_out_for_fusion, lay_out_for_nano, lay_out_for_sdxl};
use crate::pipeline::Model;
use crate::{Design, Error, Options, Pipeline, RgbImage, Size, Warning};

pub(crate) type Observer<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;
type Decode<'a> = &'a dyn Fn(Tensor<4>) -> Result<RgbImage, Error>;

/// A step has just finished.
#[non_exhaustive]
pub struct Progress<'a> {
    /// Counts from 1, and starts again with each redraw.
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

/// The callback of those who want none.
pub fn unobserved(_: &Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Parts of a picture that are drawn again. What comes out elsewhere is only nearly the picture.
pub(crate) struct Patch<'a> {
    pub picture: &'a RgbImage,
    pub areas: Vec<Area>,
    /// Of the new noise.
    pub seed: u64,
    /// For each box that is or has been drawn again, its latest such seed.
    pub takes: Vec<Option<u64>>,
}

/// What differs between models, once a design has become a denoiser.
struct Run<'a> {
    levels: Vec<Level>,
    shape: [usize; 4],
    decode: Decode<'a>,
    /// For inpainting: the picture as the denoiser sees it, and the mask.
    known: Option<[Tensor<4>; 2]>,
}

/// `stage` is what made the pixels.
pub(crate) fn to_image(pixels: Tensor<4>, size: Size, stage: &str) -> Result<RgbImage, Error> {
    to_picture(pixels, size)?.ok_or_else(|| Error::NotFinite { stage: stage.into() })
}

fn finite<const D: usize>(tensor: Tensor<D>, stage: impl Display) -> Result<Tensor<D>, Error> {
    let is_finite = to_host(tensor.clone())?.iter().all(|value| value.is_finite());
    if is_finite { Ok(tensor) } else { Err(Error::NotFinite { stage: stage.to_string() }) }
}

impl Pipeline {
    /// The embedded model draws with `look`, and fills it in if there is none yet.
    pub(crate) fn draw(
        &self,
        (design, look): (&Design, &mut Option<Look>),
        options: &Options,
        patch: Option<&Patch>,
        observe: Observer,
    ) -> Result<(RgbImage, Vec<Warning>), Error> {
        let (seed, steps) = (options.seed.unwrap_or(design.seed), options.steps(self.kind()));
        let noise_seed = patch.map_or(seed, |patch| patch.seed);
        let mut sample = |denoiser: &dyn Denoiser, run: &Run| self.sample(denoiser, run, noise_seed, options, observe);
        catch_out_of_memory(|| match &self.model {
            Model::Nano(model) => {
                let takes = patch.map_or(&[][..], |patch| &patch.takes);
                let (layout, warnings) = lay_out_for_nano(model.catalog(), design, takes, options)?;
                let reading = model.read(&layout.caption)?;
                let scene = (reading, *look.insert(look.map_or_else(|| model.look(&layout, reading, seed), Ok)?));
                // Its cells do not see each other, so it draws only those that are wanted.
                let (mut image, areas) = match patch {
                    Some(patch) => (patch.picture.clone(), patch.areas.clone()),
                    None => (RgbImage::new(layout.size.width, layout.size.height), vec![Area::whole(layout.size)]),
                };
                for area in areas {
                    let canvas = model.condition(&layout, scene, area.grown(crate::MARGIN, layout.size))?;
                    let decode = |pixels| {
                        let (mut whole, part) = (image.clone(), to_image(pixels, canvas.area.size(), "the model")?);
                        image::imageops::replace(&mut whole, &part, canvas.area.left.into(), canvas.area.top.into());
                        Ok(whole)
                    };
                    let run = Run { levels: Nano::levels(steps), shape: canvas.shape(), decode: &decode, known: None };
                    image = decode(sample(&canvas, &run)?)?;
                }
                Ok((image, warnings))
            }
            Model::Fusion(model) => {
                let (layout, warnings) = lay_out_for_fusion(&model.catalog, design, options)?;
                let (shape, decode) = (layout.shape(), &|pixels| to_image(pixels, layout.size, "the model"));
                let known = patch.map(|patch| self.known(patch, shape, 1, Ok)).transpose()?;
                let run = Run { levels: Nano::levels(steps), shape, decode, known };
                Ok((decode(sample(&model.condition(&layout), &run)?)?, warnings))
            }
            Model::Sdxl(model, catalog) => {
                let (layout, warnings) = lay_out_for_sdxl(catalog, design, options)?;
                let (shape, decode) =
                    (layout.shape(), &|latent| to_image(model.decode(latent)?, layout.size, "the VAE"));
                let encode = |pixels| finite(model.encode(pixels)?, "the VAE's encoder");
                let known = patch.map(|patch| self.known(patch, shape, VaeConfig::SCALE, encode)).transpose()?;
                let run = Run { levels: model.noise_table.levels(options.sampler, steps), shape, decode, known };
                let guidance = model.read(&layout, options.guidance(), options.negative())?;
                guidance.tensors().try_for_each(|tensor| finite(tensor, "a text encoder").map(drop))?;
                let guided = guidance.guide(&model.unet, &self.compute);
                let latent = sample(&guided.for_steps(run.levels.len()), &run)?;
                // Decoding is when memory is scarcest.
                drop(guided);
                Ok((decode(latent)?, warnings))
            }
        })
    }

    /// For a denoiser whose cells are `scale` pixels a side.
    fn known(
        &self,
        patch: &Patch,
        [_, rows, columns, _]: [usize; 4],
        scale: usize,
        encode: impl FnOnce(Tensor<4>) -> Result<Tensor<4>, Error>,
    ) -> Result<[Tensor<4>; 2], Error> {
        let (grid, scale) = (Size::new(columns as u32, rows as u32), scale as u32);
        let is_drawn = |[x, y]: [u32; 2]| {
            let cell = Area { left: x * scale, top: y * scale, right: (x + 1) * scale, bottom: (y + 1) * scale };
            f32::from(patch.areas.iter().any(|area| area.overlaps(cell)))
        };
        let mask =
            self.compute.exact().tensor(Area::whole(grid).pixels().map(is_drawn).collect(), [1, rows, columns, 1]);
        Ok([
            encode(from_picture(patch.picture, Size::new(grid.width * scale, grid.height * scale), &self.compute))?,
            mask,
        ])
    }

    fn sample(
        &self,
        denoiser: &dyn Denoiser,
        &Run { ref levels, shape, decode, ref known }: &Run,
        seed: u64,
        options: &Options,
        observe: Observer,
    ) -> Result<Tensor<4>, Error> {
        let exact = self.compute.exact();
        let noise = |seed| exact.tensor(gaussian_noise(seed, shape.iter().product()), shape);
        let mut x = options.noise.as_ref().map_or_else(|| noise(seed), |given| given.channels_last(&exact));
        // Hashed, so that no other seed's first noise comes again here.
        let fresh = (1_u64..).map(|step| noise(xxh3_64_with_seed(&step.to_le_bytes(), seed)));
        let inpainting = known.clone().map(|[known, mask]| Inpainting { denoiser, known, mask, noise: x.clone() });
        let denoiser = inpainting.as_ref().map_or(denoiser, |inpainting| inpainting);
        for (taken, step) in options.sampler.steps(denoiser, levels, [x.clone()].into_iter().chain(fresh)).zip(1..) {
            x = match self.model {
                Model::Sdxl(..) => finite(taken.noisy, format_args!("the UNet, at step {step},"))?,
                _ => taken.noisy,
            };
            if observe(&Progress { step, steps: levels.len(), estimate: taken.clean, decode }).is_break() {
                return Err(Error::Cancelled);
            }
        }
        Ok(x)
    }
}
