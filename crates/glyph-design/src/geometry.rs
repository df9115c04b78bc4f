use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::DesignError;

/// A size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Across.
    pub width: u32,
    /// Down.
    pub height: u32,
}

impl Size {
    /// Width first.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// Requires both sides to be in a model's range.
    pub fn within(self, sides: RangeInclusive<u32>) -> Result<Self, DesignError> {
        match sides.contains(&self.width) && sides.contains(&self.height) {
            true => Ok(self),
            false => Err(DesignError::SizeRange { size: self, least: *sides.start(), most: *sides.end() }),
        }
    }
}

impl From<(u32, u32)> for Size {
    fn from((width, height): (u32, u32)) -> Self {
        Self { width, height }
    }
}

impl FromStr for Size {
    type Err = DesignError;

    fn from_str(text: &str) -> Result<Self, DesignError> {
        let sides = text.split_once(['x', 'X', '×']);
        let size =
            sides.and_then(|(width, height)| Some(Self::new(width.trim().parse().ok()?, height.trim().parse().ok()?)));
        size.ok_or_else(|| DesignError::SizeSyntax(text.into()))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A rectangle in fractions of the canvas, measured from its top left corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    /// Its left edge.
    pub left: f64,
    /// Its top edge.
    pub top: f64,
    /// Across.
    pub width: f64,
    /// Down.
    pub height: f64,
}

impl From<[f64; 4]> for Rect {
    fn from([left, top, width, height]: [f64; 4]) -> Self {
        Self { left, top, width, height }
    }
}

impl Rect {
    /// `[left, top, width, height]` in pixels.
    pub fn pixels(self, canvas: Size) -> [f32; 4] {
        let (across, down) = (f64::from(canvas.width), f64::from(canvas.height));
        [self.left * across, self.top * down, self.width * across, self.height * down].map(|value| value as f32)
    }

    /// The part of box `number` that is on the canvas.
    pub(crate) fn on_canvas(self, number: usize) -> Result<Self, DesignError> {
        // Numbers this large are pixels or percentages, and cutting them to the canvas would hide the mistake.
        if ![self.left, self.top, self.width, self.height].iter().all(|value| value.abs() <= 2.0) {
            return Err(DesignError::NotFractions { number });
        }
        if self.width <= 0.0 || self.height <= 0.0 {
            return Err(DesignError::NoArea { number });
        }
        let cut = |start: f64, length: f64| match start >= 0.0 && start + length <= 1.0 + 1e-6 && start < 1.0 {
            true => (start, length),
            false => (start.max(0.0), (start + length).min(1.0) - start.max(0.0)),
        };
        let ((left, width), (top, height)) = (cut(self.left, self.width), cut(self.top, self.height));
        if width > 0.0 && height > 0.0 {
            Ok(Self { left, top, width, height })
        } else {
            Err(DesignError::OffCanvas { number })
        }
    }
}
