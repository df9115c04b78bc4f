//! The pairs that a preference model learns from, and what the diffusion model makes of them once they are noisy.

use burn::Tensor;
use glyph_data::{DataRecipe, Pair, Pairs, shuffled};
use glyph_design::{Design, Size};
use glyph_diffusion::Ddim;
use glyph_nn::Compute;
use glyph_train::{TrainError, require};
use image::{DynamicImage, RgbImage, imageops::FilterType};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use super::PreferenceRecipe;
use crate::designs::Designs;
use crate::judge::consult;
use crate::rollout::{noise, sample};
use crate::{Policy, Prompted, Rule, SpoSettings, select};

/// The rule decides a pair if its probabilities differ by more, as PickScore does for the authors.
const TIE: f32 = 0.1;

/// Which pair.
#[derive(Clone, Copy)]
pub enum Place {
    Training(u64),
    HeldOut(usize),
}

enum Source {
    Folder { pairs: Pairs, size: Size, seed: u64 },
    Drawn(Box<Designs>),
}

pub struct Examples {
    source: Source,
    policy: Box<dyn Policy>,
    compute: Compute,
}

/// One labelled pair.
pub struct Example<'a> {
    pub caption: String,
    pub pictures: Vec<RgbImage>,
    /// How likely the first is to be preferred.
    pub label: f32,
    model: Box<dyn Prompted + 'a>,
    latents: Option<Tensor<4>>,
}

impl Examples {
    pub fn open(recipe: &PreferenceRecipe, compute: &Compute) -> Result<Self, TrainError> {
        let (plan, policy) = (recipe.plan(), recipe.model.open(compute)?);
        let source = match &recipe.pairs {
            None => Source::Drawn(Designs::open(recipe.prompts.as_deref(), &recipe.data, plan, &*policy)?.into()),
            Some(folder) => {
                let only = DataRecipe { size: recipe.data.size.clone(), ..DataRecipe::default() };
                require([(
                    recipe.data == only && recipe.prompts.is_none(),
                    "with `pairs`, only `data.size` may be given, and no `prompts`",
                )])?;
                let size: Size = only.size.as_deref().unwrap_or("1024x1024").parse().map_err(TrainError::task)?;
                policy.check(&Design::new("Any").size(size.width, size.height)).map_err(TrainError::task)?;
                let pairs = Pairs::open(folder, plan.validation.map_or(0, |it| it.samples))?;
                Source::Folder { pairs, size, seed: plan.schedule.seed }
            }
        };
        Ok(Self { source, policy, compute: compute.clone() })
    }

    fn stored(pairs: &Pairs, seed: u64, place: Place) -> &Pair {
        match place {
            Place::Training(position) => {
                &pairs.training[shuffled(position, pairs.training.len() as u64, seed) as usize]
            }
            Place::HeldOut(index) => &pairs.held_out[index],
        }
    }

    /// A caption that many pairs share counts for no more than another.
    pub fn weight(&self, place: Place) -> f32 {
        match &self.source {
            Source::Folder { pairs, seed, .. } => Self::stored(pairs, *seed, place).weight,
            Source::Drawn(_) => 1.0,
        }
    }

    pub fn get(&self, place: Place, random: &mut ChaCha8Rng) -> Result<Example<'_>, TrainError> {
        let design = match (&self.source, place) {
            (Source::Drawn(designs), Place::Training(position)) => designs.at(position, &*self.policy)?,
            (Source::Drawn(designs), Place::HeldOut(index)) => designs.held_out(index, &*self.policy)?,
            (&Source::Folder { ref pairs, size: Size { width, height }, seed }, _) => {
                let pair = Self::stored(pairs, seed, place);
                let fill =
                    |it| DynamicImage::from(it).resize_to_fill(width, height, FilterType::CatmullRom).into_rgb8();
                let pictures = Vec::from(pair.pictures()?.map(fill));
                let model = self.policy.prompt(&Design::new(&pair.caption).size(width, height))?;
                let (caption, latents) = (pair.caption.clone(), model.encode(&pictures)?);
                return Ok(Example { caption, pictures, label: pair.label, model, latents });
            }
        };
        let (model, usual) = (self.policy.prompt(&design)?, SpoSettings::default());
        let (steps, [_, rows, columns, channels]) =
            (Ddim::run(self.policy.noise_table(), usual.steps, usual.eta), model.shape());
        let latents =
            model.denoising(None, |it| Ok(sample(it, &steps, [2, rows, columns, channels], &self.compute, random)))?;
        let pictures = model.decode(latents.clone())?;
        let scores = consult(&Rule::default(), &pictures, &design, 0)?;
        let label = select(&scores, TIE).map_or(0.5, |[winner, _]| f32::from(winner == 0));
        Ok(Example { caption: design.caption, pictures, label, model, latents: Some(latents) })
    }

    /// What the model expects both pictures to be, once both have the same noise. Without an encoder they stay as they are.
    pub fn estimates(
        &self,
        example: &Example,
        timestep: usize,
        random: &mut ChaCha8Rng,
    ) -> Result<Vec<RgbImage>, TrainError> {
        let Example { model, latents: Some(latents), .. } = example else { return Ok(example.pictures.clone()) };
        let level = self.policy.noise_table().level(timestep);
        let noisy = latents.clone() + noise(&self.compute, model.shape(), random) * level.sigma;
        model.decode(model.denoising(None, |denoiser| Ok(denoiser.denoise(noisy.clone(), level)))?)
    }

    /// Adds digests to a serialised recipe.
    pub fn describe(&self, recipe: &mut Value) -> Result<(), TrainError> {
        recipe["model"]["base"] = self.policy.digest()?.into();
        match &self.source {
            Source::Folder { pairs, .. } => Ok(pairs.digest().map(|digest| recipe["pairs"] = digest.into())?),
            Source::Drawn(designs) => designs.describe(recipe),
        }
    }
}
