//! What is behind the text.

use std::path::Path;
use std::sync::OnceLock;

use glyph_design::{Color, Rect, Size, TableColor};
use image::imageops::FilterType;
use image::{DynamicImage, RgbImage};
use rand::seq::IteratorRandom;
use rand::{Rng, RngExt};

use crate::{DataError, Dataset, Hue, LAYERS, Motif, Scene, caption};

/// WCAG's least contrast for large text.
const READABLE: f32 = 3.0;
/// A box's background is looked at on a grid of this many points a side.
const PROBES: u32 = 12;

/// Each layer's share of each pixel, out of 255, over one period of a motif.
type Shares = Vec<[u8; LAYERS]>;

pub(crate) enum Backgrounds {
    Black,
    /// A motif's shapes are found once, and then only coloured.
    Scenes(Box<[OnceLock<Shares>; Motif::COUNT]>),
    Pictures(Dataset),
}

impl Backgrounds {
    pub fn scenes() -> Self {
        Self::Scenes(Box::default())
    }

    pub fn pictures(path: &Path) -> Result<Self, DataError> {
        let pictures = Dataset::open(path)?;
        pictures.require_captions()?;
        Ok(Self::Pictures(pictures))
    }

    /// The table's colours that stand out from nine tenths of what is behind a box, or else the one that does best. The
    /// last tenth is let go, because a few stars on a night sky would leave only murky colours.
    pub fn readable_colors(&self, picture: &RgbImage, rect: Rect) -> Vec<Color> {
        let colors = TableColor::all().map(TableColor::color);
        if matches!(self, Self::Black) {
            return colors.filter(|&color| color != Color::BLACK).collect();
        }
        let [left, top, width, height] = rect.pixels(Size::new(picture.width(), picture.height()));
        let along = |step: u32| (step as f32 + 0.5) / PROBES as f32;
        // The contrast of two colours is the ratio of their contrasts with black.
        let brightness = |index: u32| {
            let (x, y) = ((left + width * along(index % PROBES)) as u32, (top + height * along(index / PROBES)) as u32);
            Color(picture.get_pixel(x.min(picture.width() - 1), y.min(picture.height() - 1)).0).contrast(Color::BLACK)
        };
        let behind: Vec<_> = (0..PROBES * PROBES).map(brightness).collect();
        let score = |color: Color| {
            let own = color.contrast(Color::BLACK);
            let mut contrasts: Vec<_> = behind.iter().map(|&other| own.max(other) / own.min(other)).collect();
            (color, *contrasts.select_nth_unstable_by(behind.len() / 10, f32::total_cmp).1)
        };
        let scored: Vec<_> = colors.map(score).collect();
        let needed = scored.iter().map(|&(_, contrast)| contrast).fold(0.0, f32::max).min(READABLE);
        scored.into_iter().filter(|&(_, contrast)| contrast >= needed).map(|(color, _)| color).collect()
    }

    /// A picture, and its caption.
    pub fn draw(&self, Size { width, height }: Size, random: &mut impl Rng) -> Result<(RgbImage, String), DataError> {
        match self {
            Self::Black => Ok((RgbImage::new(width, height), String::new())),
            Self::Pictures(pictures) => {
                let sample = pictures.get(random.random_range(0..pictures.len()))?;
                // Cutting first keeps a long, thin picture from growing huge.
                let scale = (f64::from(sample.image.width()) / f64::from(width))
                    .min(f64::from(sample.image.height()) / f64::from(height));
                let [across, down] = [width, height].map(|side| ((f64::from(side) * scale) as u32).max(1));
                let (left, top) = ((sample.image.width() - across) / 2, (sample.image.height() - down) / 2);
                let middle = DynamicImage::from(sample.image).crop_imm(left, top, across, down);
                Ok((middle.resize_exact(width, height, FilterType::CatmullRom).into_rgb8(), sample.annotation.caption))
            }
            Self::Scenes(motifs) => {
                let motif = Motif::all().choose(random).unwrap_or(Motif::PLAIN);
                let [ground, subject] =
                    [0.8, 0.4].map(|odds| Hue::all().choose(random).filter(|_| random.random_bool(odds)));
                let scene = Scene { motif, ground, subject: subject.filter(|_| subject != ground) };
                let period = (Scene::PERIOD * height as f32).round() as u32;
                let shares = motifs[motif.index()].get_or_init(|| shares(motif, period, height));
                let (palette, pan) = (scene.palette(), random.random_range(0..period));
                let image = RgbImage::from_fn(width, height, |x, y| {
                    let layers = shares[(y * period + (x + pan) % period) as usize].iter().zip(&palette);
                    let mix = |sum: [f32; 3], (&share, color): (&u8, &[f32; 3])| {
                        [0, 1, 2].map(|it| sum[it] + f32::from(share) * color[it])
                    };
                    layers.fold([0.5; 3], mix).map(|channel| channel as u8).into()
                });
                Ok((image, caption(&scene, random)))
            }
        }
    }
}

fn shares(motif: Motif, period: u32, height: u32) -> Shares {
    let centre = |index: u32| [(index % period) as f32 + 0.5, (index / period) as f32 + 0.5];
    let point = |[x, y]: [f32; 2]| [x / period as f32 * Scene::PERIOD, y / height as f32];
    let pixel =
        |index| motif.shares(point(centre(index)), 1.0 / height as f32).map(|share| (255.0 * share + 0.5) as u8);
    (0..period * height).map(pixel).collect()
}
