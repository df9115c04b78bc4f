//! Low-rank updates, merged into the weights as they are loaded.

use std::collections::BTreeMap;

use burn::Tensor;

use super::{Entry, Init, Inventory, TensorFile, WeightsError};
use crate::Compute;

const DOWN: &str = ".lora_A.weight";
const UP: &str = ".lora_B.weight";

/// `W + scale · B·A` for each layer that has a pair `LAYER.lora_A.weight`, `LAYER.lora_B.weight`.
#[derive(Clone)]
pub struct Lora {
    file: TensorFile,
    scales: BTreeMap<String, f32>,
}

impl Lora {
    /// How the names of `A` and `B` end.
    pub const FACTORS: [&str; 2] = [DOWN, UP];

    /// One whose alpha equals its rank.
    pub fn new(file: TensorFile) -> Self {
        Self::scaled(file, |_| 1.0)
    }

    /// With a `scale` for each layer. A convolution's `A` has the shape of its filters.
    pub fn scaled(file: TensorFile, scale: impl Fn(&str) -> f32) -> Self {
        let layers = file.names().filter_map(|name| name.strip_suffix(DOWN).or(name.strip_suffix(UP)));
        Self { scales: layers.map(|layer| (layer.into(), scale(layer))).collect(), file: file.flattened(|_| true) }
    }

    /// How many it adapts.
    pub fn layers(&self) -> usize {
        self.scales.len()
    }

    /// That of its first layer.
    pub fn rank(&self) -> Option<usize> {
        self.file.any_shape(&format!("{}{DOWN}", self.scales.keys().next()?))?.first().copied()
    }

    /// The names and shapes of a layer's two factors, and how they start.
    pub(super) fn pair([outputs, inputs]: [usize; 2], rank: usize) -> [(&'static str, [usize; 2], Init); 2] {
        [(&DOWN[1..], [rank, inputs], Init::Matrix(1.0)), (&UP[1..], [outputs, rank], Init::Constant(0.0))]
    }

    /// The tensors of a LoRA of one `rank` on those layers of `network` that are `adapted`.
    pub fn inventory(network: &Inventory, adapted: impl Fn(&str) -> bool, rank: impl Fn(&str) -> usize) -> Inventory {
        let mut pairs = Inventory::default();
        for (name, entry) in &network.0 {
            if let Some(layer) = name.strip_suffix(".weight").filter(|layer| entry.shape.len() > 1 && adapted(layer)) {
                for (factor, shape, init) in Self::pair([entry.shape[0], entry.count() / entry.shape[0]], rank(layer)) {
                    pairs.0.insert(format!("{layer}.{factor}"), Entry { shape: shape.into(), init });
                }
            }
        }
        pairs
    }

    /// Requires a pair for exactly the `adapted` layers of `network`.
    pub fn check_covers(&self, network: &Inventory, adapted: impl Fn(&str) -> bool) -> Result<(), WeightsError> {
        let rank = |layer: &str| self.file.shape(&format!("{layer}{DOWN}")).map_or(1, |[rank, _]| rank);
        self.file.check(&Self::inventory(network, adapted, rank))
    }

    /// Requires every tensor to be half of a pair that fits a layer of `network`.
    pub fn check(&self, network: &Inventory) -> Result<(), WeightsError> {
        self.check_covers(network, |layer| self.scales.contains_key(layer))
    }

    /// The scaled `B`, and `A`, if this adapts the tensor `name`.
    pub(super) fn factors(&self, name: &str, compute: &Compute) -> Option<Result<[Tensor<2>; 2], WeightsError>> {
        let (layer, &scale) = self.scales.get_key_value(name.strip_suffix(".weight")?)?;
        let factor = |suffix| self.file.tensor::<2>(&format!("{layer}{suffix}"), &compute.exact());
        Some(factor(UP).and_then(|up| Ok([up * scale, factor(DOWN)?])))
    }
}
