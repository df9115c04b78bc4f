//! Muon on the layers' matrices, and AdamW on everything else.

use burn::Tensor;
use burn::optim::momentum::MomentumState;
use burn::optim::{
    AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, AdjustLrFn, Muon, MuonConfig, MuonState, Optimizer as _,
    RecordState, StateSink,
};
use glyph_nn::{Entry, Init};

pub struct Optimizer {
    muon: Muon,
    adamw: AdamW,
}

/// A tensor's running averages, flat like the tensor.
pub type Moments = Vec<Tensor<1>>;

/// Muon's cost grows with a matrix's shorter side. Past this it would rival the network's own.
const WIDEST_FOR_MUON: usize = 256;

fn muon_shape(entry: &Entry) -> Option<[usize; 2]> {
    let shape = [entry.shape[0], entry.count() / entry.shape[0]];
    (matches!(entry.init, Init::Matrix(_)) && shape[0].min(shape[1]) <= WIDEST_FOR_MUON).then_some(shape)
}

impl Optimizer {
    pub fn new() -> Self {
        Self {
            muon: MuonConfig::new().with_adjust_lr_fn(AdjustLrFn::MatchRmsAdamW).build(),
            adamw: AdamWConfig::new().with_beta_2(0.99).with_epsilon(1e-10).with_weight_decay(0.0).build(),
        }
    }

    pub fn moment_count(entry: &Entry) -> usize {
        if muon_shape(entry).is_some() { 1 } else { 2 }
    }

    /// Takes step number `step`, which counts from 1.
    pub fn update(
        &self,
        entry: &Entry,
        step: usize,
        rate: f64,
        [value, gradient]: [Tensor<1>; 2],
        moments: &mut Moments,
    ) -> Tensor<1> {
        if let Some(shape) = muon_shape(entry) {
            let state = MuonState::new(MomentumState::new(moments.remove(0).reshape(shape)));
            let (value, state) = self.muon.step(rate, value.reshape(shape), gradient.reshape(shape), Some(state));
            // The velocity is private, and comes out only as a record.
            let mut record = StateSink::default();
            state.iter().for_each(|state| state.state_flatten("", &mut record));
            let velocity = record.tensors.into_iter().map(|(_, data)| Tensor::<2>::from_data(data, &value.device()));
            moments.extend(velocity.map(|velocity| velocity.flatten(0, 1)));
            value.flatten(0, 1)
        } else {
            let state = AdamWState::new(AdaptiveMomentumState::new(step - 1, moments.remove(0), moments.remove(0)));
            let (value, state) = self.adamw.step(rate, value, gradient, Some(state));
            moments.extend(state.into_iter().flat_map(|state| [state.momentum.moment_1, state.momentum.moment_2]));
            value
        }
    }
}
