//! The embedded model on pictures that it did not draw. It cannot continue their backgrounds, so it adds only its ink.

use glyph_design::Area;
use glyph_nano::{Layout, Nano};
use image::{GrayImage, Luma, imageops};

use crate::picture::on_white;
use crate::sampling::to_image;
use crate::{Color, Error, Picture, Size};

/// How a canvas lies over a picture that may be larger.
#[derive(Clone, Copy)]
pub(crate) struct Overlay {
    pub canvas: Size,
    pub picture: Size,
}

impl Overlay {
    fn scale(self) -> [f32; 2] {
        [self.picture.width as f32 / self.canvas.width as f32, self.picture.height as f32 / self.canvas.height as f32]
    }

    /// The part of the picture that is under a part of the canvas.
    pub fn under(self, Area { left, top, right, bottom }: Area) -> Area {
        let [across, down] = self.scale();
        Area::around(
            [left as f32 * across, top as f32 * down, right as f32 * across, bottom as f32 * down],
            self.picture,
        )
    }

    /// Where on the canvas a pixel of the picture is.
    pub fn point(self, [x, y]: [u32; 2]) -> [f32; 2] {
        let [across, down] = self.scale();
        [(x, across, self.canvas.width), (y, down, self.canvas.height)]
            .map(|(at, scale, side)| ((at as f32 + 0.5) / scale - 0.5).clamp(0.0, (side - 1) as f32))
    }

    /// From 0 to 1. Enlarging would blur the edges, so they are steepened to match.
    fn coverage(self, stencil: &GrayImage, pixel: [u32; 2]) -> f32 {
        let [x, y] = self.point(pixel);
        let value = imageops::interpolate_bilinear(stencil, x, y).map_or(0.0, |Luma([value])| f32::from(value) / 255.0);
        ((value - 0.5) * self.scale()[0].powf(0.7).max(1.0) + 0.5).clamp(0.0, 1.0)
    }
}

fn stencil(model: &Nano, layout: &Layout, index: usize) -> Result<GrayImage, Error> {
    Ok(imageops::grayscale(&to_image(model.stencil(layout, index), layout.size, "the model")?))
}

/// Puts box `index` on the picture.
pub(crate) fn stamp(picture: &mut Picture, model: &Nano, layout: &Layout, index: usize) -> Result<(), Error> {
    let (overlay, stencil) = (Overlay { canvas: layout.size, picture: picture.size() }, stencil(model, layout, index)?);
    let area = overlay.under(Area::around(layout.boxes[index].typeset.ink, layout.size).grown(1, layout.size));
    let behind = area.pixels().step_by(7).map(|[x, y]| Color(on_white(picture.pixels[(x, y)])));
    let color = picture.space.values(layout.boxes[index].color.unwrap_or_else(|| Color::standing_out(behind)));
    area.pixels().for_each(|pixel| picture.cover(pixel, color, overlay.coverage(&stencil, pixel)));
    Ok(())
}

/// Takes away what [`stamp`] put there, and a rim wide enough to hide the letters' shapes.
pub(crate) fn erase(picture: &mut Picture, model: &Nano, layout: &Layout, index: usize) -> Result<(), Error> {
    let (overlay, stencil) = (Overlay { canvas: layout.size, picture: picture.size() }, stencil(model, layout, index)?);
    let (ink, mut widened) =
        (Area::around(layout.boxes[index].typeset.ink, layout.size), GrayImage::new(stencil.width(), stencil.height()));
    let rim = (layout.boxes[index].typeset.size as u32 / 12).clamp(2, crate::MARGIN - 2);
    for [left, top] in ink.grown(1, layout.size).pixels().filter(|&[x, y]| stencil[(x, y)][0] > 0) {
        let near = Area { left, top, right: left + 1, bottom: top + 1 }.grown(rim, layout.size);
        near.pixels().for_each(|[x, y]| widened[(x, y)] = Luma([255]));
    }
    fill(picture, overlay.under(ink.grown(rim + 1, layout.size)), |pixel| overlay.coverage(&widened, pixel) > 0.0);
    Ok(())
}

/// Fills the holes in an area from the nearest pixels in their row and their column.
pub(crate) fn fill(picture: &mut Picture, area: Area, is_hole: impl Fn([u32; 2]) -> bool) {
    let frame = area.grown(1, picture.size());
    let pixels: Vec<_> = frame.pixels().map(|pixel| (pixel, area.distance(pixel) == 0 && is_hole(pixel))).collect();
    let width = frame.size().width as usize;
    // Weighted channels, and their weight. The faint white is for a hole that has no pixel in sight.
    let mut sums = vec![[65535e-12, 65535e-12, 65535e-12, 65535e-12, 1e-12_f32]; pixels.len()];
    let rows = (0..pixels.len()).step_by(width).map(|first| (first..first + width).step_by(1));
    for line in rows.chain((0..width).map(|first| (first..pixels.len()).step_by(width))) {
        for direction in [line.clone().collect::<Vec<_>>(), line.rev().collect()] {
            let mut nearest = None;
            for (step, at) in direction.into_iter().enumerate() {
                match (pixels[at], nearest) {
                    (([x, y], false), _) => nearest = Some((step, picture.pixels[(x, y)].0)),
                    (_, Some((from, values))) => {
                        let weighted =
                            values.into_iter().chain([1]).map(|value| f32::from(value) / (step - from) as f32);
                        sums[at].iter_mut().zip(weighted).for_each(|(sum, value)| *sum += value);
                    }
                    (_, None) => {}
                }
            }
        }
    }
    for (([x, y], _), [channels @ .., weight]) in pixels.into_iter().zip(sums).filter(|((_, is_hole), _)| *is_hole) {
        picture.pixels[(x, y)].0 = channels.map(|sum| (sum / weight).round() as u16);
    }
}
