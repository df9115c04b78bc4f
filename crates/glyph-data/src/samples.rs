//! What a trainer reads: a recipe's `[data]`, made as it is needed or read from a dataset.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use glyph_design::Size;
use image::{DynamicImage, RgbImage, imageops::FilterType};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Annotation, DataError, DataSettings, Dataset, Generator, Kind, Sample, sheet};

/// A recipe's `[data]`. Without `dataset`, the keys are those of [`DataSettings`]. Paths are not serialised, because a
/// run is known by what its files hold and not by where they lie.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataRecipe {
    /// Samples on disk.
    #[serde(skip_serializing)]
    pub dataset: Option<PathBuf>,
    /// By default, the kind that the stage learns from.
    pub kind: Option<Kind>,
    /// How many samples are made before they repeat; by default they never do.
    pub count: Option<u64>,
    /// `WxH`. Pictures of another shape have this area.
    pub size: Option<String>,
    /// The shapes that are made, as width over height.
    pub aspects: Vec<f64>,
    /// In place of layouts, one word of at least and at most so many characters.
    pub lengths: Option<[usize; 2]>,
    /// Their codes, or files that define them.
    #[serde(skip_serializing)]
    pub languages: Vec<String>,
    /// Font files, or folders of them.
    #[serde(skip_serializing)]
    pub fonts: Vec<PathBuf>,
    /// The data folder of the wordfreq package.
    #[serde(skip_serializing)]
    pub wordfreq: Option<PathBuf>,
    /// A folder of designs whose boxes are used.
    #[serde(skip_serializing)]
    pub layouts: Option<PathBuf>,
    /// A folder of pictures to write on.
    #[serde(skip_serializing)]
    pub backgrounds: Option<PathBuf>,
}

/// Makes the files among some languages start from `folder`.
pub fn anchor_languages(languages: &mut [String], folder: &Path) {
    for entry in languages.iter_mut().filter(|entry| entry.to_lowercase().contains(".toml")) {
        *entry = folder.join(entry.trim()).to_string_lossy().into();
    }
}

impl DataRecipe {
    /// Makes its paths start from `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        let single = [&mut self.dataset, &mut self.wordfreq, &mut self.layouts, &mut self.backgrounds];
        single.into_iter().flatten().chain(&mut self.fonts).for_each(|path| *path = folder.join(&path));
        anchor_languages(&mut self.languages, folder);
    }
}

/// What a trainer needs of its samples.
#[derive(Clone, Copy, Debug)]
pub struct Needs<'a> {
    /// Unless the recipe says otherwise.
    pub kind: Kind,
    /// Chooses the samples and their order.
    pub seed: u64,
    /// Both sides of a picture are multiples of this.
    pub multiple: u32,
    /// The most negatives of one sample that will be asked for.
    pub negatives: usize,
    /// How many samples are kept out of training.
    pub held_out: usize,
    /// The languages of those, if they differ from the others'.
    pub held_out_languages: &'a [String],
}

enum Source {
    /// A generator for each shape.
    Generated { shapes: Vec<Generator>, held_out: Vec<Generator> },
    /// Each sample's rows: itself and its negatives. The last ones are held out.
    Stored { dataset: Dataset, groups: Vec<Range<usize>> },
}

/// Training samples, and held-out ones. Which one comes when depends only on the seed.
pub struct Samples {
    source: Source,
    count: Option<u64>,
    held_out: Vec<Annotation>,
    held_out_texts: HashSet<Vec<String>>,
    seed: u64,
    size: Size,
    multiple: u32,
}

/// The size with this shape and about the area of `size`.
fn bucket(aspect: f64, size: Size, multiple: u32) -> Size {
    let area = f64::from(size.width) * f64::from(size.height);
    let side = |square: f64| ((square.sqrt().min(4096.0) / f64::from(multiple)).round() as u32).max(1) * multiple;
    Size::new(side(area * aspect), side(area / aspect))
}

