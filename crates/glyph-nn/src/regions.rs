//! Which keys each query may attend to.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use burn::Tensor;
use burn::tensor::{Bool, Device, TensorData};
use glyph_kernels::Region;

/// A partition of the queries, in which each part has its own keys. It stands for a mask without storing one, and also
/// packs a batch of sequences into one. Every query must be in exactly one region, and every region must have a key.
#[derive(Clone, Debug)]
pub struct Regions {
    list: Arc<[Region]>,
    causal: bool,
    mask: Arc<OnceLock<Option<Tensor<4, Bool>>>>,
}

impl Regions {
    /// Regions without queries are dropped.
    pub fn new(regions: impl IntoIterator<Item = Region>) -> Self {
        Self {
            list: regions.into_iter().filter(|region| !region.queries.is_empty()).collect(),
            causal: false,
            mask: Arc::default(),
        }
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

    /// For `count` sets of queries, end to end, that all read the same keys.
    pub fn repeated(&self, count: usize) -> Self {
        let length: usize = self.list.iter().map(|region| region.queries.len()).sum();
        let repeat = |Region { queries, keys }: &Region| Region {
            queries: (0..count).flat_map(|set| queries.iter().map(move |query| set * length + query)).collect(),
            keys: keys.clone(),
        };
        if count == 1 { self.clone() } else { Self::new(self.list.iter().map(repeat)) }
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
