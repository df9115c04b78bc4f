//! Result buffers that several threads fill, without a serial pass to zero them first.

use std::mem::MaybeUninit;

use rayon::prelude::*;

use crate::{Element, lanes::LANES, prefetch::prefetch_run};

/// Values in one piece of element-wise work: enough to pay for handing it to a thread, few enough to stay in cache.
pub(crate) const PIECE: usize = 1 << 14;

/// A piece's length, in whole rows of `width`.
pub(crate) fn piece_of_rows(width: usize) -> usize {
    (PIECE / width).max(1) * width
}

/// Builds a vector in parallel. `fill` gets each piece's offset and the piece, zeroed.
pub(crate) fn in_pieces(len: usize, piece: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    let mut values = Vec::with_capacity(len);
    values.spare_capacity_mut()[..len].par_chunks_mut(piece).enumerate().for_each(|(index, chunk)| {
        chunk.fill(MaybeUninit::new(0.0));
        // SAFETY: the chunk was just initialised.
        fill(index * piece, unsafe { chunk.assume_init_mut() });
    });
    // SAFETY: the chunks cover `0..len`.
    unsafe { values.set_len(len) };
    values
}

/// A buffer that threads write in scattered places, or add to.
pub(crate) struct Scatter<E = f32> {
    start: *mut E,
    len: usize,
    adds: bool,
}

// SAFETY: `write` makes its callers keep to separate places.
unsafe impl<E: Send> Sync for Scatter<E> {}

impl<E: Element> Scatter<E> {
    /// # Safety
    /// `fill` must write every one of the `len` values.
    pub unsafe fn build(len: usize, fill: impl FnOnce(&Self)) -> Vec<E> {
        let mut values = Vec::with_capacity(len);
        fill(&Self { start: values.as_mut_ptr(), len, adds: false });
        unsafe { values.set_len(len) };
        values
    }

    /// What `fill` writes is added to `values`.
    pub fn onto(values: &mut [E], fill: impl FnOnce(&Self)) {
        fill(&Self { start: values.as_mut_ptr(), len: values.len(), adds: true });
    }

    /// Announces a write.
    #[inline(always)]
    pub fn prefetch(&self, offset: usize, count: usize) {
        prefetch_run(self.start.wrapping_add(offset), count);
    }

    /// # Safety
    /// No other thread may write the same place.
    #[inline(always)]
    pub unsafe fn write(&self, offset: usize, values: &[f32]) {
        assert!(offset + values.len() <= self.len);
        let places =
            unsafe { std::slice::from_raw_parts_mut(self.start.add(offset).cast::<MaybeUninit<E>>(), values.len()) };
        let ((place_blocks, place_rest), (blocks, rest)) =
            (places.as_chunks_mut::<LANES>(), values.as_chunks::<LANES>());
        for (places, &values) in place_blocks.iter_mut().zip(blocks) {
            self.store(places, &values);
        }
        self.store(place_rest, rest);
    }

    #[inline(always)]
    fn store(&self, places: &mut [MaybeUninit<E>], values: &[f32]) {
        if self.adds {
            for (place, value) in places.iter_mut().zip(values) {
                // SAFETY: a buffer that is added to came from a slice.
                place.write(E::narrow(value + unsafe { place.assume_init() }.widen()));
            }
        } else {
            for (place, &value) in places.iter_mut().zip(values) {
                place.write(E::narrow(value));
            }
        }
    }
}

impl Scatter {
    /// Like `build`, but what `fill` leaves out is zero.
    pub fn over_zeros(len: usize, fill: impl FnOnce(&Self)) -> Vec<f32> {
        let mut values = in_pieces(len, PIECE, |_, _| ());
        fill(&Self { start: values.as_mut_ptr(), len, adds: false });
        values
    }
}
