//! Which keys each query may attend to.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use burn::Tensor;
use burn::tensor::{Bool, Device, TensorData};
use glyph_kernels::Region;

/// A partition of the queries, in which each part has its own keys. It stands for a mask without storing one, and also
/// packs a batch of sequences into one. Every query must be in exactly one region, and every region must have a key.
#[derive(Clone, Debug, Default)]
pub struct Regions {
    list: Arc<[Region]>,
    causal: bool,
    mask: Arc<OnceLock<Option<Tensor<4, Bool>>>>,
    #[cfg(feature = "cuda")]
    table: Arc<OnceLock<Tensor<1, burn::tensor::Int>>>,
}

impl Regions {
    /// Regions without queries are dropped.
    pub fn new(regions: impl IntoIterator<Item = Region>) -> Self {
        Self { list: regions.into_iter().filter(|region| !region.queries.is_empty()).collect(), ..Self::default() }
    }

    /// Regions given as `(queries, keys)`.
    pub fn from_ranges(ranges: impl IntoIterator<Item = (Range<usize>, Range<usize>)>) -> Self {
        Self::new(ranges.into_iter().map(|(queries, keys)| Region { queries: queries.collect(), keys: keys.collect() }))
    }

    /// Self-attention within each of `count` sequences of one `length`.
    pub fn sequences(count: usize, length: usize) -> Self {
        Self::from_ranges((0..count).map(|index| index * length..(index + 1) * length).map(|all| (all.clone(), all)))
    }

    /// The same, but no query sees a key in a later row. This is for attention that has no relative bias of its own.
    pub fn causal(self) -> Self {
        Self { causal: true, ..self }
    }

    pub(crate) fn is_causal(&self) -> bool {
        self.causal
    }

    /// For sets of queries, end to end, that read in the same keys.
    pub fn joined<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut list, mut first) = (Vec::new(), 0);
        for set in sets {
            let moved = |Region { queries, keys }: &Region| Region {
                queries: queries.iter().map(|query| first + query).collect(),
                keys: keys.clone(),
            };
            list.extend(set.list.iter().map(moved));
            first += set.queries();
        }
        Self::new(list)
    }

    /// [Joined](Self::joined) to itself until it has so many `queries`.
    pub fn repeated_to(&self, queries: usize) -> Self {
        let count = queries / self.queries();
        if count == 1 { self.clone() } else { Self::joined(vec![self; count]) }
    }

    fn queries(&self) -> usize {
        self.list.iter().map(|region| region.queries.len()).sum()
    }

    /// The regions.
    pub fn list(&self) -> &[Region] {
        &self.list
    }

    /// Their rows, if the regions are several sequences laid end to end, each of which sees only itself.
    pub(crate) fn as_sequences(&self) -> Option<Vec<Range<usize>>> {
        let mut end = 0;
        let sequence = |Region { queries, keys }: &Region| {
            let rows = end..end + queries.len();
            end = rows.end;
            (queries == keys && rows.clone().eq(queries.iter().copied())).then_some(rows)
        };
        self.list.iter().map(sequence).collect::<Option<Vec<_>>>().filter(|sequences| sequences.len() > 1)
    }

    /// Their number, if they share the queries and the `keys` out in order and in equal parts, and so need no mask.
    #[cfg(feature = "cuda")]
    pub(crate) fn as_even_sequences(&self, keys: usize) -> Option<usize> {
        let (count, queries) = (self.list.len(), self.queries());
        let is_part = |rows: &[usize], all: usize, index: usize| {
            rows.len() * count == all && rows.iter().copied().eq(index * rows.len()..(index + 1) * rows.len())
        };
        let even =
            |(index, it): (usize, &Region)| is_part(&it.queries, queries, index) && is_part(&it.keys, keys, index);
        self.list.iter().enumerate().all(even).then_some(count)
    }

    /// The mask for CUDA's kernels. It too is made once.
    #[cfg(feature = "cuda")]
    pub(crate) fn table(&self, shape: [usize; 2], device: &Device) -> Tensor<1, burn::tensor::Int> {
        self.table.get_or_init(|| crate::cuda::mask_table(&self.list, shape, device)).clone()
    }

    /// `[blocks, 1, rows, keys]`, true where a key is hidden, or nothing if none is. Rows past the last query see every
    /// key. It is made once, for all heads and layers.
    pub(crate) fn mask(&self, [blocks, rows, keys]: [usize; 3], device: &Device) -> Option<Tensor<4, Bool>> {
        let make = || {
            let mut hidden = vec![false; blocks * rows * keys];
            for region in self.list() {
                for query in &region.queries {
                    let row = &mut hidden[query * keys..][..keys];
                    row.fill(true);
                    region.keys.iter().for_each(|&key| row[key] = false);
                }
            }
            Tensor::from_data(TensorData::new(hidden, [blocks, 1, rows, keys]), device)
        };
        self.mask.get_or_init(|| self.list.iter().any(|region| region.keys.len() < keys).then(make)).clone()
    }
}
