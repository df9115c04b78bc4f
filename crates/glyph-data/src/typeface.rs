//! A font one character at a time, as the embedded model sees it: metrics, and ink.

use std::collections::BTreeMap;

use glyph_design::{FontMetrics, GlyphMetrics, PlacedCharacter};
use swash::scale::{Render, ScaleContext, Source};
use swash::shape::ShapeContext;
use swash::text::{Codepoint, Script};
use swash::zeno::Vector;

use crate::Font;

/// The letters of the seven alphabetic languages, digits and punctuation.
pub const ALPHABET: &str = include_str!("../fonts/alphabet.txt");
/// What Chinese, Japanese and Korean texts have besides their character sets: punctuation, signs, and the rarest kana.
pub const SQUARE_MARKS: &str = include_str!("../fonts/square-marks.txt");
/// Metrics are taken at this size, which makes them thousandths of an em.
const EM: f32 = 1000.0;
/// Smaller adjustments than this are under two pixels at the largest size, and are not kept.
const LEAST_KERNING: i16 = 20;
/// From here on are Chinese, Japanese and Korean, which are not kerned.
pub const FIRST_SQUARE: char = '\u{2e80}';

/// How much of each pixel one character covers.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    left: i32,
    top: i32,
    width: usize,
    values: Vec<u8>,
}

impl Coverage {
    /// From 0 to 1, at any pixel of the canvas.
    pub fn at(&self, x: i32, y: i32) -> f32 {
        let (Ok(column), Ok(row)) = (usize::try_from(x - self.left), usize::try_from(y - self.top)) else { return 0.0 };
        let value = self.values.get(row * self.width + column).filter(|_| column < self.width);
        value.map_or(0.0, |&value| f32::from(value) / 255.0)
    }
}

impl Font {
    /// Measures the space, and each of these characters that the font has ink for.
    pub fn metrics(&self, characters: impl IntoIterator<Item = char>) -> FontMetrics {
        let (map, advances) = (self.tables().charmap(), self.tables().glyph_metrics(&[]).scale(EM));
        let mut context = ScaleContext::new();
        let mut scaler = context.builder(self.tables()).size(EM).build();
        let measure = |character| {
            let bounds = scaler.scale_outline(map.map(character)).map(|outline| outline.bounds()).unwrap_or_default();
            let ink = [bounds.min.x.floor(), bounds.min.y.floor(), bounds.max.x.ceil(), bounds.max.y.ceil()];
            let metrics =
                GlyphMetrics(advances.advance_width(map.map(character)).round() as i16, ink.map(|it| it as i16));
            (character == ' ' || !bounds.is_empty()).then_some((character, metrics))
        };
        let glyphs = characters.into_iter().chain([' ']).filter(|&it| self.has(it)).filter_map(measure).collect();
        FontMetrics { name: self.name().into(), kerning: self.kerning(&glyphs), glyphs }
    }

    fn kerning(&self, glyphs: &BTreeMap<char, GlyphMetrics>) -> BTreeMap<char, BTreeMap<char, i16>> {
        let script = |character: char| Some(character.script()).filter(|script| *script != Script::Common);
        let (mut context, mut table) = (ShapeContext::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        let kerned = || glyphs.range(..FIRST_SQUARE).map(|(&character, _)| character);
        for (left, right) in kerned().flat_map(|left| kerned().map(move |right| (left, right))) {
            if script(left).zip(script(right)).is_some_and(|(left, right)| left != right) {
                continue;
            }
            let script = script(left).or(script(right)).unwrap_or(Script::Latin);
            let mut shaper = context.builder(self.tables()).script(script).size(EM).build();
            shaper.add_str(&format!("{left}{right}"));
            let mut advance = 0.0;
            shaper.shape_with(|cluster| advance += cluster.advance());
            let change = (advance.round() - f32::from(glyphs[&left].0) - f32::from(glyphs[&right].0)) as i16;
            if change.saturating_abs() >= LEAST_KERNING {
                table.entry(left).or_default().insert(right, change);
            }
        }
        table
    }

    /// Rasterises one character, unhinted, at an em of `size` pixels.
    pub fn coverage(&self, placed: PlacedCharacter, size: f32) -> Coverage {
        let (x, y) = (placed.x.floor(), placed.baseline.ceil());
        let mut context = ScaleContext::new();
        let mut scaler = context.builder(self.tables()).size(size).build();
        let offset = Vector::new(placed.x - x, y - placed.baseline);
        let image = Render::new(&[Source::Outline])
            .offset(offset)
            .render(&mut scaler, self.tables().charmap().map(placed.character));
        image.map_or_else(Coverage::default, |image| Coverage {
            left: x as i32 + image.placement.left,
            top: y as i32 - image.placement.top,
            width: image.placement.width as usize,
            values: image.data,
        })
    }
}
