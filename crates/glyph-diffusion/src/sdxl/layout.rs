//! From a design to tokens and regions.

use std::ops::Range;

use glyph_byt5::GlyphPrompt;
use glyph_design::{Color, Design, DesignError, Estimate, Size, Typeset, Warning};
use glyph_unet::{CellRect, RegionMap, UnetConfig};

use crate::{FontTable, VaeConfig};

/// The sides of the images that it draws, in pixels.
pub const SIDES: std::ops::RangeInclusive<u32> = 32..=2048;

/// What it takes to check a design for a Glyph-SDXL.
#[derive(Clone, Debug)]
pub struct SdxlCatalog {
    /// Without glyph weights there are none.
    fonts: Option<FontTable>,
    native_side: u32,
}

/// A design that Glyph-SDXL can draw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SdxlLayout {
    /// The image's.
    pub size: Size,
    /// The latent's rows and columns. It covers the image, and a little more where the UNet's stride requires.
    pub grid: [usize; 2],
    /// Describes the background.
    pub caption: String,
    /// Describes the boxes.
    pub prompt: GlyphPrompt,
    /// Each box's cells.
    pub cells: Vec<CellRect>,
}

impl SdxlLayout {
    /// That of the latent.
    pub fn shape(&self) -> [usize; 4] {
        [1, self.grid[0], self.grid[1], UnetConfig::CHANNELS]
    }

    /// The pixels that the latent covers.
    pub(super) fn canvas(&self) -> Size {
        let [height, width] = self.grid.map(|cells| (cells * VaeConfig::SCALE) as u32);
        Size::new(width, height)
    }

    /// For a caption's `first` tokens, followed by glyph tokens of which each box has a span.
    pub(super) fn regions(&self, first: usize, spans: &[Range<usize>]) -> RegionMap {
        let boxes = self.cells.iter().cloned().zip(spans.iter().map(|span| first + span.start..first + span.end));
        RegionMap { grid: self.grid, caption: 0..first, boxes: boxes.collect() }
    }
}

impl SdxlCatalog {
    /// For SDXL 1.0 and its fine-tunes.
    pub fn of_sdxl(fonts: FontTable) -> Self {
        Self::new(Some(fonts), &UnetConfig::SDXL)
    }

    /// The UNet decides the default size.
    pub fn new(fonts: Option<FontTable>, unet: &UnetConfig) -> Self {
        Self { fonts, native_side: u32::from(unet.sample_size) * VaeConfig::SCALE as u32 }
    }

    /// The side of the square that it was trained on, in pixels.
    pub fn native_side(&self) -> u32 {
        self.native_side
    }

    /// The names of its fonts.
    pub fn fonts(&self) -> impl Iterator<Item = &str> {
        self.fonts.iter().flat_map(FontTable::names)
    }

    /// Checks a design. With `grow`, a box that the UNet's coarsest level would miss is grown until it does not.
    pub fn lay_out(&self, design: &Design, grow: bool, warnings: &mut Vec<Warning>) -> Result<SdxlLayout, DesignError> {
        let size = design.size.unwrap_or(Size::new(self.native_side, self.native_side)).within(SIDES)?;
        let grid = [size.height, size.width]
            .map(|side| (side as usize).div_ceil(VaeConfig::SCALE).next_multiple_of(UnetConfig::STRIDE));
        let boxes = design.place(size, warnings)?;
        let prompt = match &self.fonts {
            Some(fonts) => fonts.prompt(&boxes, Color::BLACK, warnings)?,
            None if boxes.is_empty() => GlyphPrompt::new(&[])?,
            None => return Err(DesignError::NoGlyphWeights),
        };

        let mut cells = Vec::new();
        for placed in &boxes {
            let (number, needed) = (placed.number, Typeset::fit(placed, &Estimate, size).needed);
            warnings.extend(needed.map(|needed| Warning::TooSmall { number, needed, canvas: size }));
            let rect = CellRect::within(placed.rect, size, grid, VaeConfig::SCALE);
            if !grow && !rect.reaches_coarsest_level() {
                warnings.push(Warning::MissesCells { number });
            }
            cells.push(if grow { rect.grown(grid) } else { rect });
        }
        Ok(SdxlLayout { size, grid, caption: design.caption.clone(), prompt, cells })
    }
}
