//! Dropout that depends only on seeds, so that it is the same on every device, however a batch is divided.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use burn::Tensor;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Compute, Linear};

/// Drawing every mask on the host would keep a GPU waiting. Each token picks one of this many, which are made once.
const MASKS: usize = 1024;

/// A rate of dropout, and its masks for each width.
pub struct Dropout {
    rate: f64,
    masks: RefCell<HashMap<usize, Tensor<2>>>,
    compute: Compute,
}

/// The dropout of one pass through a network. The default drops nothing.
#[derive(Default)]
pub struct Dropping<'a> {
    /// With a seed for each token.
    dropout: Option<(&'a Dropout, Vec<u64>)>,
    uses: Cell<u64>,
}

impl Dropout {
    /// `rate` is below 1.
    pub fn new(rate: f64, compute: &Compute) -> Self {
        Self { rate, masks: RefCell::default(), compute: compute.clone() }
    }

    /// For sequences that follow each other, each given as its seed and its length.
    pub fn pass(&self, sequences: impl IntoIterator<Item = (u64, usize)>) -> Dropping<'_> {
        let tokens = |(seed, length)| ChaCha8Rng::seed_from_u64(seed).random_iter().take(length);
        let dropout = (self.rate > 0.0).then(|| (self, sequences.into_iter().flat_map(tokens).collect()));
        Dropping { dropout, uses: Cell::new(0) }
    }

    fn masks(&self, width: usize) -> Tensor<2> {
        let draw = || {
            let (mut random, kept) = (ChaCha8Rng::seed_from_u64(width as u64), (1.0 - self.rate).recip() as f32);
            let values = (0..MASKS * width).map(|_| if random.random_bool(self.rate) { 0.0 } else { kept });
            self.compute.tensor(values.collect(), [MASKS, width])
        };
        self.masks.borrow_mut().entry(width).or_insert_with(draw).clone()
    }
}

impl Dropping<'_> {
    /// Whether it drops anything.
    pub fn is_on(&self) -> bool {
        self.dropout.is_some()
    }

    /// `residual + dropout(layer(x))`
    pub fn onto(&self, residual: Tensor<2>, layer: &Linear, x: Tensor<2>) -> Tensor<2> {
        if self.is_on() { residual + self.forward(layer.forward(x)) } else { layer.forward_onto(x, Some(residual)) }
    }

    /// `x` is `[tokens, width]`. Each use has other masks.
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let Some((dropout, seeds)) = &self.dropout else { return x };
        // Multiply-shift hashing, with another odd factor for each use.
        let factor = ChaCha8Rng::seed_from_u64(self.uses.replace(self.uses.get() + 1)).random::<u64>() | 1;
        let rows = seeds.iter().map(|seed| (seed.wrapping_mul(factor) >> (u64::BITS - MASKS.ilog2())) as usize);
        let masks = dropout.masks(x.dims()[1]).select(0, dropout.compute.indices(rows));
        x * masks
    }
}
