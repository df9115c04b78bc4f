//! A design, checked against a model's catalog and typeset with its metrics.

use glyph_design::{
    Color, Design, DesignError, FontChain, PlacedBox, Rect, Size, Typeset, Warning, find_name, nearest_names,
};
use glyph_nn::gaussian_noise;

use crate::Catalog;
use crate::sheet::CELL;

const DEFAULT_SIZE: Size = Size::new(512, 512);
/// The sides of the canvases that the small models are trained on, and at which they letter a photograph, in pixels.
pub const SIDES: std::ops::RangeInclusive<u32> = 16..=1024;
/// The embedded model draws each cell alone, so it can go further.
const POSTER_SIDES: std::ops::RangeInclusive<u32> = 16..=2048;
const CHARACTER_LIMIT: usize = 4000;
/// The share of its size that text may lose when it is drawn again.
const NUDGE: f32 = 0.1;

/// One box, ready to draw.
#[derive(Clone, Debug)]
pub struct SetBox {
    /// On the canvas.
    pub rect: Rect,
    /// Among the catalog's fonts.
    pub font: usize,
    /// Each character's, which is another where that one lacks it.
    pub fonts: Vec<usize>,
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
        self.lay_out_takes(design, &[], warnings)
    }

    /// The same, with the seed of each box that has been drawn again. Noise alone hardly changes what this model draws, so
    /// that seed also sets the text a little smaller, and up to a pixel to one side.
    pub fn lay_out_takes(
        &self,
        design: &Design,
        takes: &[Option<u64>],
        warnings: &mut Vec<Warning>,
    ) -> Result<Layout, DesignError> {
        let size = design.size.unwrap_or(DEFAULT_SIZE).within(POSTER_SIDES)?;
        let placed = design.place(size, warnings)?;
        let lengths = placed.iter().map(|placed| placed.text.chars().count());
        let totals: Vec<_> =
            lengths.scan(0, |total, length| Some(std::mem::replace(total, *total + length) + length)).collect();
        if let Some(index) = totals.iter().position(|&total| total > CHARACTER_LIMIT) {
            let needed = totals[totals.len() - 1];
            return Err(DesignError::TooLong { number: index + 1, needed, limit: CHARACTER_LIMIT, unit: "characters" });
        }
        let takes = takes.iter().copied().chain(std::iter::repeat(None));
        let boxes = placed.into_iter().zip(takes).map(|(placed, take)| self.lay_out_box(placed, take, size, warnings));
        let boxes = boxes.collect::<Result<_, _>>()?;
        Ok(Layout { size, caption: design.composed_caption(), boxes })
    }

    fn lay_out_box(
        &self,
        mut placed: PlacedBox,
        take: Option<u64>,
        canvas: Size,
        warnings: &mut Vec<Warning>,
    ) -> Result<SetBox, DesignError> {
        // Pasted text brings soft hyphens and zero-width marks, which nobody sees and which draw nothing.
        placed
            .text
            .retain(|character| !matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}'));
        let (number, chain) = (placed.number, self.chain(&placed, warnings)?);
        if let Some(character) = placed.text.chars().find(|&character| chain.font_of(character).is_none()) {
            return Err(DesignError::UnknownCharacter { number, character });
        }
        let mut typeset = Typeset::fit(&placed, &chain, canvas);
        if typeset.characters.is_empty() {
            return Err(DesignError::NoText { number });
        }
        if !typeset.fits(canvas) {
            return Err(DesignError::Overflow { number });
        }
        warnings.extend(typeset.needed.map(|needed| Warning::TooSmall { number, needed, canvas }));
        if let Some(seed) = take {
            let [smaller, right] = gaussian_noise(seed, 2).try_into().expect("two were drawn");
            typeset = typeset.nudged(&chain, (NUDGE * typeset.size * smaller.tanh().abs()).ceil(), right.tanh());
        }
        let fonts = typeset.characters.iter().filter_map(|placed| chain.font_of(placed.character)).collect();
        Ok(SetBox { rect: placed.rect, font: chain.first(), fonts, color: placed.color, typeset })
    }

    fn chain(&self, placed: &PlacedBox, warnings: &mut Vec<Warning>) -> Result<FontChain<'_>, DesignError> {
        let starting_at = |chosen| FontChain::new(&self.fonts, chosen, &placed.text, placed.language);
        let Some(font) = placed.font.clone() else { return Ok(starting_at(None)) };
        let (number, names) = (placed.number, self.fonts.iter().map(|metrics| metrics.name.as_str()));
        if let Some(index) = find_name(&font, names.clone()) {
            return Ok(starting_at(Some(index)));
        }
        let lower = font.trim().to_lowercase();
        if !["en-", "cn-", "jp-", "kr-"].iter().any(|prefix| lower.starts_with(prefix)) {
            return Err(DesignError::UnknownFont { number, nearest: nearest_names(&font, names, 5), font });
        }
        // One of the authors' fonts. A Latin one's name may still say what kind it is, as "en-Poppins-Italic" does.
        let chain = starting_at(names.clone().position(|it| lower.starts_with("en-") && lower.contains(it)));
        warnings.push(Warning::FontReplaced { number, font, replacement: self.fonts[chain.first()].name.clone() });
        Ok(chain)
    }
}
