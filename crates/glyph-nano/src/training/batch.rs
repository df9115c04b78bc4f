//! Random posters, of which only some cells are rendered. The text is random characters, so no word is ever seen.

use std::collections::BTreeMap;

use glyph_data::{Hue, Motif, Scene, caption};
use glyph_design::{PlacedCharacter, TEXT_SIZES};
use rand::RngExt;
use rand::seq::IteratorRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Repertoire, sketch};
use crate::network::{CLASSES, HIGHEST_SIGMA, LAYERS, LOWEST_SIGMA, trust};
use crate::sheet::{AREA, CELL, Cell, Glyph, PERIOD, Sheet, Stroke, View, cells_under};

const _: () = assert!(
    CLASSES == Motif::COUNT && CLASSES == Hue::COUNT + 1 && LAYERS == glyph_data::LAYERS && PERIOD == Scene::PERIOD
);

/// From each poster.
const BACKGROUND_CELLS: usize = 64;
const CHARACTERS: usize = 16;
const CELLS_OF_A_CHARACTER: usize = 10;
/// And of those in the memory, if there is one.
const REMEMBERED_CHARACTERS: usize = 3;
const CELLS_OF_A_REMEMBERED_CHARACTER: usize = 16;
/// Edges are what is hard, so a cell without one is mostly passed over.
const KEEP_FLAT_BACKGROUND: f64 = 0.08;
const KEEP_FLAT_INK: f64 = 0.3;

/// A sheet, with the network's input and its targets, flat and in the order of the network's outputs.
#[derive(Default)]
pub struct Batch {
    pub sheet: Sheet,
    pub captions: Vec<String>,
    pub hints: Vec<f32>,
    pub palettes: Vec<f32>,
    pub layers: Vec<f32>,
    pub ink: Vec<f32>,
    pub sketches: BTreeMap<Glyph, Vec<f32>>,
}

impl Batch {
    /// One poster for each source of random numbers.
    pub fn draw(repertoire: &Repertoire, randoms: Vec<ChaCha8Rng>) -> Self {
        let posters =
            randoms.into_par_iter().enumerate().map(|(index, random)| Poster::draw(repertoire, index, random));
        let posters: Vec<_> = posters.collect();
        let mut all = Self::default();
        for mut one in posters {
            let first = all.sheet.cells.len();
            all.sheet
                .strokes
                .extend(one.sheet.strokes.iter().map(|&stroke| Stroke { cell: first + stroke.cell, ..stroke }));
            all.sheet.cells.append(&mut one.sheet.cells);
            all.sheet.scenes.append(&mut one.sheet.scenes);
            all.captions.append(&mut one.captions);
            all.hints.append(&mut one.hints);
            all.palettes.append(&mut one.palettes);
            all.layers.append(&mut one.layers);
            all.ink.append(&mut one.ink);
            all.sketches.append(&mut one.sketches);
        }
        all
    }
}

struct Poster {
    index: usize,
    scene: Scene,
    view: View,
    random: ChaCha8Rng,
    batch: Batch,
}

fn pixels([column, row]: [i32; 2]) -> [[i32; 2]; AREA] {
    std::array::from_fn(|at| [column * CELL as i32 + (at % CELL) as i32, row * CELL as i32 + (at / CELL) as i32])
}

impl Poster {
    fn draw(repertoire: &Repertoire, index: usize, mut random: ChaCha8Rng) -> Batch {
        let [ground, subject] =
            [0.6, 0.5].map(|named| Hue::all().choose(&mut random).filter(|_| random.random_bool(named)));
        let scene = Scene { motif: Motif::all().choose(&mut random).unwrap_or(Motif::PLAIN), ground, subject };
        let height = if random.random_bool(0.85) {
            log_uniform(&mut random, 320.0, 1100.0)
        } else {
            log_uniform(&mut random, 32.0, 320.0)
        };
        let view = View { left: random.random_range(0.0..PERIOD), height };

        let mut batch = Batch { captions: vec![caption(&scene, &mut random)], ..Batch::default() };
        let class = |hue: Option<Hue>| hue.map_or(Hue::COUNT, Hue::index);
        batch.sheet.scenes.push([scene.motif.index(), class(ground), class(subject)]);
        batch.palettes.extend(scene.palette().as_flattened().iter().map(|value| 2.0 * value - 1.0));
        let mut poster = Self { index, scene, view, random, batch };
        while poster.batch.sheet.cells.len() < BACKGROUND_CELLS {
            poster.try_background_cell();
        }
        for _ in 0..CHARACTERS {
            let glyph = repertoire.imagined.draw(&mut poster.random).expect("the alphabet is always there");
            poster.add_character(repertoire, glyph, CELLS_OF_A_CHARACTER);
        }
        for _ in 0..REMEMBERED_CHARACTERS {
            let Some(glyph @ (font, character)) = repertoire.remembered.draw(&mut poster.random) else { break };
            let (typeface, metrics) = &repertoire.fonts[font];
            poster.batch.sketches.insert(glyph, sketch::target((typeface, metrics), character));
            poster.add_character(repertoire, glyph, CELLS_OF_A_REMEMBERED_CHARACTER);
        }
        poster.batch
    }

