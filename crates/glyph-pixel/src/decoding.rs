//! Drawing grids a pixel at a time, with a cache of keys and values.

use glyph_nn::{Context, Dropping, Regions, to_host};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::transformer::START;
use crate::{Palette, PixelError, Transformer};

/// How each pixel is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// Divides the logits. It is 1 by default, and 0 always takes the likeliest colour.
    pub temperature: f32,
    /// Only so many of the likeliest colours can be taken; 100 by default.
    pub top_k: usize,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 1.0, top_k: 100 }
    }
}

impl Sampling {
    fn choose(self, logits: &[f32], random: &mut ChaCha8Rng) -> usize {
        let mut ranked: Vec<_> = logits.iter().copied().zip(0..).collect();
        let count = if self.temperature == 0.0 { 1 } else { self.top_k.min(ranked.len()) };
        ranked.select_nth_unstable_by(count - 1, |a, b| b.0.total_cmp(&a.0));
        let best = ranked[..count].iter().fold(f32::MIN, |best, (logit, _)| best.max(*logit));
        let weight = |(logit, _): &(f32, usize)| ((logit - best) / self.temperature).exp();
        ranked[..count].choose_weighted(random, weight).unwrap_or(&ranked[0]).1
    }
}

impl Transformer {
    /// A grid for each caption. `choose` is given a grid's number and the logits of its next pixel.
    pub fn draw(
        &self,
        captions: &[Vec<usize>],
        mut choose: impl FnMut(usize, &[f32]) -> usize,
    ) -> Result<Vec<Vec<usize>>, PixelError> {
        let (count, cells, plain) = (captions.len(), self.sizes.cells(), &Dropping::default());
        let memory = self.read(captions, plain);
        let blank = |_| Context::blank([cells * count, self.sizes.width], &self.compute);
        let (mut caches, own_captions) = (Vec::from_iter(self.layers.iter().map(blank)), memory.regions(1));
        let (mut grids, mut previous) = (vec![Vec::new(); count], vec![START; count]);
        for cell in 0..cells {
            let so_far =
                Regions::from_ranges((0..count).map(|grid| (grid..grid + 1, grid * cells..grid * cells + cell + 1)));
            let attend = |layer: usize, x: burn::Tensor<2>| {
                let (own, cache) = (&self.layers[layer].own, &mut caches[layer]);
                let normed = own.norm.forward(x.clone());
                cache.fill(cell, own.attention.context(normed.clone()));
                own.attention.forward(normed, cache, &so_far, Some(x))
            };
            let logits = to_host(self.decode((&previous, cell..cell + 1), (&memory, &own_captions), plain, attend))?;
            if !logits.iter().all(|logit| logit.is_finite()) {
                return Err(PixelError::NotFinite("the pixel Transformer"));
            }
            previous = logits.chunks(Palette::COLORS).enumerate().map(|(grid, logits)| choose(grid, logits)).collect();
            grids.iter_mut().zip(&previous).for_each(|(grid, &token)| grid.push(token));
        }
        Ok(grids)
    }

    /// The same by `sampling`, with a seed for each caption.
    pub fn sample(
        &self,
        captions: &[Vec<usize>],
        seeds: &[u64],
        sampling: Sampling,
    ) -> Result<Vec<Vec<usize>>, PixelError> {
        if !(0.0..=100.0).contains(&sampling.temperature) || sampling.top_k == 0 {
            return Err(PixelError::Request("the temperature must be from 0 to 100, and top-k at least 1".into()));
        }
        let mut randoms: Vec<_> = seeds.iter().map(|&seed| ChaCha8Rng::seed_from_u64(seed)).collect();
        self.draw(captions, |grid, logits| sampling.choose(logits, &mut randoms[grid]))
    }
}
