//! Validation by Tesseract.

use std::collections::BTreeMap;

use glyph_data::Language;
use glyph_eval::{Passage, Score};
use glyph_train::{TrainError, require};
use image::RgbImage;

struct Wanted {
    text: String,
    language: String,
    columns: Vec<String>,
}

/// Boxes that wait to be read.
#[derive(Default)]
pub struct ReadBack(Vec<(Passage, Wanted)>);

fn pack(language: &Language) -> Result<&str, TrainError> {
    let missing =
        || TrainError::Recipe(format!("`validation.ocr` needs an `ocr` pack in the file of {}", language.code));
    language.ocr.as_deref().ok_or_else(missing)
}

impl ReadBack {
    /// Finds out now, and not at the first validation, whether Tesseract can read these.
    pub fn check(languages: &[&Language]) -> Result<(), TrainError> {
        require([(!languages.is_empty(), "`validation.ocr` needs languages, and a dataset on disk names none")])?;
        let blank = [Passage { image: RgbImage::new(32, 32), wraps: false }];
        languages.iter().try_for_each(|it| glyph_eval::read(&blank, pack(it)?).map(drop).map_err(TrainError::task))
    }

    /// `language` is a code. The box counts towards each of `columns`.
    pub fn add(&mut self, passage: Passage, text: &str, language: &str, columns: impl IntoIterator<Item = String>) {
        self.0.push((
            passage,
            Wanted { text: text.into(), language: language.into(), columns: columns.into_iter().collect() },
        ));
    }

    /// For each column, how many of a hundred words were read right.
    pub fn scores(&self, languages: &[&Language]) -> Result<Vec<(String, f32)>, TrainError> {
        let mut totals = BTreeMap::<_, Score>::new();
        for language in languages {
            let boxes = self.0.iter().filter(|(_, wanted)| wanted.language == language.code);
            let (passages, wanted): (Vec<_>, Vec<_>) = boxes.map(|(passage, wanted)| (passage.clone(), wanted)).unzip();
            for (reading, wanted) in
                glyph_eval::read(&passages, pack(language)?).map_err(TrainError::task)?.iter().zip(wanted)
            {
                let score = Score::new(&wanted.text, reading, language.unit);
                for column in &wanted.columns {
                    let total = totals.entry(column.clone()).or_default();
                    (total.hits, total.wanted) = (total.hits + score.hits, total.wanted + score.wanted);
                }
            }
        }
        Ok(totals.into_iter().map(|(column, total)| (column, 100.0 * total.recall() as f32)).collect())
    }
}
