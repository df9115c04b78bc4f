//! Changing one box of a picture, and writing a design into one.

use std::ops::ControlFlow;

use image::imageops;

use crate::checker::lay_out_for_nano;
use crate::pipeline::Model;
use crate::record::{Origin, Redraw, hash};
use crate::redraw::{Boxes, next_seed};
use crate::sampling::Observer;
use crate::stamp::{Overlay, erase, fill, stamp};
use crate::{Color, Design, Error, Options, Picture, Pipeline, Progress, Record, RgbImage, Size};

/// What becomes of a box. Whatever is not given stays as it was.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// Its new text.
    pub text: Option<String>,
    /// Its new colour.
    pub color: Option<Color>,
    /// Its new font.
    pub font: Option<String>,
}

impl Change {
    /// A design with box `number`, which counts from 1, changed.
    pub fn applied(&self, design: &Design, number: usize) -> Result<Design, Error> {
        let mut design = design.clone();
        let absent =
            Error::Options(format!("there is no box {number}: the design has {}, counted from 1", design.boxes.len()));
        let text_box = number.checked_sub(1).and_then(|index| design.boxes.get_mut(index)).ok_or(absent)?;
        text_box.text = self.text.clone().unwrap_or(text_box.text.clone());
        (text_box.color, text_box.font) = (self.color.or(text_box.color), self.font.clone().or(text_box.font.take()));
        Ok(design)
    }
}

impl Pipeline {
    /// Changes box `number` of a picture that we made, and no pixel beyond its [margin](crate::MARGIN).
    /// [`Record::options`] are the usual options. Their seed chooses the new noise, and their size is not used.
    pub fn edit(
        &self,
        mut picture: Picture,
        (number, change): (usize, &Change),
        options: &Options,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Picture, Error> {
        let old = picture.record()?;
        let (is_own, design) = (self.made(&old, options)?, change.applied(&old.design, number)?);
        let aspect = |size: Size| f64::from(size.width) / f64::from(size.height);
        let canvas = if is_own { old.size() } else { self.canvas_for(picture.size()) };
        let is_moved = |&now: &Size| (aspect(now) / aspect(old.size()) - 1.0).abs() > 0.02;
        if [picture.size(), self.canvas_for(picture.size())].iter().all(is_moved) {
            return Err(Error::Record(
                "it has been cut or turned since its design was drawn, so its boxes have moved".into(),
            ));
        }
        let mut record = self.record(&design, canvas, &Options { seed: None, ..options.clone() }, Origin::Elsewhere)?;
        let Model::Nano(model) = &self.model else {
            let seed = options.seed.unwrap_or(next_seed(xxhash_rust::xxh3::xxh3_64(old.pixels.as_bytes())));
            return self.inpaint(
                picture,
                record,
                Redraw { seed, boxes: vec![number], kept: vec![number] },
                &mut observe,
            );
        };
        let (index, overlay) = (number - 1, Overlay { canvas, picture: picture.size() });
        let (layout, warnings) =
            lay_out_for_nano(model.catalog(), &record.design, &[], &Options { size: None, ..options.clone() })?;
        picture.warnings.extend(warnings);
        if is_own && old.origin == Origin::Drawn && old.pixels == hash(&picture.to_rgb()) {
            // It knows what is behind the old text, so it draws the new design in the same look.
            record = Record { design: record.design, ..old.clone() };
            for redraw in &mut record.redraws {
                [&mut redraw.boxes, &mut redraw.kept]
                    .into_iter()
                    .for_each(|numbers| numbers.retain(|&it| it != number));
            }
            record.redraws.retain(|redraw| !redraw.kept.is_empty());
            let new = self.replay(&record, &mut observe)?.image;
            for [x, y] in self.boxes(&old)?.reach(index).union(self.boxes(&record)?.reach(index)).pixels() {
                picture.cover([x, y], wide(new[(x, y)].0), 1.0);
            }
            return Ok(recorded(picture, record));
        }
        match is_own && old.redraws.is_empty() {
            true => erase(&mut picture, model, &model.catalog().lay_out(&old.design, &mut Vec::new())?, index)?,
            false => fill(&mut picture, overlay.under(self.boxes(&record)?.areas[index].grown(2, canvas)), |_| true),
        }
        stamp(&mut picture, model, &layout, index)?;
        Ok(recorded(picture, record))
    }

    /// Writes a design's text into any picture. The caption should describe the picture, and the design's size is not used.
    pub fn write_into(
        &self,
        mut picture: Picture,
        design: &Design,
        options: &Options,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Picture, Error> {
        let record = self.record(design, self.canvas_for(picture.size()), options, Origin::Elsewhere)?;
        let all: Vec<_> = (1..=design.boxes.len()).collect();
        let Model::Nano(model) = &self.model else {
            let redraw = Redraw { seed: record.design.seed, boxes: all.clone(), kept: all };
            return self.inpaint(picture, record, redraw, &mut observe);
        };
        let (layout, warnings) =
            lay_out_for_nano(model.catalog(), &record.design, &[], &Options { size: None, ..options.clone() })?;
        picture.warnings.extend(warnings);
        all.into_iter().try_for_each(|number| stamp(&mut picture, model, &layout, number - 1))?;
        Ok(recorded(picture, record))
    }

    /// The size at which the model works on a picture: for SDXL the area that it was trained on, and otherwise the nearest
    /// that it can draw.
    fn canvas_for(&self, Size { width, height }: Size) -> Size {
        let (long, area) = (f64::from(width.max(height)), f64::from(width) * f64::from(height));
        let (scale, sides) = match &self.model {
            Model::Sdxl(_, catalog) => (f64::from(catalog.native_side()) / area.sqrt(), glyph_diffusion::SIDES),
            _ => (1.0, glyph_nano::SIDES),
        };
        let scale = scale.min(f64::from(*sides.end()) / long);
        let [width, height] =
            [width, height].map(|side| ((f64::from(side) * scale).round() as u32).max(*sides.start()));
        Size::new(width, height)
    }

    fn inpaint(
        &self,
        mut picture: Picture,
        record: Record,
        redraw: Redraw,
        observe: Observer,
    ) -> Result<Picture, Error> {
        let (canvas, boxes): (_, Boxes) = (record.size(), self.boxes(&record)?);
        let overlay = Overlay { canvas, picture: picture.size() };
        let scaled = imageops::resize(&picture.to_rgb(), canvas.width, canvas.height, imageops::CatmullRom);
        let (new, warnings): (RgbImage, _) = self.attempt((&scaled, &record), &boxes, &redraw, observe)?;
        picture.warnings.extend(warnings);
        for index in redraw.kept.iter().map(|number| number - 1) {
            for pixel in overlay.under(boxes.reach(index)).pixels() {
                let [x, y] = overlay.point(pixel);
                let color = imageops::interpolate_bilinear(&new, x, y).expect("the point is on the canvas");
                picture.cover(pixel, wide(color.0), boxes.share(index, [x, y].map(|at| at.round() as u32)));
            }
        }
        Ok(recorded(picture, record))
    }
}

fn wide(color: [u8; 3]) -> [u16; 3] {
    color.map(|value| u16::from(value) * 257)
}

fn recorded(mut picture: Picture, record: Record) -> Picture {
    picture.record = Some(record.describing(&picture.to_rgb()).to_json());
    picture
}
