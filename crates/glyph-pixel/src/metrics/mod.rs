//! Comparing generated pictures with real ones.

mod alignment;
mod bleu;
mod frechet;
mod inception_score;

use std::path::Path;

use glyph_data::{DataError, Dataset};
use glyph_nn::catch_out_of_memory;
use image::RgbImage;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::Serialize;

use crate::grid::Thumbnail;
use crate::{Inception, PixelError, PixelModel, Seen};
pub use alignment::Alignment;
pub use bleu::bleu;
pub use frechet::frechet_distance;
pub use inception_score::inception_score;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// All that the metrics need of one picture.
struct Described {
    seen: Seen,
    /// If there is a matcher.
    grid: Option<RgbImage>,
    captions: Vec<String>,
}

/// The figures of one folder alone.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// How many were read.
    pub pictures: usize,
    /// How many of those have a caption. Only they count in alignment and BLEU.
    pub captioned: usize,
    /// Each that could not be read, and why.
    pub unreadable: Vec<String>,
    /// Its mean and deviation.
    pub inception_score: [f64; 2],
    /// With a matcher, and captions.
    pub alignment: Option<Alignment>,
}

/// The distance between two parts of the real pictures: what a perfect model would score on so few.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Baseline {
    /// The distance.
    pub frechet: f64,
    /// The pictures in each part. The first stands for the generated ones.
    pub pictures: [usize; 2],
}

/// All the figures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The feature network's weights.
    pub network: String,
    /// Whether those are the standard ones. Only then are the figures FID and IS, and fit to set beside published ones.
    pub standard: bool,
    /// The Fréchet distance between the two folders.
    pub frechet: f64,
    /// With at least four real pictures.
    pub baseline: Option<Baseline>,
    /// BLEU-1 to 4, if both folders have captions. A generated picture is given the first caption of the nearest real one.
    pub bleu: Option<[f64; 4]>,
    /// Of the first folder.
    pub generated: Scores,
    /// Of the second.
    pub real: Scores,
}

/// The networks that look at pictures.
#[derive(Clone, Copy)]
pub struct Examiner<'a> {
    /// For every figure but alignment.
    pub inception: &'a Inception,
    /// A model whose matcher judges alignment.
    pub matcher: Option<&'a PixelModel>,
    /// Gives the caption of a file for which its folder has none.
    pub caption_of: &'a (dyn Fn(&Path) -> Option<String> + Sync),
    /// Is told of each picture that has been looked at, and how many there are in all.
    pub observe: &'a (dyn Fn(usize) + Sync),
}

fn features(pictures: &[Described]) -> Vec<&[f32]> {
    pictures.iter().map(|it| &it.seen.features[..]).collect()
}

impl Examiner<'_> {
    /// Each path is a folder of pictures, an imagefolder, a WebDataset or COCO's file of captions.
    pub fn compare(&self, generated: &Path, real: &Path) -> Result<Comparison, PixelError> {
        let datasets = [Dataset::open_captioned(generated)?, Dataset::open_captioned(real)?];
        let all = datasets.iter().map(Dataset::len).sum();
        let (drawn, generated) = self.describe(generated, &datasets[0], all)?;
        let (taken, real) = self.describe(real, &datasets[1], all)?;

        let (mut shuffled, part) = (features(&taken), drawn.len().min(taken.len() / 2));
        shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
        let (some, rest) = shuffled.split_at(part);
        Ok(Comparison {
            network: self.inception.name.clone(),
            standard: self.inception.is_standard,
            frechet: frechet_distance(&features(&drawn), &features(&taken)),
            baseline: (part >= 2)
                .then(|| Baseline { frechet: frechet_distance(some, rest), pictures: [part, rest.len()] }),
            bleu: retrieved_bleu(&drawn, &taken),
            generated,
            real,
        })
    }

    fn describe(&self, path: &Path, dataset: &Dataset, all: usize) -> Result<(Vec<Described>, Scores), PixelError> {
        let describe = |index: usize| {
            let picture = dataset.get(index).map(|sample| sample.image);
            let described = picture.map(|picture| {
                let mut captions: Vec<_> = dataset.captions(index).map(String::from).collect();
                if captions.is_empty() {
                    captions.extend((self.caption_of)(dataset.name(index)));
                }
                let grid = self.matcher.map(|model| Thumbnail::of(&picture, model.transformer.sizes.grid).grid());
                catch_out_of_memory(|| self.inception.see(&picture)).map(|seen| Described { seen, grid, captions })
            });
            (self.observe)(all);
            described
        };
        let (mut pictures, mut unreadable) = (Vec::new(), Vec::new());
        for described in (0..dataset.len()).into_par_iter().map(describe).collect::<Vec<_>>() {
            match described {
                Ok(described) => pictures.push(described?),
                Err(error) => unreadable.push(error.to_string()),
            }
        }
        if pictures.len() < 2 {
            let cause =
                unreadable.first().map(|first| format!("; {} cannot be read, such as {first}", unreadable.len()));
            let reason =
                format!("a distance needs two pictures, and it has {}{}", pictures.len(), cause.unwrap_or_default());
            return Err(DataError::File { path: path.into(), reason }.into());
        }
        let judged: Vec<_> =
            pictures.iter().filter_map(|it| Some((it.grid.as_ref()?, it.captions.first()?.as_str()))).collect();
        let scores = Scores {
            pictures: pictures.len(),
            captioned: pictures.iter().filter(|it| !it.captions.is_empty()).count(),
            inception_score: inception_score(&Vec::from_iter(pictures.iter().map(|it| &it.seen.logits[..]))),
            alignment: self.matcher.filter(|_| judged.len() > 1).map(|model| model.alignment(&judged)).transpose()?,
            unreadable,
        };
        Ok((pictures, scores))
    }
}

/// BLEU compares texts, so each generated picture borrows the caption of the real one whose features point most its way.
fn retrieved_bleu(generated: &[Described], real: &[Described]) -> Option<[f64; 4]> {
    let [generated, real] =
        [generated, real].map(|all| Vec::from_iter(all.iter().filter(|it| !it.captions.is_empty())));
    let matrix = |pictures: &[&Described]| {
        let lengths: Vec<_> =
            pictures.iter().map(|it| dot(&it.seen.features, &it.seen.features).sqrt().max(f32::MIN_POSITIVE)).collect();
        faer::Mat::from_fn(Inception::FEATURES, pictures.len(), |feature, index| {
            pictures[index].seen.features[feature] / lengths[index]
        })
    };
    let (candidates, mut pairs) = (matrix(&real), Vec::new());
    for some in generated.chunks(256) {
        for (picture, likeness) in some.iter().zip((candidates.transpose() * matrix(some)).col_iter()) {
            let nearest = (0..real.len()).max_by(|&a, &b| likeness[a].total_cmp(&likeness[b]))?;
            pairs.push((real[nearest].captions[0].as_str(), picture.captions.iter().map(String::as_str).collect()));
        }
    }
    (!pairs.is_empty()).then(|| bleu(&pairs))
}
