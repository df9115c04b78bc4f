//! Which tokens each cell of the latent may attend to.

use std::collections::BTreeMap;
use std::ops::Range;

use glyph_design::{Rect, Size};
use glyph_nn::{Region, Regions};

use crate::UnetConfig;

/// The latent cells of one box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellRect {
    /// From the top.
    pub rows: Range<usize>,
    /// From the left.
    pub columns: Range<usize>,
}

impl CellRect {
    /// Rounds as the authors do, which the weights depend on: the size apart from the position, not the far edge.
    pub fn new(rect: Rect, [rows, columns]: [usize; 2]) -> Self {
        let axis = |start: f64, length: f64, side: usize| {
            let cells = |fraction: f64| (fraction * side as f64 + 0.5) as usize;
            let first = cells(start).min(side - 1);
            first..(first + cells(length).clamp(1, side)).min(side)
        };
        Self { rows: axis(rect.top, rect.height, rows), columns: axis(rect.left, rect.width, columns) }
    }

    /// For an image of `size`, on a grid of cells of `scale` pixels that may reach past it.
    pub fn within(Rect { left, top, width, height }: Rect, size: Size, grid: [usize; 2], scale: usize) -> Self {
        let shown = |side: u32, cells: usize| f64::from(side) / (cells * scale) as f64;
        let (across, down) = (shown(size.width, grid[1]), shown(size.height, grid[0]));
        Self::new([left * across, top * down, width * across, height * down].into(), grid)
    }

    /// Whether the coarsest level, which has most of the blocks, sees the box.
    pub fn reaches_coarsest_level(&self) -> bool {
        [&self.rows, &self.columns].iter().all(|span| span.start.next_multiple_of(UnetConfig::STRIDE) < span.end)
    }

    /// The box, grown to the nearest row and column that the coarsest level samples.
    pub fn grown(&self, [rows, columns]: [usize; 2]) -> Self {
        let grow = |span: &Range<usize>, side: usize| {
            let middle = (span.start + span.end - 1 + UnetConfig::STRIDE) / 2;
            let sampled = middle.min(side - 1) / UnetConfig::STRIDE * UnetConfig::STRIDE;
            span.start.min(sampled)..span.end.max(sampled + 1)
        };
        Self { rows: grow(&self.rows, rows), columns: grow(&self.columns, columns) }
    }
}

/// A cell in no box sees the caption. Any other sees the tokens of the boxes that it is in, and no caption.
#[derive(Clone, Debug)]
pub struct RegionMap {
    /// The latent's rows and columns.
    pub grid: [usize; 2],
    /// The caption's tokens.
    pub caption: Range<usize>,
    /// Each box's cells and tokens.
    pub boxes: Vec<(CellRect, Range<usize>)>,
}

impl RegionMap {
    /// The regions of a level, whose cells each copy the latent cell at their top left corner.
    pub fn at_level(&self, level: usize) -> Regions {
        let [rows, columns] = self.grid.map(|side| side >> level);
        let mut cells_by_owners = BTreeMap::<Vec<usize>, Vec<usize>>::new();
        for cell in 0..rows * columns {
            let (row, column) = ((cell / columns) << level, (cell % columns) << level);
            let owns = |&index: &usize| {
                self.boxes[index].0.rows.contains(&row) && self.boxes[index].0.columns.contains(&column)
            };
            cells_by_owners.entry((0..self.boxes.len()).filter(owns).collect()).or_default().push(cell);
        }
        Regions::new(cells_by_owners.into_iter().map(|(owners, queries)| {
            let mut keys: Vec<_> = owners.iter().flat_map(|&index| self.boxes[index].1.clone()).collect();
            keys.dedup();
            Region { queries, keys: if owners.is_empty() { self.caption.clone().collect() } else { keys } }
        }))
    }
}
