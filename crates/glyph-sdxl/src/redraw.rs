//! Drawing some of a poster's boxes again, and nothing else.

use glyph_design::Area;

use crate::pipeline::Model;
use crate::record::Redraw;
use crate::sampling::{Observer, Patch};
use crate::{Error, Pipeline, Poster, Record, RgbImage, Size, Warning};

/// Drawing a box again changes no pixel that is further than this from the box, or from text that spills out of it.
pub const MARGIN: u32 = 8;

/// Where a design's boxes are.
pub(crate) struct Boxes {
    /// Each with any of its text that spills out.
    pub areas: Vec<Area>,
    pub canvas: Size,
}

impl Boxes {
    /// All that drawing box `index` again can change.
    pub fn reach(&self, index: usize) -> Area {
        self.areas[index].grown(MARGIN, self.canvas)
    }

    /// How much of a pixel comes from the new drawing of box `index`: all within it, less and less across its margin,
    /// and nothing in another box.
    pub fn share(&self, index: usize, pixel: [u32; 2]) -> f32 {
        match self.areas[index].distance(pixel) {
            0 => 1.0,
            _ if self.areas.iter().any(|other| other.distance(pixel) == 0) => 0.0,
            // Its nearest pixels are whole, since new text may be set a little to one side.
            distance => ((MARGIN + 1).saturating_sub(distance) as f32 / (MARGIN - 2) as f32).min(1.0),
        }
    }

    pub fn paste(&self, index: usize, new: &RgbImage, image: &mut RgbImage) {
        for [x, y] in self.reach(index).pixels() {
            let share = self.share(index, [x, y]);
            for (old, new) in image[(x, y)].0.iter_mut().zip(new[(x, y)].0) {
                *old = (f32::from(*old) * (1.0 - share) + f32::from(new) * share).round() as u8;
            }
        }
    }
}

/// The seed that follows one, in a sequence that never repeats and that other seeds do not share.
pub(crate) fn next_seed(seed: u64) -> u64 {
    seed.wrapping_add(0x9e37_79b9_7f4a_7c15)
}

impl Pipeline {
    pub(crate) fn boxes(&self, record: &Record) -> Result<Boxes, Error> {
        let canvas = record.size();
        let mut areas: Vec<_> =
            record.design.place(canvas, &mut Vec::new())?.iter().map(|it| Area::of(it.rect, canvas)).collect();
        if let Model::Nano(model) = &self.model {
            for (area, set) in areas.iter_mut().zip(model.catalog().lay_out(&record.design, &mut Vec::new())?.boxes) {
                *area = area.union(Area::around(set.typeset.ink, canvas));
            }
        }
        Ok(Boxes { areas, canvas })
    }

    /// The picture with new text in a redraw's boxes. Only they and their margins are fit to be used.
    pub(crate) fn attempt(
        &self,
        (picture, record): (&RgbImage, &Record),
        boxes: &Boxes,
        redraw: &Redraw,
        observe: Observer,
    ) -> Result<(RgbImage, Vec<Warning>), Error> {
        let mut takes = vec![None; boxes.areas.len()];
        for (seed, numbers) in record.redraws.iter().map(|it| (it.seed, &it.kept)).chain([(redraw.seed, &redraw.boxes)])
        {
            numbers.iter().for_each(|number| takes[number - 1] = Some(seed));
        }
        let areas = redraw.boxes.iter().map(|number| boxes.areas[number - 1]).collect();
        self.draw(
            (&record.design, &mut record.look.clone()),
            &record.options(),
            Some(&Patch { picture, areas, seed: redraw.seed, takes }),
            observe,
        )
    }

    /// Carries out a redraw whose result is settled.
    pub(crate) fn redrawn(&self, poster: Poster, redraw: Redraw, observe: Observer) -> Result<Poster, Error> {
        let Poster { mut image, mut record, .. } = poster;
        let boxes = self.boxes(&record)?;
        let (new, warnings) = self.attempt((&image, &record), &boxes, &redraw, observe)?;
        redraw.kept.iter().for_each(|number| boxes.paste(number - 1, &new, &mut image));
        record.redraws.push(redraw);
        Ok(Poster::new(image, warnings, record))
    }
}
