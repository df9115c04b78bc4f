//! A text in one font: shaped once, then wrapped at the largest size that fits a box, and drawn.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cosmic_text::{Align, BidiParagraphs, Hinting, LayoutLine, ShapeLine, Wrap};
use glyph_design::Color;
use icu_segmenter::LineSegmenter;
use image::RgbImage;
use swash::scale::outline::Outline;
use swash::zeno::{Mask, Transform};
use unicode_linebreak::{BreakClass, break_property};

use crate::Font;

/// From one baseline to the next, in ems, unless the ink needs more.
const LINE_PITCH: f32 = 1.2;
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// A text whose every character has ink in its font.
pub struct Lettering {
    paragraphs: Vec<ShapeLine>,
    outlines: BTreeMap<u16, Outline>,
}

/// A glyph and its origin in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacedGlyph {
    /// In its font.
    pub id: u16,
    /// Its origin, from the left.
    pub x: f32,
    /// From the top.
    pub baseline: f32,
}

/// Where a text's glyphs go.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// The em in pixels.
    pub size: f32,
    /// `[left, top, right, bottom]` of all the ink.
    pub ink: [f32; 4],
    /// From the top, each in the order of reading.
    pub lines: Vec<Vec<PlacedGlyph>>,
}

/// Thai and its neighbours break between words without marking them, so a model finds the places.
fn with_breaks(paragraph: &str) -> Cow<'_, str> {
    let unmarked = |character: char| break_property(character.into()) == BreakClass::ComplexContext;
    if !paragraph.contains(unmarked) {
        return paragraph.into();
    }
    let breaks: Vec<_> = LineSegmenter::new_dictionary(Default::default()).segment_str(paragraph).collect();
    let mut marked = String::new();
    for part in breaks.windows(2).map(|ends| &paragraph[ends[0]..ends[1]]) {
        marked += part;
        marked.extend(part.ends_with(unmarked).then_some(ZERO_WIDTH_SPACE));
    }
    marked.into()
}

impl Lettering {
    /// Nothing if the font lacks a character or draws one blank, or if there is no character.
    pub fn new(font: &Font, text: &str) -> Option<Self> {
        let texts: Vec<_> = BidiParagraphs::new(text).map(with_breaks).collect();
        let paragraphs: Vec<_> = texts.iter().map(|text| font.shape(text)).collect();
        fn glyphs(line: &ShapeLine) -> impl Iterator<Item = &cosmic_text::ShapeGlyph> {
            line.spans.iter().flat_map(|span| &span.words).flat_map(|word| &word.glyphs)
        }
        let outlines = font.outlines(paragraphs.iter().flat_map(glyphs).map(|glyph| glyph.glyph_id));
        let has_ink = |id: u16| !outlines[&id].bounds().is_empty();
        for (text, paragraph) in texts.iter().zip(&paragraphs) {
            for glyph in glyphs(paragraph) {
                let invisible =
                    |character: char| character.is_whitespace() || ('\u{200b}'..='\u{200d}').contains(&character);
                // The glyphs of a letter and of its marks all stand for the whole cluster.
                let blank = text.get(glyph.start..glyph.end)?.ends_with(invisible);
                if glyph.glyph_id == 0 || !(blank || has_ink(glyph.glyph_id)) {
                    return None;
                }
            }
        }
        outlines.keys().any(|&id| has_ink(id)).then_some(Self { paragraphs, outlines })
    }

    /// Lines no wider than `width` ems, unless a word is.
    fn wrap(&self, width: f32) -> Vec<LayoutLine> {
        // The layout has tolerances that are meant for pixels, so it works in hundredths of an em.
        let lay_out = |line: &ShapeLine| {
            line.layout(100.0, Some(100.0 * width), Wrap::Word, Some(Align::Center), None, Hinting::Disabled)
        };
        self.paragraphs.iter().flat_map(lay_out).collect()
    }

