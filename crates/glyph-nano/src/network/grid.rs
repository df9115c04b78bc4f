//! Reading small grids of learned features between their nodes.

use burn::Tensor;
use glyph_nn::Compute;

use crate::sheet::CELL;

/// What one cell gets.
pub const FEATURES: usize = 32;

/// Bilinear interpolation, planned on the host: the nodes and weights for each of a probe's four neighbours.
/// A cell reads a grid of `CHANNELS` at as many evenly spaced places as give it [`FEATURES`].
#[derive(Default)]
pub struct Probes<const CHANNELS: usize>([(Vec<usize>, Vec<f32>); 4]);

impl<const CHANNELS: usize> Probes<CHANNELS> {
    const ACROSS: usize = (FEATURES / CHANNELS).isqrt();

    /// Adds a cell. `to_grid` maps pixels to grid coordinates, and `node` gives a node's row in the table, if it has one.
    pub fn push(
        &mut self,
        [x, y]: [f32; 2],
        to_grid: impl Fn([f32; 2]) -> [f32; 2],
        node: impl Fn([i32; 2]) -> Option<usize>,
    ) {
        let offset = |index: usize| (index as f32 + 0.5) * (CELL / Self::ACROSS) as f32;
        for probe in 0..Self::ACROSS.pow(2) {
            let [u, v] = to_grid([x + offset(probe % Self::ACROSS), y + offset(probe / Self::ACROSS)]);
            for ([right, down], (nodes, weights)) in
                [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]].iter().zip(&mut self.0)
            {
                let (column, row) = (u.floor() + right, v.floor() + down);
                let node = node([column as i32, row as i32]);
                nodes.push(node.unwrap_or(0));
                weights.push(node.map_or(0.0, |_| (1.0 - (u - column).abs()) * (1.0 - (v - row).abs())));
            }
        }
    }

    /// From `[nodes, CHANNELS]` to `[cells, FEATURES]`.
    pub fn read(self, table: Tensor<2>, compute: &Compute) -> Tensor<2> {
        let probes = self.0[0].0.len();
        let (nodes, weights): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        let weights = weights.into_iter().flatten().flat_map(|weight| [weight; CHANNELS]).collect();
        let neighbours = table.select(0, compute.indices(nodes.into_iter().flatten())).reshape([4, probes * CHANNELS]);
        (neighbours * compute.tensor(weights, [4, probes * CHANNELS]))
            .sum_dim(0)
            .reshape([probes * CHANNELS / FEATURES, FEATURES])
    }
}
