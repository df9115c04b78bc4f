//! A judge of what can be measured: text should stand out, from a calm background, and be spelled right.

use glyph_design::{Area, Color, Design, PlacedBox};
use glyph_eval::{Reader, mistakes};
use glyph_train::TrainError;
use image::RgbImage;

use crate::Judge;

/// Logits for each quality. Contrast counts by its reciprocal, so going from 4 to 5 gains as much as from 10 to 20.
const CONTRAST: f32 = 30.0;
const CLUTTER: f32 = 15.0;
const SPELLING: f32 = 8.0;
/// The background is sampled in tiles of this share of the poster, which are wider than any stroke.
const TILES: u32 = 12;

/// It needs no weights, and takes no account of the timestep.
#[derive(Default)]
pub struct Rule {
    reader: Option<Reader>,
}

impl Rule {
    /// Also reads the text.
    pub fn reading_with(reader: Reader) -> Self {
        Self { reader: Some(reader) }
    }

    fn score_box(&self, picture: &RgbImage, placed: &PlacedBox) -> Result<f32, TrainError> {
        let area = Area::of(placed.rect, picture.dimensions().into());
        let (mut tiles, columns) = tiles(picture, area);
        let lightness =
            |color: &Color| color.0.iter().zip([2, 7, 1]).map(|(&value, weight)| u32::from(value) * weight).sum();
        let medians = tiles.iter_mut().map(|tile| quantile(tile, 0.5, lightness));
        let ink = placed.color.unwrap_or_else(|| Color::standing_out(medians));
        // Most of a tile is background, and the rest is nearer to the ink.
        let behind: Vec<_> = tiles.iter_mut().map(|tile| quantile(tile, 0.7, |&color| distance(color, ink))).collect();

        let faintness = behind.iter().map(|color| color.contrast(ink).recip()).sum::<f32>() / behind.len() as f32;
        let across = behind.chunks(columns).flat_map(|row| row.iter().zip(&row[1..]));
        let steps = across.chain(behind.iter().zip(&behind[columns..])).map(|(&a, &b)| distance(a, b) as f32 / 765.0);
        let clutter = steps.clone().sum::<f32>() / steps.count().max(1) as f32;
        let read =
            self.reader.as_ref().map(|it| it.read(picture, area, placed)).transpose().map_err(TrainError::task)?;
        let wrong = read.map_or(0.0, |read| mistakes(&placed.text, &read) as f32 / placed.text.chars().count() as f32);
        Ok(-CONTRAST * faintness - CLUTTER * clutter - SPELLING * wrong.min(1.0))
    }
}

fn distance(a: Color, b: Color) -> u32 {
    a.0.into_iter().zip(b.0).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
}

fn quantile(colors: &mut [Color], share: f32, key: impl Fn(&Color) -> u32) -> Color {
    *colors.select_nth_unstable_by_key((colors.len() as f32 * share) as usize, key).1
}

/// Each tile's pixels, row by row, and the number of tiles in a row.
fn tiles(picture: &RgbImage, area: Area) -> (Vec<Vec<Color>>, usize) {
    let (side, size) = ((picture.width().max(picture.height()) / TILES).max(1), area.size());
    let [columns, rows] = [size.width, size.height].map(|length| (length / side).max(1));
    let mut tiles = vec![Vec::new(); (rows * columns) as usize];
    for [x, y] in area.pixels() {
        let tile = (y - area.top) * rows / size.height * columns + (x - area.left) * columns / size.width;
        tiles[tile as usize].push(Color(picture[(x, y)].0));
    }
    (tiles, columns as usize)
}

impl Judge for Rule {
    fn score(&self, pictures: &[RgbImage], design: &Design, _: usize) -> Result<Vec<f32>, TrainError> {
        let score = |picture: &RgbImage| {
            let boxes = design.place(picture.dimensions().into(), &mut Vec::new()).map_err(TrainError::task)?;
            boxes.iter().map(|placed| Ok(self.score_box(picture, placed)? / boxes.len() as f32)).sum()
        };
        pictures.iter().map(score).collect()
    }

    fn fingerprint(&self) -> Result<serde_json::Value, TrainError> {
        Ok(serde_json::json!({"rule": [CONTRAST, CLUTTER], "ocr": self.reader.as_ref().map(Reader::name)}))
    }
}
