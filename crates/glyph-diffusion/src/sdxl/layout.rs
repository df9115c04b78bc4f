//! From a design to tokens and regions, with no weights.

use glyph_byt5::{Clause, GlyphPrompt};
use glyph_design::{Color, Design, DesignError, Estimate, Rect, Size, TableColor, Typeset, Warning};
use glyph_unet::{CellRect, UnetConfig};

use crate::{FontTable, VaeConfig};

const SIDES: std::ops::RangeInclusive<u32> = 32..=2048;

/// What it takes to check a design for a Glyph-SDXL.
#[derive(Clone, Debug)]
pub struct SdxlCatalog {
    fonts: FontTable,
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
}

impl SdxlCatalog {
    /// For SDXL 1.0 and its fine-tunes.
    pub fn of_sdxl(fonts: FontTable) -> Self {
        Self::new(fonts, &UnetConfig::SDXL)
    }

    /// The UNet decides the default size.
    pub fn new(fonts: FontTable, unet: &UnetConfig) -> Self {
        Self { fonts, native_side: u32::from(unet.sample_size) * VaeConfig::SCALE as u32 }
    }

    /// Its fonts.
    pub fn fonts(&self) -> &FontTable {
        &self.fonts
    }

    /// Checks a design. With `grow`, a box that the UNet's coarsest level would miss is grown until it does not.
    pub fn lay_out(&self, design: &Design, grow: bool, warnings: &mut Vec<Warning>) -> Result<SdxlLayout, DesignError> {
        let size = design.size.unwrap_or(Size::new(self.native_side, self.native_side)).within(SIDES)?;
        let grid = [size.height, size.width]
            .map(|side| (side as usize).div_ceil(VaeConfig::SCALE).next_multiple_of(UnetConfig::STRIDE));
        let shown = |side: u32, cells: usize| f64::from(side) / (cells * VaeConfig::SCALE) as f64;
        let (across, down) = (shown(size.width, grid[1]), shown(size.height, grid[0]));

        let boxes = design.place(size, warnings)?;
        let mut clauses = Vec::new();
        for placed in &boxes {
            let wanted = placed.color.unwrap_or(Color::BLACK);
            let color = TableColor::nearest(wanted);
            if color.color().differs_visibly(wanted) {
                warnings.push(Warning::ColorChanged { number: placed.number, color: wanted, replacement: color });
            }
            clauses.push(Clause { text: &placed.text, color, font: self.fonts.choose(placed, warnings)? });
        }
        let prompt = GlyphPrompt::new(&clauses)?;

        let mut cells = Vec::new();
        for placed in &boxes {
            let (number, Rect { left, top, width, height }) = (placed.number, placed.rect);
            let needed = Typeset::fit(placed, &Estimate, size).needed;
            warnings.extend(needed.map(|needed| Warning::TooSmall { number, needed, canvas: size }));
            let rect = CellRect::new([left * across, top * down, width * across, height * down].into(), grid);
            if !grow && !rect.reaches_coarsest_level() {
                warnings.push(Warning::MissesCells { number });
            }
            cells.push(if grow { rect.grown(grid) } else { rect });
        }
        Ok(SdxlLayout { size, grid, caption: design.caption.clone(), prompt, cells })
    }
}
