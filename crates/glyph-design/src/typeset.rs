//! Wrapping a text and centring it in its box.

use std::ops::RangeInclusive;

use unicode_linebreak::{BreakOpportunity, linebreaks};
use unicode_script::{Script, UnicodeScript};

use crate::{Language, Measure, PlacedBox, Size};

/// The sizes of text in pixels: the largest that fits is used.
pub const TEXT_SIZES: RangeInclusive<u32> = 16..=96;
/// From baseline to baseline, in ems.
const LEADING: f32 = 1.25;

/// A character with ink, and where the pen is when it is drawn, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacedCharacter {
    /// Never a space.
    pub character: char,
    /// Its origin, from the left.
    pub x: f32,
    /// From the top.
    pub baseline: f32,
}

impl PlacedCharacter {
    /// `[left, top, right, bottom]` of its ink in pixels, at a text size.
    pub fn ink(&self, font: &impl Measure, size: f32) -> [f32; 4] {
        let [left, bottom, right, top] = font.ink(self.character).map(|ems| ems * size);
        [self.x + left, self.baseline - top, self.x + right, self.baseline - bottom]
    }
}

/// A box's text, laid out.
#[derive(Clone, Debug, PartialEq)]
pub struct Typeset {
    /// The em in pixels.
    pub size: f32,
    /// In reading order, without white space.
    pub characters: Vec<PlacedCharacter>,
    /// The number of lines.
    pub lines: usize,
    /// `[left, top, right, bottom]` of all the ink, in pixels.
    pub ink: [f32; 4],
    /// If the box is too small, a size that would do. The text then spills over the box at the smallest size.
    pub needed: Option<Size>,
}

impl Typeset {
    /// Lays out a box's text as large as it fits, in lines of even length, centred both ways. Words are never split.
    pub fn fit(placed: &PlacedBox, font: &impl Measure, canvas: Size) -> Self {
        let [left, top, width, height] = placed.rect.pixels(canvas);
        let pieces = pieces(placed.text.trim(), placed.language, font);
        let set = |size: u32, width: f32| Self::set(&balanced_lines(&pieces, width / size as f32), font, size as f32);
        let fitting =
            TEXT_SIZES.rev().map(|size| set(size, width)).find(|text| text.width() <= width && text.height() <= height);
        let text = fitting.unwrap_or_else(|| {
            let narrow = set(*TEXT_SIZES.start(), width);
            let needed = Size::new(narrow.width().max(width).ceil() as u32, narrow.height().max(height).ceil() as u32);
            let fits_canvas = narrow.height() <= canvas.height as f32;
            Self {
                needed: Some(needed),
                ..if fits_canvas { narrow } else { set(*TEXT_SIZES.start(), canvas.width as f32) }
            }
        });
        let centred = |start: f32, room: f32, length: f32, canvas: u32| {
            (start + (room - length) / 2.0).min(canvas as f32 - length).max(0.0)
        };
        let right = centred(left, width, text.width(), canvas.width) - text.ink[0];
        let down = centred(top, height, text.height(), canvas.height) - text.ink[1];
        // Baselines on whole pixels keep small text sharp.
        text.moved(right, down.round())
    }

    /// The same lines about the same centre, `smaller` pixels to the em and moved `right`.
    pub fn nudged(&self, font: &impl Measure, smaller: f32, right: f32) -> Self {
        let size = (self.size - smaller).max(*TEXT_SIZES.start() as f32);
        let (scale, [x, y]) = (size / self.size, [0, 1].map(|axis| (self.ink[axis] + self.ink[axis + 2]) / 2.0));
        let nudge = |placed: &PlacedCharacter| PlacedCharacter {
            x: x + (placed.x - x) * scale + right,
            baseline: (y + (placed.baseline - y) * scale).round(),
            ..*placed
        };
        Self::of(self.characters.iter().map(nudge).collect(), self.lines, font, size)
    }

    /// Whether all the ink is on the canvas.
    pub fn fits(&self, canvas: Size) -> bool {
        self.width() <= canvas.width as f32 && self.height() <= canvas.height as f32
    }

