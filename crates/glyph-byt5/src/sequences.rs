//! A batch of token sequences, with no padding.

use std::ops::Range;

use glyph_nn::Regions;

/// Sequences laid end to end, each of which sees only itself.
pub struct Sequences {
    /// End to end.
    pub ids: Vec<usize>,
    /// Where each one is.
    pub places: Vec<Range<usize>>,
    /// Each sees only itself.
    pub regions: Regions,
}

impl Sequences {
    /// None of them is empty.
    pub fn new<'a>(sequences: impl IntoIterator<Item = &'a [usize]>) -> Self {
        let (mut ids, mut places) = (Vec::new(), Vec::new());
        for sequence in sequences {
            places.push(ids.len()..ids.len() + sequence.len());
            ids.extend(sequence);
        }
        Self { ids, regions: Regions::from_ranges(places.iter().map(|place| (place.clone(), place.clone()))), places }
    }
}
