//! The bundled fonts: their metrics, and the ink of their characters.

use std::collections::BTreeMap;

use glyph_design::{FontMetrics, GlyphMetrics, PlacedCharacter};
use swash::FontRef;
use swash::scale::{Render, ScaleContext, Source};
use swash::shape::ShapeContext;
use swash::zeno::Vector;

const ALPHABET: &str = include_str!("../fonts/alphabet.txt");
pub(crate) const BUNDLED: [(&str, &[u8]); 5] = [
    ("sans", include_bytes!("../fonts/NotoSans-Bold.ttf")),
    ("serif", include_bytes!("../fonts/Vollkorn-Bold.ttf")),
    ("italic", include_bytes!("../fonts/NotoSerif-BoldItalic.ttf")),
    ("condensed", include_bytes!("../fonts/YanoneKaffeesatz-Medium.otf")),
    ("mono", include_bytes!("../fonts/NotoSansMono-Bold.ttf")),
];
/// Metrics are taken at this size, which makes them thousandths of an em.
const EM: f32 = 1000.0;
/// Smaller adjustments than this are under two pixels at the largest size, and are not kept.
const LEAST_KERNING: i16 = 20;

/// A font with outlines.
#[derive(Clone, Copy)]
pub struct Typeface {
    name: &'static str,
    font: FontRef<'static>,
}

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

impl Typeface {
    /// Five open fonts that cover the seven alphabetic languages.
    pub fn bundled() -> [Self; 5] {
        BUNDLED.map(|(name, bytes)| Self {
            name,
            font: FontRef::from_index(bytes, 0).expect("the bundled fonts are valid"),
        })
    }

    /// What designs call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Measures the space and each character of the alphabet that the font has.
    pub fn metrics(&self) -> FontMetrics {
        let (map, advances) = (self.font.charmap(), self.font.glyph_metrics(&[]).scale(EM));
        let mut context = ScaleContext::new();
        let mut scaler = context.builder(self.font).size(EM).build();
        let characters =
            ALPHABET.lines().flat_map(str::chars).chain([' ']).filter(|&character| map.map(character) != 0);
        let measure = |character| {
            let bounds = scaler.scale_outline(map.map(character)).map(|outline| outline.bounds()).unwrap_or_default();
            let ink = [bounds.min.x.floor(), bounds.min.y.floor(), bounds.max.x.ceil(), bounds.max.y.ceil()];
            (
                character,
                GlyphMetrics(advances.advance_width(map.map(character)).round() as i16, ink.map(|it| it as i16)),
            )
        };
        let glyphs: BTreeMap<_, _> = characters.map(measure).collect();
        FontMetrics { name: self.name.into(), kerning: self.kerning(&glyphs), glyphs }
    }

    fn kerning(&self, glyphs: &BTreeMap<char, GlyphMetrics>) -> BTreeMap<char, BTreeMap<char, i16>> {
        let cyrillic = |character: char| ('Ё'..='ё').contains(&character);
        let mut context = ShapeContext::new();
        let mut table = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (&left, &right) in glyphs.keys().flat_map(|left| glyphs.keys().map(move |right| (left, right))) {
            if left.is_alphabetic() && right.is_alphabetic() && cyrillic(left) != cyrillic(right) {
                continue;
            }
            let script = if cyrillic(left) || cyrillic(right) {
                swash::text::Script::Cyrillic
            } else {
                swash::text::Script::Latin
            };
            let mut shaper = context.builder(self.font).script(script).size(EM).build();
            shaper.add_str(&format!("{left}{right}"));
            let mut advance = 0.0;
            shaper.shape_with(|cluster| advance += cluster.advance());
            let change = advance.round() as i16 - glyphs[&left].0 - glyphs[&right].0;
            if change.abs() >= LEAST_KERNING {
                table.entry(left).or_default().insert(right, change);
            }
        }
        table
    }

    /// Rasterises one character, unhinted, at an em of `size` pixels.
    pub fn coverage(&self, placed: PlacedCharacter, size: f32) -> Coverage {
        let (x, y) = (placed.x.floor(), placed.baseline.ceil());
        let mut context = ScaleContext::new();
        let mut scaler = context.builder(self.font).size(size).build();
        let offset = Vector::new(placed.x - x, y - placed.baseline);
        let image = Render::new(&[Source::Outline])
            .offset(offset)
            .render(&mut scaler, self.font.charmap().map(placed.character));
        image.map_or_else(Coverage::default, |image| Coverage {
            left: x as i32 + image.placement.left,
            top: y as i32 - image.placement.top,
            width: image.placement.width as usize,
            values: image.data,
        })
    }
}