    /// Centred, and as large as keeps all the ink within `[left, top, width, height]`.
    pub fn fit(&self, [left, top, width, height]: [f32; 4]) -> Setting {
        let heights = self.outlines.values().map(Outline::bounds).map(|bounds| [bounds.min.y, bounds.max.y]);
        let [lowest, highest] = heights.fold([0.0_f32; 2], |[low, high], [min, max]| [low.min(min), high.max(max)]);
        let pitch = LINE_PITCH.max(highest - lowest + 0.05);
        let (mut fits, mut too_large) = (height / pitch / 1024.0, height / pitch);
        for _ in 0..9 {
            let size = (fits * too_large).sqrt();
            let lines = self.wrap(width / size);
            let within =
                lines.len() as f32 * pitch * size <= height && lines.iter().all(|line| line.w / 100.0 * size <= width);
            *(if within { &mut fits } else { &mut too_large }) = size;
        }

        // In ems, at first.
        let place = |(index, line): (usize, &LayoutLine)| {
            let start = line.glyphs.iter().map(|glyph| glyph.x).fold(f32::INFINITY, f32::min);
            let place = |glyph: &cosmic_text::LayoutGlyph| PlacedGlyph {
                id: glyph.glyph_id,
                x: (glyph.x - start - line.w / 2.0) / 100.0 + glyph.x_offset,
                baseline: index as f32 * pitch - glyph.y_offset,
            };
            line.glyphs.iter().map(place).filter(|glyph| !self.outlines[&glyph.id].bounds().is_empty()).collect()
        };
        let mut lines: Vec<Vec<_>> = self.wrap(width / fits).iter().enumerate().map(place).collect();
        let mut ink = [f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY, f32::NEG_INFINITY];
        for PlacedGlyph { id, x, baseline } in lines.iter().flatten() {
            let swash::zeno::Bounds { min, max } = self.outlines[id].bounds();
            ink = [
                ink[0].min(x + min.x),
                ink[1].min(baseline - max.y),
                ink[2].max(x + max.x),
                ink[3].max(baseline - min.y),
            ];
        }
        let size = fits.min(width / (ink[2] - ink[0])).min(height / (ink[3] - ink[1]));
        for glyph in lines.iter_mut().flatten() {
            glyph.x = left + width / 2.0 + size * (glyph.x - (ink[0] + ink[2]) / 2.0);
            glyph.baseline = top + height / 2.0 + size * (glyph.baseline - (ink[1] + ink[3]) / 2.0);
        }
        let [across, down] =
            [width - size * (ink[2] - ink[0]), height - size * (ink[3] - ink[1])].map(|slack| slack / 2.0);
        Setting { size, ink: [left + across, top + down, left + width - across, top + height - down], lines }
    }

    /// Draws the text, unhinted, as large as fits `[left, top, width, height]`.
    pub fn draw(&self, image: &mut RgbImage, area: [f32; 4], Color(color): Color) {
        let Setting { size, lines, .. } = self.fit(area);
        let (mut scratch, mut coverage) = (swash::zeno::Scratch::new(), Vec::new());
        for PlacedGlyph { id, x, baseline } in lines.into_iter().flatten() {
            let (outline, bounds) = (&self.outlines[&id], self.outlines[&id].bounds());
            let [left, top] =
                [x + size * bounds.min.x, baseline - size * bounds.max.y].map(|edge| edge.max(0.0) as u32);
            let right = ((x + size * bounds.max.x).ceil() as u32).min(image.width());
            let bottom = ((baseline - size * bounds.min.y).ceil() as u32).min(image.height());
            let (width, height) = (right.saturating_sub(left), bottom.saturating_sub(top));
            coverage.clear();
            coverage.resize((width * height) as usize, 0);
            let transform = Transform::scale(size, -size).then_translate(x - left as f32, baseline - top as f32);
            Mask::with_scratch(outline.path(), &mut scratch)
                .transform(Some(transform))
                .size(width, height)
                .render_into(&mut coverage, None);
            for (y, row) in (top..).zip(coverage.chunks_exact(width.max(1) as usize)) {
                for (x, &covered) in (left..).zip(row).filter(|(_, covered)| **covered > 0) {
                    for (channel, ink) in image.get_pixel_mut(x, y).0.iter_mut().zip(color) {
                        let mixed =
                            u16::from(ink) * u16::from(covered) + u16::from(*channel) * u16::from(255 - covered);
                        *channel = ((mixed + 127) / 255) as u8;
                    }
                }
            }
        }
    }
}
