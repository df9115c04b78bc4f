//! The baseline for bits a pixel: guessing each cell from that cell's colours in the training pictures.

use rayon::prelude::*;

use super::corpus::Example;
use crate::Palette;

pub struct Histogram {
    /// For each cell.
    counts: Vec<[f32; Palette::COLORS]>,
    /// Of any one cell's counts.
    total: f32,
}

impl Histogram {
    pub fn of(training: &[Example], palette: &Palette) -> Self {
        let grids: Vec<_> = training.par_iter().map(|it| palette.tokens(&it.thumbnail.grid())).collect();
        // Half a count for each colour, after Krichevsky and Trofimov.
        let mut counts = vec![[0.5; Palette::COLORS]; grids[0].len()];
        for grid in grids {
            counts.iter_mut().zip(grid).for_each(|(counts, token)| counts[token] += 1.0);
        }
        Self { counts, total: training.len() as f32 + 0.5 * Palette::COLORS as f32 }
    }

    /// What these grids cost, in nats a pixel.
    pub fn loss(&self, grids: &[Vec<usize>]) -> f32 {
        let cost = |grid: &Vec<usize>| {
            self.counts.iter().zip(grid).map(|(counts, &token)| -(counts[token] / self.total).ln()).sum::<f32>()
        };
        grids.iter().map(cost).sum::<f32>() / (grids.len() * self.counts.len()) as f32
    }
}
