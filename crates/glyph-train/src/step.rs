//! One step's samples, and the gradient that a task gathers from them.

use std::cell::RefCell;
use std::ops::Range;

use burn::Tensor;
use burn::tensor::{DType, Gradients};
use glyph_nn::{Deferred, Parameters};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::{Plan, Team};

/// A loss's named terms, each of one value.
type Terms = Vec<(&'static str, Tensor<1>)>;

/// What a task is given to learn from.
pub struct Step<'a> {
    /// Counts from 1.
    pub number: usize,
    /// This process's places in the batch.
    pub places: Range<usize>,
    /// The weights, for passes that need no gradient.
    pub plain: &'a Parameters,
    /// The weights, for those that do. A network that is built from them serves for one loss.
    pub tracked: Parameters,
    /// Who has the other places.
    pub team: &'a Team,
    seed: u64,
    first_position: u64,
    gradients: RefCell<Vec<Option<Tensor<1>>>>,
    terms: RefCell<Terms>,
    notes: RefCell<Terms>,
}

impl<'a> Step<'a> {
    pub(crate) fn new(plan: Plan, number: usize, places: Range<usize>, plain: &'a Parameters, team: &'a Team) -> Self {
        Self {
            number,
            places,
            plain,
            tracked: plain.tracked(),
            team,
            seed: plan.schedule.seed.rotate_left(32) ^ number as u64,
            first_position: (number as u64 - 1) * plan.batch as u64,
            gradients: vec![None; plain.tensors.len()].into(),
            terms: RefCell::default(),
            notes: RefCell::default(),
        }
    }

    /// For each of this process's places, how many samples the run has met before it, and random numbers of its own.
    /// So a run meets the same, however it is stopped or divided.
    pub fn draws(&self) -> Vec<(u64, ChaCha8Rng)> {
        let draw = |place: usize| {
            let mut random = ChaCha8Rng::seed_from_u64(self.seed);
            random.set_stream(place as u64);
            (self.first_position + place as u64, random)
        };
        self.places.clone().map(draw).collect()
    }

    /// Adds the gradient of the sum of `terms` to that of the step, and each term to the log.
    pub fn minimise(&self, terms: Terms, deferred: Deferred) {
        terms.iter().for_each(|(name, term)| self.log(name, term.clone()));
        self.backward(Tensor::cat(terms.into_iter().map(|(_, term)| term).collect(), 0).sum(), deferred);
    }

    /// Adds to a term of the logged loss.
    pub fn log(&self, name: &'static str, term: Tensor<1>) {
        let (mut logged, term) = (self.terms.borrow_mut(), term.inner().cast(DType::F32));
        match logged.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total = total.clone() + term,
            None => logged.push((name, term)),
        }
    }

    /// Logs a figure that is no part of the loss. Every process must give it once.
    pub fn note(&self, name: &'static str, value: Tensor<1>) {
        self.notes.borrow_mut().push((name, value.inner().cast(DType::F32)));
    }

    /// Adds a gradient to that of the step.
    pub fn backward(&self, loss: Tensor<1>, deferred: Deferred) {
        deferred.backward(loss, |found: &mut Gradients| {
            for (total, value) in self.gradients.borrow_mut().iter_mut().zip(self.tracked.tensors.values()) {
                *total = total.take().into_iter().chain(value.grad_remove(found)).reduce(Tensor::add);
            }
        });
    }

    /// Each tensor's gradient, in the order of the parameters, and the terms and the notes.
    pub(crate) fn finish(self) -> (Vec<Tensor<1>>, [Terms; 2]) {
        let gradients = self.gradients.into_inner().into_iter().zip(self.plain.tensors.values());
        let gradients = gradients.map(|(found, value)| found.unwrap_or_else(|| value.zeros_like()));
        (gradients.collect(), [self.terms, self.notes].map(RefCell::into_inner))
    }
}
