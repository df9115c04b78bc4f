//! A dataset's pictures as thumbnails, split into those that are learned and those that are held out.

use glyph_data::{DataError, Dataset};
use glyph_nn::{Compute, Storage, TensorFile, save_tensors};
use glyph_train::TrainError;
use image::RgbImage;
use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::PixelData;
use crate::grid::Thumbnail;
use crate::{Inception, InceptionFile, Vocabulary};

const CACHE_FORMAT: &str = "glyph-sdxl features 1";

pub struct Example {
    /// In the dataset.
    index: usize,
    pub thumbnail: Thumbnail,
    /// Never empty.
    pub captions: Vec<String>,
}

pub struct Corpus {
    dataset: Dataset,
    pub training: Vec<Example>,
    /// One picture in five, with all its captions.
    pub held_out: Vec<Example>,
    /// Each picture that cannot be used, and why.
    pub unusable: Vec<String>,
}

impl Corpus {
    /// Reads every picture.
    pub fn open(data: &PixelData, grid: usize) -> Result<Self, TrainError> {
        let dataset = Dataset::open_captioned(&data.dataset)?;
        let read = |index: usize| {
            let captions = dataset.captions(index).filter(|it| !Vocabulary::words(it).is_empty());
            let captions: Vec<_> = captions.map(String::from).collect();
            if captions.is_empty() {
                return rayon::iter::Either::Right(format!("{}: it has no caption", dataset.name(index).display()));
            }
            match dataset.get(index) {
                Ok(sample) => rayon::iter::Either::Left(Example {
                    index,
                    thumbnail: Thumbnail::of(&sample.image, grid),
                    captions,
                }),
                Err(error) => rayon::iter::Either::Right(error.to_string()),
            }
        };
        let (mut training, unusable): (Vec<_>, Vec<_>) = (0..dataset.len()).into_par_iter().partition_map(read);
        if training.len() < 5 {
            let cause = unusable.first().map(|first| format!("; {} cannot be used, such as {first}", unusable.len()));
            let reason = format!(
                "it has {} captioned pictures, and five are the least{}",
                training.len(),
                cause.unwrap_or_default()
            );
            return Err(DataError::File { path: data.dataset.clone(), reason }.into());
        }
        // By a hash of the file's name, so that neither the order of the list nor the seed moves a picture across.
        training.sort_by_cached_key(|it| {
            xxh3_64(dataset.name(it.index).file_name().unwrap_or_default().as_encoded_bytes())
        });
        let held_out = training.split_off(training.len() - training.len() / 5);
        training.truncate((training.len() as f64 * data.share).ceil() as usize);
        Ok(Self { dataset, training, held_out, unusable })
    }

    /// At its full size.
    pub fn picture(&self, example: &Example) -> Result<RgbImage, TrainError> {
        Ok(self.dataset.get(example.index)?.image)
    }

    /// Changes if a thumbnail or a caption does.
    pub fn digest(examples: &[Example]) -> u64 {
        let mut hash = Xxh3::new();
        for Example { thumbnail, captions, .. } in examples {
            hash.update(&thumbnail.0);
            hash.update(captions.join("\n").as_bytes());
        }
        hash.digest()
    }

    /// InceptionV3's features of each training picture, one after another.
    pub fn features(
        &self,
        data: &PixelData,
        teacher: &InceptionFile,
        compute: &Compute,
    ) -> Result<Vec<f32>, TrainError> {
        let name = format!(
            "{:016x}-{:016x}-{}.safetensors",
            Self::digest(&self.training),
            teacher.digest()?,
            compute.precision()
        );
        let (cache, shape) =
            (data.cache.as_ref().map(|folder| folder.join(name)), [self.training.len(), Inception::FEATURES]);
        if let Some(file) = cache.as_deref().filter(|path| path.exists()).map(TensorFile::open).transpose()?
            && file.metadata("format") == Some(CACHE_FORMAT)
            && file.shape("features")? == shape
        {
            return Ok(file.values("features")?);
        }
        let inception = teacher.load(compute)?;
        let see = |example| Ok(inception.see(&self.picture(example)?).map_err(TrainError::task)?.features);
        let features = self.training.par_iter().map(see).collect::<Result<Vec<_>, TrainError>>()?.concat();
        if let Some(path) = cache {
            let tensor = ("features".into(), shape.into(), compute.exact().tensor(features.clone(), [features.len()]));
            save_tensors(&path, [tensor], Storage::F32, [("format".into(), CACHE_FORMAT.into())].into())?;
        }
        Ok(features)
    }
}
