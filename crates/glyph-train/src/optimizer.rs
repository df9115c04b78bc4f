//! Muon on the layers' matrices, and AdamW on everything else.

use burn::Tensor;
use burn::optim::momentum::MomentumState;
use burn::optim::{AdjustLrFn, Muon, MuonConfig, MuonState, Optimizer as _, RecordState, StateSink};
use glyph_nn::{AdamStep, Entry, Init};

use crate::{OptimizerKind, Plan, Schedule};

/// AdamW's constants.
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// How slowly the mean and the square are forgotten.
    pub betas: [f64; 2],
    /// Added to the root of the square.
    pub epsilon: f64,
}

/// How one tensor is optimised.
#[derive(Clone, Copy, Debug)]
pub struct Treatment {
    /// Multiplies the schedule's rate.
    pub rate_factor: f64,
    /// It shrinks by this much, times its rate.
    pub weight_decay: f64,
    /// Its values are kept within this.
    pub range: Option<[f32; 2]>,
}

impl Treatment {
    /// Biases, norms and tables of relative positions do not decay.
    pub fn usual(entry: &Entry, schedule: &Schedule) -> Self {
        Self::decaying(entry, schedule.weight_decay)
    }

    /// The same with another decay.
    pub fn decaying(entry: &Entry, weight_decay: f64) -> Self {
        let decays = entry.shape.len() > 1 && !matches!(entry.init, Init::With(_));
        Self { rate_factor: 1.0, weight_decay: if decays { weight_decay } else { 0.0 }, range: None }
    }
}

pub struct Optimizer {
    muon: Option<Muon>,
    adam: Adam,
}

/// A tensor's running averages, flat like the tensor.
pub type Moments = Vec<Tensor<1>>;

/// Muon's cost grows with a matrix's shorter side. Past this it would rival the network's own.
const WIDEST_FOR_MUON: usize = 256;

impl Optimizer {
    pub fn new(plan: Plan) -> Self {
        let muon = || MuonConfig::new().with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW).build();
        Self { muon: (plan.schedule.optimizer == OptimizerKind::Muon).then(muon), adam: plan.adam }
    }

    fn muon_for(&self, entry: &Entry) -> Option<(&Muon, [usize; 2])> {
        let shape = [entry.shape[0], entry.count() / entry.shape[0]];
        let suits = matches!(entry.init, Init::Matrix(_)) && shape[0].min(shape[1]) <= WIDEST_FOR_MUON;
        self.muon.as_ref().zip(suits.then_some(shape))
    }

    pub fn moment_count(&self, entry: &Entry) -> usize {
        if self.muon_for(entry).is_some() { 1 } else { 2 }
    }

    /// Takes step number `step`, which counts from 1, by the gradient times `shrink`.
    pub fn update(
        &self,
        (entry, treatment): (&Entry, Treatment),
        (step, rate, shrink): (usize, f64, f32),
        [value, gradient]: [Tensor<1>; 2],
        moments: &mut Moments,
    ) -> Tensor<1> {
        let rate = rate * treatment.rate_factor;
        let keep = 1.0 - rate * treatment.weight_decay;
        let value = if let Some((muon, shape)) = self.muon_for(entry) {
            let state = MuonState::new(MomentumState::new(moments.remove(0).reshape(shape)));
            let (value, state) =
                muon.step(rate, (value * keep).reshape(shape), (gradient * shrink).reshape(shape), Some(state));
            // The velocity is private, and comes out only as a record.
            let mut record = StateSink::default();
            state.iter().for_each(|state| state.state_flatten("", &mut record));
            let velocity = record.tensors.into_iter().map(|(_, data)| Tensor::<2>::from_data(data, &value.device()));
            moments.extend(velocity.map(|velocity| velocity.flatten(0, 1)));
            value.flatten(0, 1)
        } else {
            let Adam { betas, epsilon } = self.adam;
            let unbiased = betas.map(|beta| (1.0 - beta.powf(step as f64)).recip());
            let step = AdamStep {
                shrink,
                betas: betas.map(|beta| beta as f32),
                keep: keep as f32,
                rate: (rate * unbiased[0]) as f32,
                square_gain: unbiased[1] as f32,
                epsilon: epsilon as f32,
            };
            let [value, mean, square] = glyph_nn::adamw(step, [value, moments.remove(0), moments.remove(0)], gradient);
            moments.extend([mean, square]);
            value
        };
        treatment.range.into_iter().fold(value, |value, [least, most]| value.clamp(least, most))
    }
}