/// Which of `count` things comes at `position`. Each pass over them has an order of its own.
pub fn shuffled(position: u64, count: u64, seed: u64) -> u64 {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(position / count);
    // Striding by a number that shares no factor with the count visits every one, and needs no memory.
    fn common_factor(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { common_factor(b, a % b) }
    }
    let start = random.random_range(0..count);
    let stride = (random.random_range(0..count)..).find(|&stride| common_factor(count, stride) == 1).unwrap_or(1);
    ((u128::from(position % count) * u128::from(stride) + u128::from(start)) % u128::from(count)) as u64
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, DataError> {
    Err(DataError::Settings(reason.into()))
}

impl Samples {
    /// Reads and checks every file that the recipe names, except for pixels.
    pub fn open(recipe: &DataRecipe, needs: Needs) -> Result<Self, DataError> {
        let (kind, Needs { seed, multiple, .. }) = (recipe.kind.unwrap_or(needs.kind), needs);
        let size = recipe.size.as_deref().map_or(Ok(kind.usual_size()), str::parse).and_then(Generator::check_size);
        let size = size.or_else(|error| refuse(format!("`data.size`: {error}")))?;
        if !size.width.is_multiple_of(multiple) || !size.height.is_multiple_of(multiple) {
            return refuse(format!("both sides of `data.size` must be multiples of {multiple}"));
        }
        let (source, count) = match &recipe.dataset {
            Some(path) => Self::stored(path, recipe, needs)?,
            None => (Self::generated(recipe, kind, size, needs)?, recipe.count),
        };
        let mut samples =
            Self { source, count, held_out: Vec::new(), held_out_texts: HashSet::new(), seed, size, multiple };
        let held_out =
            (0..needs.held_out).into_par_iter().map(|index| Ok(samples.held_out(index, 0)?.remove(0).annotation));
        samples.held_out = held_out.collect::<Result<_, DataError>>()?;
        samples.held_out_texts = samples.held_out.iter().map(|annotation| annotation.texts.clone()).collect();
        Ok(samples)
    }

    fn stored(path: &Path, recipe: &DataRecipe, needs: Needs) -> Result<(Source, Option<u64>), DataError> {
        let only = DataRecipe { dataset: recipe.dataset.clone(), size: recipe.size.clone(), ..DataRecipe::default() };
        if *recipe != only || !needs.held_out_languages.is_empty() {
            return refuse("with `data.dataset`, only `data.size` may be given, and no `validation.languages`");
        }
        let dataset = Dataset::open(path)?;
        let groups = dataset.groups(needs.negatives)?;
        match groups.len().saturating_sub(needs.held_out) {
            0 => refuse(format!("the dataset has {} samples, and `validation.samples` takes them all", groups.len())),
            count => Ok((Source::Stored { dataset, groups }, Some(count as u64))),
        }
    }

    fn generated(recipe: &DataRecipe, kind: Kind, size: Size, needs: Needs) -> Result<Source, DataError> {
        let DataRecipe { count, aspects, lengths, languages, fonts, wordfreq, layouts, backgrounds, .. } =
            recipe.clone();
        if count == Some(0) || !aspects.iter().all(|aspect| (0.25..=4.0).contains(aspect)) {
            return refuse("`data.count` must be at least 1, and each of `data.aspects` from 0.25 to 4");
        }
        let mut sizes: Vec<_> = aspects.iter().map(|&aspect| bucket(aspect, size, needs.multiple)).collect();
        sizes.extend(aspects.is_empty().then_some(size));
        let settings = DataSettings {
            kind,
            seed: needs.seed,
            size: None,
            lengths,
            languages,
            fonts,
            wordfreq,
            layouts,
            backgrounds,
        };
        let generators = |languages: &[String]| {
            let sized = |&size| DataSettings { size: Some(size), languages: languages.into(), ..settings.clone() };
            sizes.iter().map(|size| Generator::new(&sized(size))).collect::<Result<Vec<_>, _>>()
        };
        let held_out = Some(needs.held_out_languages).filter(|it| !it.is_empty()).map(generators).transpose()?;
        Ok(Source::Generated { shapes: generators(&settings.languages)?, held_out: held_out.unwrap_or_default() })
    }

    /// The number of training samples, unless they never repeat.
    pub fn count(&self) -> Option<u64> {
        self.count
    }

    /// The size of the recipe.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The sample that training meets at `position`.
    pub fn at(&self, position: u64) -> u64 {
        self.count.map_or(position, |count| shuffled(position, count, self.seed))
    }

    /// Training sample `number`, and its negatives. None that is generated has the texts of a held-out one.
    pub fn group(&self, number: u64, negatives: usize) -> Result<Vec<Sample>, DataError> {
        let Source::Generated { shapes, .. } = &self.source else { return self.draw(&[], number, negatives) };
        let mut attempts = (0..256).map(|attempt| self.draw(shapes, number + (attempt << 48), negatives));
        let is_held_out = |sample: &Sample| self.held_out_texts.contains(&sample.annotation.texts);
        let fresh = attempts.find(|group| !group.as_ref().is_ok_and(|group| group.iter().any(is_held_out)));
        fresh.unwrap_or_else(|| refuse("there are so few texts that validation takes them all; give more words"))
    }

    /// Held-out sample `index`, and its negatives.
    pub fn held_out(&self, index: usize, negatives: usize) -> Result<Vec<Sample>, DataError> {
        match &self.source {
            Source::Generated { shapes, held_out } => {
                self.draw(if held_out.is_empty() { shapes } else { held_out }, u64::MAX - index as u64, negatives)
            }
            Source::Stored { groups, .. } => self.draw(&[], (groups.len() - 1 - index) as u64, negatives),
        }
    }

    fn draw(&self, shapes: &[Generator], number: u64, negatives: usize) -> Result<Vec<Sample>, DataError> {
        let Source::Stored { dataset, groups } = &self.source else {
            return shapes[(number % shapes.len() as u64) as usize].group(number, negatives);
        };
        // Cropping could cut a text, so a picture keeps its shape, to the nearest multiple.
        let resized = |Sample { image, annotation }| {
            let Size { width, height } =
                bucket(f64::from(image.width()) / f64::from(image.height()), self.size, self.multiple);
            let image = DynamicImage::from(image).resize_exact(width, height, FilterType::CatmullRom).into_rgb8();
            Sample { image, annotation }
        };
        groups[number as usize].clone().take(1 + negatives).map(|row| dataset.get(row).map(resized)).collect()
    }

    /// Runs `check` on every annotation that is known beforehand. A failure names its picture.
    pub fn check<E: ToString>(&self, check: impl Fn(&Annotation) -> Result<(), E> + Sync) -> Result<(), DataError> {
        match &self.source {
            Source::Stored { dataset, .. } => dataset.check(check),
            Source::Generated { .. } => {
                self.held_out.iter().try_for_each(check).or_else(|it| refuse(format!("validation: {}", it.to_string())))
            }
        }
    }

    /// The fonts of the training samples, each with the characters that it draws there.
    pub fn fonts(&self) -> BTreeMap<String, BTreeSet<char>> {
        match &self.source {
            Source::Generated { shapes, .. } => shapes[0].fonts(),
            Source::Stored { dataset, .. } => dataset.fonts(),
        }
    }

    /// The languages of generated held-out samples.
    pub fn held_out_languages(&self) -> Vec<&crate::Language> {
        match &self.source {
            Source::Generated { shapes, held_out } => held_out.first().unwrap_or(&shapes[0]).language_files().collect(),
            Source::Stored { .. } => Vec::new(),
        }
    }

    /// Adds digests of what the files hold to a serialised [`DataRecipe`].
    pub fn describe(&self, recipe: &mut serde_json::Value) -> Result<(), DataError> {
        match &self.source {
            Source::Generated { shapes, held_out } => {
                shapes[0].describe(recipe)?;
                held_out.iter().take(1).try_for_each(|generator| generator.describe(&mut recipe["held_out"]))
            }
            Source::Stored { dataset, .. } => dataset.digest().map(|digest| recipe["dataset"] = digest.into()),
        }
    }

    /// The first pictures that training meets.
    pub fn contact_sheet(&self, negatives: usize) -> Result<RgbImage, DataError> {
        sheet::of_groups(0..u64::MAX, negatives, |position| self.group(self.at(position), negatives))
    }
}