    fn set(lines: &[String], font: &impl Measure, size: f32) -> Self {
        let mut characters = Vec::new();
        for (row, line) in lines.iter().enumerate() {
            let (half, baseline) = (line_width(line, font) / 2.0, row as f32 * (LEADING * size).round());
            let inked = pens(line, font).filter(|(character, _)| !character.is_whitespace());
            characters.extend(inked.map(|(character, pen)| PlacedCharacter {
                character,
                x: (pen - half) * size,
                baseline,
            }));
        }
        Self::of(characters, lines.len(), font, size)
    }

    fn of(characters: Vec<PlacedCharacter>, lines: usize, font: &impl Measure, size: f32) -> Self {
        let union = |a: [f32; 4], b: [f32; 4]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])];
        let ink = characters.iter().map(|character| character.ink(font, size)).reduce(union).unwrap_or_default();
        Self { size, characters, lines, ink, needed: None }
    }

    fn width(&self) -> f32 {
        self.ink[2] - self.ink[0]
    }

    fn height(&self) -> f32 {
        self.ink[3] - self.ink[1]
    }

    fn moved(mut self, right: f32, down: f32) -> Self {
        self.characters.iter_mut().for_each(|it| (it.x, it.baseline) = (it.x + right, it.baseline + down));
        self.ink = [self.ink[0] + right, self.ink[1] + down, self.ink[2] + right, self.ink[3] + down];
        self
    }
}

/// Each character with the pen's position, in ems.
fn pens(line: &str, font: &impl Measure) -> impl Iterator<Item = (char, f32)> {
    line.chars().scan((None, 0.0), |(previous, pen), character| {
        *pen += previous
            .replace(character)
            .map_or(0.0, |previous| font.advance(previous) + font.kerning(previous, character));
        Some((character, *pen))
    })
}

fn line_width(line: &str, font: &impl Measure) -> f32 {
    pens(line, font).last().map_or(0.0, |(character, pen)| pen + font.advance(character))
}

/// Text between two places where a line may end.
struct Piece<'a> {
    text: &'a str,
    /// In ems, with and without the spaces at its end.
    advance: f32,
    width: f32,
    ends_line: bool,
}

fn pieces<'a>(text: &'a str, language: Language, font: &impl Measure) -> Vec<Piece<'a>> {
    // Chinese and Japanese may break between characters. Elsewhere a break after a hyphen or a slash would cut a word.
    let anywhere = matches!(language, Language::Chinese | Language::Japanese);
    let unspaced = |it: char| matches!(it.script(), Script::Han | Script::Hiragana | Script::Katakana);
    let allowed = |end: usize| {
        anywhere || end == text.len() || text[..end].ends_with(char::is_whitespace) || text[end..].starts_with(unspaced)
    };
    let mut start = 0;
    let piece = |(end, kind)| {
        let text = &text[std::mem::replace(&mut start, end)..end];
        let (advance, width) = (line_width(text, font), line_width(text.trim_end(), font));
        Piece { text, advance, width, ends_line: kind == BreakOpportunity::Mandatory }
    };
    linebreaks(text).filter(|&(end, _)| allowed(end)).map(piece).collect()
}

/// Each line's pieces, filled greedily up to `width` ems.
fn wrap<'a>(pieces: &'a [Piece], width: f32) -> impl Iterator<Item = &'a [Piece<'a>]> {
    let mut used = 0.0;
    pieces.chunk_by(move |piece, next| {
        used += piece.advance;
        let same_line = !piece.ends_line && used + next.width <= width;
        used = if same_line { used } else { 0.0 };
        same_line
    })
}

/// As few lines as `width` allows, at the narrowest width that needs no more.
fn balanced_lines(pieces: &[Piece], width: f32) -> Vec<String> {
    let count = wrap(pieces, width).count();
    let narrower =
        (1..40).map(|step| width * (1.0 - step as f32 / 40.0)).take_while(|&it| wrap(pieces, it).count() == count);
    let lines = wrap(pieces, narrower.last().unwrap_or(width));
    lines.map(|line| line.iter().map(|piece| piece.text).collect::<String>().trim().into()).collect()
}
