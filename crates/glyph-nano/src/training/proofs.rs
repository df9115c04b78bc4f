//! Words that the model draws during validation. It is trained on single characters, so every word is new to it.

use glyph_data::Language;
use glyph_design::{Area, Design, TextBox};
use glyph_diffusion::to_picture;
use glyph_train::TrainError;
use image::RgbImage;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::ReadBack;
use crate::{Catalog, Nano};

/// Proof number `index` of a language: a line of three words, in each font that has them in turn.
pub fn design(catalog: &Catalog, language: &Language, index: usize) -> Result<Design, TrainError> {
    let random = &mut ChaCha8Rng::seed_from_u64(index as u64);
    let text =
        language.words.sample(random, 3).cloned().collect::<Vec<_>>().join(if language.spaces { " " } else { "" });
    let fonts: Vec<_> = catalog.fonts.iter().filter(|font| font.lacks(&text).is_none()).collect();
    let unknown =
        || TrainError::Recipe(format!("validation needs {text:?}; add {} to `data.languages`", language.code));
    let font = fonts.get(index % fonts.len().max(1)).ok_or_else(unknown)?;
    let ground = catalog.colors.choose(random).and_then(|words| words.first()).cloned().unwrap_or_default();
    let text_box = TextBox::new(text).at([0.03, 0.1, 0.94, random.random_range(0.4..0.8)]).font(&font.name);
    Ok(Design::new(format!("plain {ground}")).text(text_box).size(384, 64))
}

/// Draws a proof, and queues it to be read.
pub fn draw(model: &Nano, language: &Language, index: usize, read_back: &mut ReadBack) -> Result<RgbImage, TrainError> {
    let design = design(model.catalog(), language, index)?;
    let layout = model.catalog().lay_out(&design, &mut Vec::new()).map_err(TrainError::task)?;
    let reading = model.read(&layout.caption)?;
    let scene = (reading, model.look(&layout, reading, index as u64)?);
    let pixels = model.condition(&layout, scene, Area::whole(layout.size))?.at_once();
    let (picture, set) = (to_picture(pixels, layout.size)?.unwrap_or_default(), &layout.boxes[0]);
    let columns = [format!("read_{}", language.code), format!("read_font_{}", model.catalog().fonts[set.font].name)];
    read_back.add((&picture, Area::whole(layout.size)), &design.boxes[0].text, &language.code, columns);
    Ok(picture)
}
