//! Reading small grids of learned features between their nodes.

use burn::Tensor;
use glyph_nn::Compute;

/// Features at each node.
pub const CHANNELS: usize = 8;
/// Where each cell reads a grid, in pixels from its corner.
const PROBES: [[f32; 2]; 4] = [[1.0, 1.0], [3.0, 1.0], [1.0, 3.0], [3.0, 3.0]];
/// What one cell gets.
pub const FEATURES: usize = PROBES.len() * CHANNELS;

/// Bilinear interpolation, planned on the host: the nodes and weights for each of a probe's four neighbours.
#[derive(Default)]
pub struct Probes([(Vec<usize>, Vec<f32>); 4]);

impl Probes {
    /// Adds a cell. `to_grid` maps pixels to grid coordinates, and `node` gives a node's row in the table, if it has one.
    pub fn push(
        &mut self,
        [x, y]: [f32; 2],
        to_grid: impl Fn([f32; 2]) -> [f32; 2],
        node: impl Fn([i32; 2]) -> Option<usize>,
    ) {
        for [u, v] in PROBES.map(|[right, down]| to_grid([x + right, y + down])) {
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
            .reshape([probes / PROBES.len(), FEATURES])
    }
}
