//! Rectangles of whole pixels.

use crate::{Rect, Size};

/// Whole pixels of a canvas: `left..right` and `top..bottom`. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    /// The first column.
    pub left: u32,
    /// The first row.
    pub top: u32,
    /// The column after the last.
    pub right: u32,
    /// The row after the last.
    pub bottom: u32,
}

impl Area {
    /// All of a canvas.
    pub fn whole(canvas: Size) -> Self {
        Self { left: 0, top: 0, right: canvas.width, bottom: canvas.height }
    }

    /// The pixels of the canvas that `[left, top, right, bottom]` touches, or else the nearest.
    pub fn around([left, top, right, bottom]: [f32; 4], canvas: Size) -> Self {
        let span = |from: f32, to: f32, side: u32| {
            let first = (from as u32).min(side - 1);
            (first, (to.ceil() as u32).clamp(first + 1, side))
        };
        let ((left, right), (top, bottom)) = (span(left, right, canvas.width), span(top, bottom, canvas.height));
        Self { left, top, right, bottom }
    }

    /// The pixels that a box touches.
    pub fn of(rect: Rect, canvas: Size) -> Self {
        let [left, top, width, height] = rect.pixels(canvas);
        Self::around([left, top, left + width, top + height], canvas)
    }

    /// With `margin` more on each side, as far as the canvas goes.
    pub fn grown(self, margin: u32, canvas: Size) -> Self {
        let (left, top) = (self.left.saturating_sub(margin), self.top.saturating_sub(margin));
        Self {
            left,
            top,
            right: canvas.width.min(self.right + margin),
            bottom: canvas.height.min(self.bottom + margin),
        }
    }

    /// The smallest area that has both.
    pub fn union(self, other: Self) -> Self {
        let (left, top) = (self.left.min(other.left), self.top.min(other.top));
        Self { left, top, right: self.right.max(other.right), bottom: self.bottom.max(other.bottom) }
    }

    /// Whether they share a pixel.
    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    /// The least margin that would take in a pixel: 0 for one inside.
    pub fn distance(self, [x, y]: [u32; 2]) -> u32 {
        let along = |at: u32, from: u32, to: u32| from.saturating_sub(at).max((at + 1).saturating_sub(to));
        along(x, self.left, self.right).max(along(y, self.top, self.bottom))
    }

    /// Its width and height.
    pub fn size(self) -> Size {
        Size::new(self.right - self.left, self.bottom - self.top)
    }

    /// Each `[x, y]`, row by row.
    pub fn pixels(self) -> impl Iterator<Item = [u32; 2]> + Clone {
        (self.top..self.bottom).flat_map(move |y| (self.left..self.right).map(move |x| [x, y]))
    }
}
