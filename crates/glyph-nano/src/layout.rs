//! A design, checked against a model's catalog and typeset with its metrics.

use glyph_design::{Color, Design, DesignError, PlacedBox, Size, Typeset, Warning, nearest_names};

use crate::Catalog;
use crate::sheet::CELL;

const DEFAULT_SIZE: Size = Size::new(512, 512);
pub(crate) const SIDES: std::ops::RangeInclusive<u32> = 16..=1024;
const CHARACTER_LIMIT: usize = 4000;

/// One box, ready to draw.
#[derive(Clone, Debug)]
pub struct SetBox {
    /// Among the catalog's fonts.
    pub font: usize,
    /// Without one, a colour that contrasts with the background.
    pub color: Option<Color>,
    /// Where each character goes.
    pub typeset: Typeset,
}

/// A design that the model can draw.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The canvas.
    pub size: Size,
    /// Describes the background.
    pub caption: String,
    /// The design's boxes.
    pub boxes: Vec<SetBox>,
}

/// The shape of the image being denoised, whose sides are rounded up to whole cells.
pub(crate) fn whole_cells(size: Size) -> [usize; 4] {
    let [height, width] = [size.height, size.width].map(|side| (side as usize).next_multiple_of(CELL));
    [1, height, width, 3]
}

impl Layout {
    /// That of the image being denoised.
    pub fn shape(&self) -> [usize; 4] {
        whole_cells(self.size)
    }
}

impl Catalog {
    /// Checks a design and lays it out. It needs no weights.
    pub fn lay_out(&self, design: &Design, warnings: &mut Vec<Warning>) -> Result<Layout, DesignError> {
        let size = design.size.unwrap_or(DEFAULT_SIZE).within(SIDES)?;
        let placed = design.place(size, warnings)?;
        let lengths = placed.iter().map(|placed| placed.text.chars().count());
        let totals: Vec<_> =
            lengths.scan(0, |total, length| Some(std::mem::replace(total, *total + length) + length)).collect();
        if let Some(index) = totals.iter().position(|&total| total > CHARACTER_LIMIT) {
            let needed = totals[totals.len() - 1];
            return Err(DesignError::TooLong { number: index + 1, needed, limit: CHARACTER_LIMIT, unit: "characters" });
        }
        let boxes =
            placed.into_iter().map(|placed| self.lay_out_box(placed, size, warnings)).collect::<Result<_, _>>()?;
        Ok(Layout { size, caption: design.caption.clone(), boxes })
    }

    fn lay_out_box(
        &self,
        mut placed: PlacedBox,
        canvas: Size,
        warnings: &mut Vec<Warning>,
    ) -> Result<SetBox, DesignError> {
        // Pasted text brings soft hyphens and zero-width marks, which nobody sees and which draw nothing.
        placed
            .text
            .retain(|character| !matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}'));
        let (number, font) = (placed.number, self.font_of(&placed, warnings)?);
        let metrics = &self.fonts[font];
        if let Some(character) = metrics.lacks(&placed.text) {
            return Err(DesignError::UnknownCharacter { number, character, font: metrics.name.clone() });
        }
        let typeset = Typeset::fit(&placed, metrics, canvas);
        if typeset.characters.is_empty() {
            return Err(DesignError::NoText { number });
        }
        if !typeset.fits(canvas) {
            return Err(DesignError::Overflow { number });
        }
        warnings.extend(typeset.needed.map(|needed| Warning::TooSmall { number, needed, canvas }));
        Ok(SetBox { font, color: placed.color, typeset })
    }

    fn font_of(&self, placed: &PlacedBox, warnings: &mut Vec<Warning>) -> Result<usize, DesignError> {
        let usual = self.fonts.iter().position(|metrics| metrics.lacks(&placed.text).is_none()).unwrap_or(0);
        let Some(font) = placed.font.clone() else { return Ok(usual) };
        let (number, names) = (placed.number, self.fonts.iter().map(|metrics| metrics.name.as_str()));
        if let Some(index) = names.clone().position(|name| name.eq_ignore_ascii_case(font.trim())) {
            return Ok(index);
        }
        if !["en-", "cn-", "jp-", "kr-"].iter().any(|prefix| font.starts_with(prefix)) {
            return Err(DesignError::UnknownFont { number, nearest: nearest_names(&font, names, 5), font });
        }
        // One of the authors' fonts. Its name may still say what kind it is, as "en-Poppins-Italic" does.
        let index = names.clone().position(|name| font.to_lowercase().contains(name)).unwrap_or(usual);
        warnings.push(Warning::FontReplaced { number, font, replacement: self.fonts[index].name.clone() });
        Ok(index)
    }
}