    fn shares(&self, [x, y]: [i32; 2]) -> [f32; LAYERS] {
        self.scene.motif.shares(self.view.point([x as f32 + 0.5, y as f32 + 0.5]), 1.0 / self.view.height)
    }

    fn try_background_cell(&mut self) {
        let cell =
            [PERIOD, 1.0].map(|side| (self.random.random_range(0.0..side) * self.view.height) as i32 / CELL as i32);
        let [first, second, third] = [0, CELL - 1, AREA - 2].map(|at| self.shares(pixels(cell)[at]));
        let has_edge = [second, third].iter().any(|other| first.iter().zip(other).any(|(a, b)| (a - b).abs() > 0.05));
        if has_edge || self.random.random_bool(KEEP_FLAT_BACKGROUND) {
            self.add_cell(cell, [0.0; AREA]);
        }
    }

    fn add_character(&mut self, repertoire: &Repertoire, (font, character): Glyph, most_cells: usize) {
        let Self { random, view, .. } = self;
        let (typeface, metrics) = &repertoire.fonts[font];
        let size = log_uniform(random, *TEXT_SIZES.start() as f32 - 0.5, *TEXT_SIZES.end() as f32 + 8.0).round();
        let (x, baseline) =
            (random.random_range(0.0..PERIOD * view.height), (random.random::<f32>() * view.height).round());
        let placed = PlacedCharacter { character, x, baseline };
        let (ink, coverage) = (placed.ink(metrics, size), typeface.coverage(placed, size));

        let cells = cells_under(ink).map(|cell| (cell, pixels(cell).map(|[x, y]| coverage.at(x, y))));
        // The first is always kept, so that every character has a stroke.
        let is_flat = |covered: &[f32; AREA]| covered.iter().all(|value| *value == covered[0]);
        let cells =
            cells.enumerate().filter(|(at, (_, it))| *at == 0 || !is_flat(it) || random.random_bool(KEEP_FLAT_INK));
        let cells: Vec<_> = cells.map(|(_, cell)| cell).collect();
        for (cell, covered) in cells.into_iter().sample(random, most_cells) {
            self.batch.sheet.strokes.push(Stroke {
                cell: self.batch.sheet.cells.len(),
                glyph: (font, character),
                ink,
                size,
            });
            self.batch.ink.extend(covered);
            self.add_cell(cell, covered);
        }
    }

    fn add_cell(&mut self, cell: [i32; 2], ink: [f32; AREA]) {
        let (shares, palette) = (pixels(cell).map(|pixel| self.shares(pixel)), self.scene.palette());
        let Self { random, batch, .. } = self;
        batch.sheet.cells.push(Cell {
            scene: self.index,
            view: self.view,
            corner: cell.map(|it| (it * CELL as i32) as f32),
        });
        batch.layers.extend((0..LAYERS).flat_map(|layer| shares.map(|pixel| pixel[layer])));

        let sigma = training_sigma(random);
        let text: [f32; 3] = random.random();
        for (at, noise) in glyph_nn::gaussian_noise(random.random(), AREA * 3).into_iter().enumerate() {
            let (pixel, channel) = (at / 3, at % 3);
            let behind: f32 = shares[pixel].iter().zip(&palette).map(|(share, color)| share * color[channel]).sum();
            let clean = 2.0 * (behind + ink[pixel] * (text[channel] - behind)) - 1.0;
            batch.hints.push((clean + sigma * noise) * trust(sigma.into()) as f32);
        }
    }
}

/// Sampling starts from pure noise, which is where the most has to be known.
pub fn training_sigma(random: &mut ChaCha8Rng) -> f32 {
    let [lowest, highest] = [LOWEST_SIGMA, HIGHEST_SIGMA].map(|sigma| sigma as f32);
    if random.random() { highest } else { log_uniform(random, lowest, highest) }
}

fn log_uniform(random: &mut ChaCha8Rng, least: f32, most: f32) -> f32 {
    random.random_range(least.ln()..most.ln()).exp()
}
