//! The things that a background can show. Each keeps its middle calm, because text goes there.

use std::f32::consts::TAU;

use crate::shapes::{FAR, NEAR, PALE, Pixel, STRONG, disc, heart, rectangle, sparkle, triangle, turned};
use crate::{Hue, LAYERS};

/// A drawing, and the words for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Motif(usize);

struct Row {
    words: &'static [&'static str],
    /// Ground and subject, when the caption names no colour.
    hues: [&'static str; 2],
    landscape: bool,
    draw: fn(&mut Pixel),
}

const fn landscape(draw: fn(&mut Pixel), hues: [&'static str; 2], words: &'static [&'static str]) -> Row {
    Row { words, hues, landscape: true, draw }
}

const fn pattern(draw: fn(&mut Pixel), hues: [&'static str; 2], words: &'static [&'static str]) -> Row {
    Row { words, hues, landscape: false, draw }
}

/// When a caption names two, the earlier row is drawn.
const ROWS: [Row; 17] = [
    landscape(mountains, ["purple", "pink"], &["mountains", "mountain", "peaks", "alps", "hiking"]),
    landscape(city, ["navy", "gold"], &["city", "skyline", "buildings", "town", "urban"]),
    landscape(forest, ["mint", "white"], &["forest", "trees", "pines", "woods", "camping"]),
    landscape(waves, ["teal", "white"], &["waves", "sea", "ocean", "beach", "water", "surf"]),
    pattern(balloons, ["cream", "red"], &["balloons", "balloon", "birthday"]),
    pattern(flowers, ["mint", "pink"], &["flowers", "flower", "floral", "garden", "spring", "blossom"]),
    pattern(hearts, ["pink", "red"], &["hearts", "heart", "love", "valentine", "wedding"]),
    pattern(bunting, ["cream", "red"], &["bunting", "flags", "festival", "fair", "market"]),
    pattern(confetti, ["purple", "gold"], &["confetti", "party", "celebration", "carnival"]),
    pattern(snow, ["blue", "white"], &["snow", "winter", "snowflakes", "christmas"]),
    landscape(sunrise, ["orange", "yellow"], &["sunrise", "sunset", "sun", "dawn", "hills", "summer"]),
    pattern(stars, ["navy", "gold"], &["stars", "night", "moon", "starry", "space"]),
    pattern(clouds, ["light blue", "white"], &["clouds", "cloud", "cloudy"]),
    landscape(rays, ["yellow", "red"], &["rays", "sunburst", "burst", "circus", "sale"]),
    pattern(stripes, ["black", "yellow"], &["stripes", "striped", "lines"]),
    pattern(dots, ["cream", "orange"], &["dots", "circles", "dotted", "bubbles", "halftone"]),
    landscape(|_| {}, ["blue", "white"], &["gradient", "plain"]),
];

impl Motif {
    /// How many there are.
    pub const COUNT: usize = ROWS.len();
    /// Bare sky, for a caption that names nothing.
    pub const PLAIN: Self = Self(Self::COUNT - 1);

    /// All of them, in the order of their indices.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// Its number.
    pub fn index(self) -> usize {
        self.0
    }

    /// What captions call it; the first is its name.
    pub fn words(self) -> &'static [&'static str] {
        ROWS[self.0].words
    }

    /// Each layer's share of the pixel of `size` centred `at` a point, both in heights of the canvas.
    pub fn shares(self, at: [f32; 2], size: f32) -> [f32; LAYERS] {
        let mut pixel = Pixel::new(at, size);
        (ROWS[self.0].draw)(&mut pixel);
        pixel.shares
    }

    pub(crate) fn usual_hues(self) -> (Hue, Hue) {
        ROWS[self.0].hues.map(Hue::named).into()
    }

    pub(crate) fn is_landscape(self) -> bool {
        ROWS[self.0].landscape
    }
}

fn either(die: f32) -> usize {
    if die < 0.55 { STRONG } else { PALE }
}

fn mountains(pixel: &mut Pixel) {
    for peak in pixel.row(4, 0.72, 0.3, 1) {
        let slope = triangle(peak.offset, 1.15, 1.0);
        let snow_line = peak.offset[1] - 0.05 - 0.6 * ((peak.offset[0] + 0.02).rem_euclid(0.05) - 0.025).abs();
        pixel.paint(FAR, slope);
        pixel.paint(PALE, slope.max(snow_line));
    }
    for peak in pixel.row(3, 0.87, 0.15, 2) {
        pixel.paint(NEAR, triangle(peak.offset, 2.0, 1.0));
    }
}

fn city(pixel: &mut Pixel) {
    pixel.paint(PALE, disc(pixel.from([0.98, 0.11]), 0.045));
    for tower in pixel.row(13, 1.0, 0.0, 3) {
        pixel.paint(FAR, rectangle(tower.offset, [0.05, 0.16 + 0.15 * tower.dice[0]]));
    }
    for tower in pixel.row(10, 1.0, 0.0, 4) {
        let floors = (2.0 + 4.0 * tower.dice[0]).floor();
        pixel.paint(NEAR, rectangle(tower.offset, [0.066, 0.045 * floors + 0.015]));
        let [x, y] = tower.offset;
        let (floor, side) = ((-y / 0.045).floor(), x.signum());
        if floor < floors && (tower.dice[1] * 37.0 + floor * 0.37 + side * 0.21).fract() < 0.65 {
            pixel.paint(STRONG, rectangle([x.abs() - 0.026, y + 0.045 * (floor + 0.5)], [0.012, 0.012]));
        }
    }
}

fn forest(pixel: &mut Pixel) {
    pixel.paint(STRONG, disc(pixel.from([0.52, 0.11]), 0.055));
    for (layer, count, tips, ground) in [(FAR, 11, 0.74, 0.9), (NEAR, 7, 0.8, 0.965)] {
        pixel.paint(layer, pixel.below_wave(ground, 0.01, 2, 1.0));
        for tree in pixel.row(count, tips, 0.35, count as u32) {
            let [x, y] = tree.offset;
            let tiers = [0.0, 1.0, 2.0].map(|tier| triangle([x, y - 0.035 * tier], 0.55, 0.07 + 0.018 * tier));
            pixel.paint(layer, tiers.into_iter().fold(rectangle([x, y - 0.25], [0.009, 0.1]), f32::min));
        }
    }
}

fn waves(pixel: &mut Pixel) {
    for (layer, level, crests, phase) in [(FAR, 0.79, 4, 0.0), (NEAR, 0.9, 3, 2.0)] {
        pixel.paint(PALE, pixel.below_wave(level - 0.018, 0.028, crests, phase + 0.3));
        pixel.paint(layer, pixel.below_wave(level, 0.024, crests, phase));
    }
}

fn balloons(pixel: &mut Pixel) {
    for (count, level, salt) in [(7, 0.07, 5), (6, 0.87, 6)] {
        for balloon in pixel.row(count, level, 0.35, salt) {
            let (radius, [x, y]) =
                (0.048 + 0.018 * balloon.dice[0], turned(balloon.offset, 0.5 * balloon.dice[1] - 0.25));
            let layer = [STRONG, NEAR, STRONG, PALE][(balloon.dice[2] * 4.0) as usize];
            pixel.paint(FAR, rectangle([x, y - radius - 0.05], [0.003, 0.045]));
            pixel.paint(layer, disc([x, y * 0.85], radius).min(triangle([x, y - 1.1 * radius], 0.6, 0.018)));
        }
    }
}

fn flowers(pixel: &mut Pixel) {
    for (count, level, salt) in [(8, 0.05, 8), (7, 0.92, 7)] {
        for flower in pixel.row(count, level, 0.3, salt) {
            let (size, turn) = (0.026 + 0.012 * flower.dice[0], TAU * flower.dice[1]);
            let [along, across] = turned(flower.offset, turn + 0.6);
            pixel.paint(NEAR, disc([along - 2.0 * size, across.abs() + 0.7 * size], 1.2 * size));
            let petals = (0..5).map(|petal| turned(flower.offset, turn + petal as f32 * TAU / 5.0));
            pixel.paint(STRONG, petals.map(|[x, y]| disc([x - size, y], 0.7 * size)).fold(f32::MAX, f32::min));
            pixel.paint(PALE, disc(flower.offset, 0.6 * size));
        }
    }
}

fn hearts(pixel: &mut Pixel) {
    for site in pixel.grid(9, 0.35, 1) {
        let shape = heart(turned(site.offset, site.dice[0] - 0.5), 0.014 + 0.016 * site.outwardness());
        match site.outwardness() > 0.7 {
            true => pixel.paint(if site.dice[1] < 0.7 { STRONG } else { NEAR }, shape),
            false => pixel.tint(FAR, shape, 0.35),
        }
    }
}

fn bunting(pixel: &mut Pixel) {
    let string = |x: f32| 0.035 + 0.03 * (x * 2.0 * TAU / 1.5).cos();
    for flag in pixel.row(15, 0.0, 0.0, 10) {
        let hanging = [flag.offset[0], string(pixel.at[0]) + 0.095 - pixel.at[1]];
        pixel.paint([STRONG, NEAR, PALE][(flag.centre[0] * 10.0 + 15.0) as usize % 3], triangle(hanging, 0.45, 0.095));
    }
    pixel.paint(NEAR, (pixel.at[1] - string(pixel.at[0])).abs() - 0.004);
    for (layer, level, salt) in [(FAR, 0.99, 11), (STRONG, 1.025, 12)] {
        pixel.row(12, level, 0.0, salt).iter().for_each(|scallop| pixel.paint(layer, disc(scallop.offset, 0.07)));
    }
}

fn confetti(pixel: &mut Pixel) {
    for scrap in pixel.grid(17, 0.5, 2).filter(|scrap| scrap.outwardness() > 0.55 + 0.35 * scrap.dice[0]) {
        let strip = rectangle(turned(scrap.offset, 40.0 * scrap.dice[1]), [0.022, 0.009]);
        pixel.paint(either(scrap.dice[2]), if scrap.dice[1] < 0.35 { disc(scrap.offset, 0.013) } else { strip });
    }
}

fn snow(pixel: &mut Pixel) {
    for flake in pixel.grid(13, 0.6, 3) {
        let opacity = if flake.centre[1] < 0.2 { 1.0 } else { 0.2 };
        pixel.tint(STRONG, disc(flake.offset, 0.007 + 0.008 * flake.dice[0]), opacity);
    }
    pixel.paint(PALE, pixel.below_wave(0.88, 0.03, 2, 0.5));
    pixel.paint(STRONG, pixel.below_wave(0.93, 0.025, 1, 3.5));
}

fn sunrise(pixel: &mut Pixel) {
    let sun = pixel.from([0.75, 0.88]);
    [0.42, 0.32, 0.23].into_iter().for_each(|radius| pixel.tint(PALE, disc(sun, radius), 0.25));
    pixel.paint(STRONG, disc(sun, 0.14));
    pixel.paint(FAR, pixel.below_wave(0.85, 0.035, 2, 1.2));
    pixel.paint(NEAR, pixel.below_wave(0.93, 0.03, 1, 0.3));
}

fn stars(pixel: &mut Pixel) {
    let moon = pixel.from([0.97, 0.11]);
    for star in pixel.grid(10, 0.6, 4).filter(|star| disc([star.centre[0] - 0.97, star.centre[1] - 0.11], 0.1) > 0.0) {
        match star.outwardness() > 0.62 && star.dice[0] < 0.65 {
            true => pixel.paint(STRONG, sparkle(star.offset, 0.02 + 0.016 * star.dice[1])),
            false => pixel.tint(PALE, disc(star.offset, 0.006), 0.15 + 0.7 * star.outwardness().powi(2).min(1.0)),
        }
    }
    pixel.paint(PALE, disc(moon, 0.06).max(-disc([moon[0] + 0.028, moon[1] + 0.016], 0.052)));
    pixel.paint(NEAR, pixel.below_wave(0.93, 0.025, 2, 0.0));
}

fn clouds(pixel: &mut Pixel) {
    for cloud in pixel.row(3, 0.12, 0.15, 13) {
        let [x, y] = cloud.offset.map(|it| it / (0.8 + 0.4 * cloud.dice[0]));
        let puffs = [(-0.07, 0.035), (-0.015, 0.055), (0.05, 0.042), (0.095, 0.026)];
        let shape = puffs.map(|(across, radius)| disc([x - across, y + radius - 0.03], radius));
        pixel.paint(STRONG, shape.into_iter().fold(rectangle([x - 0.012, y - 0.015], [0.083, 0.015]), f32::min));
    }
    for (layer, level, count) in [(PALE, 0.95, 7), (STRONG, 1.02, 8)] {
        let puffs = pixel.row(count, level, 0.25, count as u32);
        pixel.paint(
            layer,
            puffs.map(|puff| disc(puff.offset, 0.115 + 0.03 * puff.dice[0])).into_iter().fold(f32::MAX, f32::min),
        );
    }
}

fn rays(pixel: &mut Pixel) {
    let [x, y] = pixel.from([0.75, 0.5]);
    let (radius, sector) = (disc([x, y], 0.0), TAU / 14.0);
    let angle = (y.atan2(x) + sector / 2.0).rem_euclid(sector) - sector / 2.0;
    pixel.tint(FAR, (angle.abs() - sector / 4.0) * radius, (radius * 2.2 - 0.25).clamp(0.0, 0.9));
    pixel.paint(STRONG, 0.47 - y.abs());
}

fn stripes(pixel: &mut Pixel) {
    let [x, y] = pixel.at;
    let stripe = (((x + y).rem_euclid(0.15) - 0.075).abs() - 0.0375) * 0.5_f32.sqrt();
    pixel.tint(FAR, stripe, 0.25);
    pixel.paint(NEAR, 0.41 - (y - 0.5).abs());
    pixel.paint(STRONG, stripe.max(0.41 - (y - 0.5).abs()));
}

fn dots(pixel: &mut Pixel) {
    for dot in pixel.grid(18, 0.0, 5).filter(|dot| dot.outwardness() > 0.5) {
        let layer = if dot.outwardness() > 0.7 { STRONG } else { FAR };
        pixel.paint(layer, disc(dot.offset, 0.062 * (dot.outwardness() - 0.4)));
    }
}
