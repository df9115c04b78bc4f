//! Low-rank updates, merged into the weights as they are loaded.

use std::collections::BTreeSet;

use burn::Tensor;

use super::{Entry, Init, Inventory, TensorFile, WeightsError};
use crate::{Compute, Linear};

const DOWN: &str = ".lora_A.weight";
const UP: &str = ".lora_B.weight";

/// `W + scale · B·A` for each layer that has a pair `LAYER.lora_A.weight`, `LAYER.lora_B.weight`.
pub struct Lora {
    file: TensorFile,
    scale: f32,
    layers: BTreeSet<String>,
}

impl Lora {
    /// A scale of 1 is right for a LoRA whose alpha equals its rank. Names may start with `unet.`, and may end as older
    /// versions of diffusers had them.
    pub fn new(file: TensorFile, scale: f32) -> Self {
        let file = file.renamed(|name| {
            name.strip_prefix("unet.")
                .unwrap_or(&name)
                .replace(".lora.down.weight", DOWN)
                .replace(".lora.up.weight", UP)
        });
        let layers = file.names().filter_map(|name| name.strip_suffix(DOWN).or(name.strip_suffix(UP)));
        Self { layers: layers.map(String::from).collect(), file, scale }
    }

    /// That of its first layer.
    pub fn rank(&self) -> Option<usize> {
        self.file.any_shape(&format!("{}{DOWN}", self.layers.first()?))?.first().copied()
    }

    /// The names and shapes of a layer's two factors, and how they start.
    pub(super) fn pair([outputs, inputs]: [usize; 2], rank: usize) -> [(&'static str, [usize; 2], Init); 2] {
        [(&DOWN[1..], [rank, inputs], Init::Matrix(1.0)), (&UP[1..], [outputs, rank], Init::Constant(0.0))]
    }

    /// The tensors of a LoRA of one `rank` on those linear layers of `network` that are `adapted`.
    pub fn inventory(network: &Inventory, adapted: impl Fn(&str) -> bool, rank: impl Fn(&str) -> usize) -> Inventory {
        let mut pairs = Inventory::default();
        for (name, entry) in &network.0 {
            if let (Some(layer), &[outputs, inputs]) = (name.strip_suffix(".weight"), entry.shape.as_slice())
                && adapted(layer)
            {
                for (factor, shape, init) in Self::pair([outputs, inputs], rank(layer)) {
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
        self.check_covers(network, |layer| self.layers.contains(layer))
    }

    /// What is added to the tensor `name`, in `f32`, if this adapts it.
    pub(super) fn update(&self, name: &str, compute: &Compute) -> Option<Result<Tensor<2>, WeightsError>> {
        let layer = name.strip_suffix(".weight").filter(|layer| self.layers.contains(*layer))?;
        let factor = |suffix| self.file.tensor::<2>(&format!("{layer}{suffix}"), &compute.exact());
        Some(factor(UP).and_then(|up| Ok(Linear::product(up * self.scale, factor(DOWN)?, compute.precision()))))
    }
}
