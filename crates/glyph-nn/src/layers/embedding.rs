use burn::Tensor;

#[cfg(feature = "cpu")]
use crate::weights::Stored;
use crate::weights::Weight;
use crate::{Compute, Init, Weights};

#[allow(clippy::large_enum_variant, reason = "a network has one or two")]
enum Table {
    /// With the length of a row.
    #[cfg(feature = "cpu")]
    Stored(Stored, usize),
    Tensor(Tensor<2>),
}

/// A table with one row for each token. On the CPU a table in a file stays there, and only the rows asked for are read.
pub struct Embedding {
    table: Table,
    compute: Compute,
}

impl Embedding {
    /// `shape` is `[tokens, width]`.
    pub fn new(weights: &Weights, shape: [usize; 2]) -> Self {
        let table = match weights.weight("weight", shape, Init::Table(1.0)) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => Table::Stored(read(), shape[1]),
            Weight::Tensor(tensor) => Table::Tensor(tensor),
        };
        Self { table, compute: weights.compute().clone() }
    }

    /// `[ids, width]`. Every id must be in the table.
    pub fn forward(&self, ids: &[usize]) -> Tensor<2> {
        match &self.table {
            Table::Tensor(table) => table.clone().select(0, self.compute.indices(ids.iter().copied())),
            #[cfg(feature = "cpu")]
            &Table::Stored(ref table, width) => {
                let mut rows = vec![0.0; ids.len() * width];
                rows.chunks_mut(width).zip(ids).for_each(|(row, &id)| table.row(id, row));
                self.compute.tensor(rows, [ids.len(), width])
            }
        }
    }
}
