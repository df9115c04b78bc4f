use burn::Tensor;

use crate::weights::Weight;
use crate::{Compute, Init, Weights};

/// A table with one row for each token. On the CPU a table in a file stays there, and only the rows asked for are read.
pub struct Embedding {
    table: Weight<2>,
    #[cfg_attr(not(feature = "cpu"), allow(dead_code))]
    width: usize,
    compute: Compute,
}

impl Embedding {
    /// `shape` is `[tokens, width]`.
    pub fn new(weights: &Weights, shape: [usize; 2]) -> Self {
        Self {
            table: weights.weight("weight", shape, Init::Table(1.0)),
            width: shape[1],
            compute: weights.compute().clone(),
        }
    }

    /// `[ids, width]`. Every id must be in the table.
    pub fn forward(&self, ids: &[usize]) -> Tensor<2> {
        match &self.table {
            Weight::Tensor(table) => table.clone().select(0, self.compute.indices(ids.iter().copied())),
            #[cfg(feature = "cpu")]
            Weight::Stored(table) => {
                let mut rows = vec![0.0; ids.len() * self.width];
                rows.chunks_mut(self.width).zip(ids).for_each(|(row, &id)| table.row(id, row));
                self.compute.tensor(rows, [ids.len(), self.width])
            }
        }
    }
}
