//! Validation by Tesseract.

use std::collections::BTreeMap;

use glyph_data::Language;
use glyph_design::Area;
use glyph_eval::{Score, Tesseract, lines_in};
use glyph_train::{TrainError, require};
use image::RgbImage;

struct Wanted {
    text: String,
    language: String,
    columns: Vec<String>,
}

/// Boxes that wait to be read, each as its lines.
#[derive(Default)]
pub struct ReadBack(Vec<(Vec<RgbImage>, Wanted)>);

fn pack(language: &Language) -> Result<&str, TrainError> {
    let missing =
        || TrainError::Recipe(format!("`validation.ocr` needs an `ocr` pack in the file of {}", language.code));
    language.ocr.as_deref().ok_or_else(missing)
}

impl ReadBack {
    /// Finds out now, and not at the first validation, whether Tesseract can read these.
    pub fn check(languages: &[&Language]) -> Result<(), TrainError> {
        require([(!languages.is_empty(), "`validation.ocr` needs languages, and a dataset on disk names none")])?;
        let tesseract = Tesseract::find().map_err(TrainError::task)?;
        languages.iter().try_for_each(|it| tesseract.require(pack(it)?).map_err(TrainError::task))
    }

    /// `language` is a code. The box counts towards each of `columns`.
    pub fn add(
        &mut self,
        (picture, area): (&RgbImage, Area),
        text: &str,
        language: &str,
        columns: impl IntoIterator<Item = String>,
    ) {
        let wanted = Wanted { text: text.into(), language: language.into(), columns: columns.into_iter().collect() };
        self.0.push((lines_in(picture, area, text.contains(|it| it >= glyph_data::FIRST_SQUARE)), wanted));
    }

    /// For each column, how many of a hundred words were read right.
    pub fn scores(&self, languages: &[&Language]) -> Result<Vec<(String, f32)>, TrainError> {
        let (tesseract, mut totals) = (Tesseract::find().map_err(TrainError::task)?, BTreeMap::<_, Score>::new());
        for language in languages {
            let pack = pack(language)?;
            for (lines, wanted) in self.0.iter().filter(|(_, wanted)| wanted.language == language.code) {
                let reading: Result<Vec<_>, _> = lines.iter().map(|line| tesseract.read_with(line, pack)).collect();
                let score = Score::new(&wanted.text, &reading.map_err(TrainError::task)?.join(" "), language.unit);
                for column in &wanted.columns {
                    let total = totals.entry(column.clone()).or_default();
                    (total.hits, total.wanted) = (total.hits + score.hits, total.wanted + score.wanted);
                }
            }
        }
        Ok(totals.into_iter().map(|(column, total)| (column, 100.0 * total.recall() as f32)).collect())
    }
}
