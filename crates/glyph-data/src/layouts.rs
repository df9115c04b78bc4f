//! Where a sample's boxes are, and how much text each holds.

use std::path::Path;

use glyph_design::{Color, Design, Rect, Size};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use unicode_segmentation::UnicodeSegmentation;

use crate::error::InFile;
use crate::files::{files_under, has_extension};
use crate::{DataError, Lettering};

/// The glyph encoder's prompt holds this many bytes, of which each box's clause takes some besides its text.
const PROMPT_BYTES: usize = 511;
const CLAUSE_BYTES: usize = 17;
const MOST_BOXES: usize = 20;

/// A box that waits for its text.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub rect: Rect,
    pub graphemes: usize,
    /// Those of the user's design.
    pub text: Option<String>,
    pub color: Option<Color>,
}

#[derive(Debug)]
pub(crate) enum Layouts {
    Generated,
    /// The user's designs.
    Given(Vec<Vec<Slot>>),
    /// The fewest and the most graphemes.
    OneWord([usize; 2]),
}

/// The edges of a lone word's box are multiples of this many pixels, which a small model's cells are too.
const GRID: u32 = 4;

/// The part of `row` that a word fills, somewhere along it.
pub(crate) fn snug(row: Rect, lettering: &Lettering, canvas: Size, random: &mut impl Rng) -> Rect {
    let (cells, [left, .., right, _]) = (canvas.width / GRID, lettering.fit(row.pixels(canvas)).ink);
    let width = (((right - left) / GRID as f32 + 0.01) as u32).clamp(1, cells - 2);
    let fraction = |cells: u32| f64::from(cells * GRID) / f64::from(canvas.width);
    Rect { left: fraction(random.random_range(1..cells - width)), width: fraction(width), ..row }
}

/// A band across the canvas, from about three fifths of its height to nearly all.
fn row(canvas: Size, random: &mut impl Rng) -> Rect {
    let cells = canvas.height / GRID;
    let height = (cells as f32 * random.random_range(0.62..0.99)) as u32;
    let fraction = |cells: u32| f64::from(cells * GRID) / f64::from(canvas.height);
    let (top, margin) =
        (random.random::<f64>() * f64::from(cells - height + 1), f64::from(GRID) / f64::from(canvas.width));
    Rect { left: margin, top: fraction(top as u32), width: 1.0 - 2.0 * margin, height: fraction(height) }
}

/// The bytes that each slot's text, and each of its negatives, may have. They are shared out in proportion, so a long
/// text is shortened and never left out.
pub(crate) fn allowances(slots: &[Slot]) -> Vec<usize> {
    // Room to repeat a lone Chinese character in fifteen different ways, and a little more.
    const LEAST: usize = 54;
    let (bytes, graphemes) =
        (PROMPT_BYTES - slots.len() * CLAUSE_BYTES, slots.iter().map(|it| it.graphemes).sum::<usize>());
    let least = LEAST.min(bytes / slots.len());
    slots.iter().map(|slot| least + (bytes - least * slots.len()) * slot.graphemes / graphemes).collect()
}

fn overlap(a: Rect, b: Rect) -> bool {
    let meet = |start: f64, length: f64, other: f64, other_length: f64| {
        start + 1e-6 < other + other_length && other + 1e-6 < start + length
    };
    meet(a.left, a.width, b.left, b.width) && meet(a.top, a.height, b.top, b.height)
}

impl Layouts {
    /// Reads every design file at or under `path`. Of boxes that overlap, the largest is kept.
    pub fn open(path: &Path, canvas: Size) -> Result<Self, DataError> {
        let read = |file: &Path| {
            let mut boxes =
                Design::open(file).and_then(|(design, _)| design.place(canvas, &mut Vec::new())).in_file(file)?;
            boxes.sort_by(|a, b| (b.rect.width * b.rect.height).total_cmp(&(a.rect.width * a.rect.height)));
            let mut slots = Vec::<Slot>::new();
            for it in boxes {
                if !slots.iter().any(|slot| overlap(slot.rect, it.rect)) {
                    let graphemes = it.text.graphemes(true).count();
                    slots.push(Slot { rect: it.rect, graphemes, text: Some(it.text), color: it.color });
                }
            }
            match slots.len() {
                1..=MOST_BOXES => Ok(slots),
                count => {
                    Err(DataError::file(file, format!("it has {count} boxes, and a layout needs 1 to {MOST_BOXES}")))
                }
            }
        };
        let designs: Result<Vec<_>, _> =
            files_under(path)?.iter().filter(|file| has_extension(file, &["json"])).map(|file| read(file)).collect();
        Some(designs?)
            .filter(|it| !it.is_empty())
            .map(Self::Given)
            .ok_or_else(|| DataError::file(path, "there is no .json design there"))
    }

    pub fn draw(&self, canvas: Size, random: &mut impl Rng) -> Vec<Slot> {
        match self {
            Self::Generated => generate(f64::from(canvas.width) / f64::from(canvas.height), random),
            Self::Given(designs) => designs.choose(random).expect("there is a design").clone(),
            &Self::OneWord([least, most]) => {
                vec![Slot {
                    graphemes: random.random_range(least..=most),
                    rect: row(canvas, random),
                    text: None,
                    color: None,
                }]
            }
        }
    }
}

/// One to five boxes, one above the other: titles, lines and paragraphs.
fn generate(aspect: f64, random: &mut impl Rng) -> Vec<Slot> {
    let count = *[1, 1, 2, 2, 2, 3, 3, 4, 5].choose(random).expect("it is not empty");
    let mut slot = |_| {
        let (graphemes, sizes) = match random.random_range(0..10) {
            0..4 => (random.random_range(2..=16), 0.08..0.22),
            4..8 => (random.random_range(12..=45), 0.05..0.09),
            _ => (random.random_range(45..=160), 0.04..0.06),
        };
        // In heights of the canvas. A letter is a little over half an em wide, and a line a little over one em high.
        let em: f64 = random.random_range(sizes) * aspect.min(1.0);
        let length = 0.6 * em * graphemes as f64 / aspect;
        let lines = (length / random.random_range(0.6..0.92)).ceil();
        let width = (1.1 * length / lines).min(0.94);
        let left = if random.random() { (1.0 - width) / 2.0 } else { random.random_range(0.02..0.98 - width) };
        Slot { rect: Rect { left, top: 0.0, width, height: 1.3 * em * lines }, graphemes, text: None, color: None }
    };
    let mut slots: Vec<_> = (0..count).map(&mut slot).collect();
    // The boxes shrink if they must, and the height that is left goes to the gaps at random.
    let wanted: f64 = slots.iter().map(|slot| slot.rect.height).sum();
    let shrink = (0.84 / wanted).min(1.0);
    let gaps: Vec<f64> = (0..=count).map(|_| random.random_range(0.3..1.0)).collect();
    let (unit, mut top) = ((1.0 - wanted * shrink) / gaps.iter().sum::<f64>(), 0.0);
    for (Slot { rect, .. }, gap) in slots.iter_mut().zip(gaps) {
        (rect.top, rect.height) = (top + gap * unit, rect.height * shrink);
        top = rect.top + rect.height;
        // Four places are finer than a pixel, and keep the metadata short.
        *rect = [rect.left, rect.top, rect.width, rect.height].map(|value| (value * 1e4).round() / 1e4).into();
    }
    slots
}
