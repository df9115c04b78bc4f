//! Flat shapes as signed distances, negative inside, and one pixel that they are painted on.

use std::f32::consts::TAU;

use crate::{LAYERS, Scene};

/// A point in heights of the canvas; y points down.
pub type Point = [f32; 2];

pub const FAR: usize = 2;
pub const NEAR: usize = 3;
pub const STRONG: usize = 4;
pub const PALE: usize = 5;

/// One pixel, and each layer's share of it so far.
pub struct Pixel {
    pub at: Point,
    size: f32,
    pub shares: [f32; LAYERS],
}

/// One place in a repeating pattern.
pub struct Site {
    pub centre: Point,
    /// The pixel, seen from the centre.
    pub offset: Point,
    /// From 0 to 1, and fixed for this place.
    pub dice: [f32; 3],
}

impl Pixel {
    /// Bare sky.
    pub fn new([x, y]: Point, size: f32) -> Self {
        let lower = y.clamp(0.0, 1.0);
        Self { at: [x.rem_euclid(Scene::PERIOD), y], size, shares: [1.0 - lower, lower, 0.0, 0.0, 0.0, 0.0] }
    }

    pub fn paint(&mut self, layer: usize, distance: f32) {
        self.tint(layer, distance, 1.0);
    }

    pub fn tint(&mut self, layer: usize, distance: f32, opacity: f32) {
        let alpha = opacity * (0.5 - distance / self.size).clamp(0.0, 1.0);
        self.shares = self.shares.map(|share| share * (1.0 - alpha));
        self.shares[layer] += alpha;
    }

    pub fn from(&self, [x, y]: Point) -> Point {
        [self.at[0] - x, self.at[1] - y]
    }

    /// All that lies below a sine wave with a whole number of `crests` in a period.
    pub fn below_wave(&self, level: f32, height: f32, crests: u8, phase: f32) -> f32 {
        let frequency = f32::from(crests) * TAU / Scene::PERIOD;
        let (sine, cosine) = (self.at[0] * frequency + phase).sin_cos();
        (level + height * sine - self.at[1]) / (height * frequency * cosine).hypot(1.0)
    }

    /// The three nearest of `count` places along a row. `salt` tells rows apart.
    pub fn row(&self, count: i32, level: f32, jitter: f32, salt: u32) -> [Site; 3] {
        let pitch = Scene::PERIOD / count as f32;
        let stagger = (salt % 2) as f32 / 2.0;
        [-1, 0, 1].map(|neighbour| {
            let column = (self.at[0] / pitch - stagger).floor() as i32 + neighbour;
            let [across, down, dice @ ..]: [f32; 5] =
                std::array::from_fn(|die| roll([salt, column.rem_euclid(count) as u32, die as u32]));
            let centre = [
                (column as f32 + 0.5 + stagger + jitter * (across - 0.5)) * pitch,
                level + jitter * (down - 0.5) * pitch,
            ];
            Site { centre, offset: self.from(centre), dice }
        })
    }

    /// The nine nearest places of a staggered grid with `count` columns.
    pub fn grid(&self, count: i32, jitter: f32, salt: u32) -> impl Iterator<Item = Site> + use<> {
        let pitch = Scene::PERIOD / count as f32;
        let rows = [-1.0, 0.0, 1.0].map(|neighbour| (self.at[1] / pitch).floor() + neighbour);
        rows.map(|row| self.row(count, (row + 0.5) * pitch, jitter, 100 * salt + (row + 10.0) as u32))
            .into_iter()
            .flatten()
    }
}

impl Site {
    /// 0 at half height, where text usually is, and 1 at the top and bottom.
    pub fn outwardness(&self) -> f32 {
        (2.0 * self.centre[1] - 1.0).abs()
    }
}

/// A fixed number from 0 to 1 for each key.
fn roll(key: [u32; 3]) -> f32 {
    let mix = |state: u32, word: u32| (state.rotate_left(15) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b1);
    (mix(mix(key.into_iter().fold(7, mix), 0), 0) >> 8) as f32 / (1 << 24) as f32
}

pub fn turned([x, y]: Point, angle: f32) -> Point {
    let (sine, cosine) = angle.sin_cos();
    [x * cosine + y * sine, y * cosine - x * sine]
}

pub fn disc([x, y]: Point, radius: f32) -> f32 {
    (x * x + y * y).sqrt() - radius
}

pub fn rectangle([x, y]: Point, [half_width, half_height]: Point) -> f32 {
    (x.abs() - half_width).max(y.abs() - half_height)
}

/// Its tip is at the origin, and it widens downwards by `spread` on each side for each unit.
pub fn triangle([x, y]: Point, spread: f32, height: f32) -> f32 {
    ((x.abs() - spread * y) / spread.hypot(1.0)).max(y - height)
}

/// Four points.
pub fn sparkle([x, y]: Point, radius: f32) -> f32 {
    triangle([x.abs().min(y.abs()), radius - x.abs().max(y.abs())], 0.36, f32::MAX)
}

pub fn heart([x, y]: Point, radius: f32) -> f32 {
    let [u, v] = turned([x.abs(), y], TAU / 8.0);
    rectangle([u, v], [radius; 2]).min(disc([u, v + radius], radius))
}
