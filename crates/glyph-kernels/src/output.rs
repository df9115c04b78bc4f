//! Result buffers that several threads fill, without a serial pass to zero them first.

use std::mem::MaybeUninit;

use rayon::prelude::*;

use crate::Element;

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

/// A buffer that threads write in scattered places.
pub(crate) struct Scatter<E = f32> {
    start: *mut E,
    len: usize,
}

// SAFETY: `write` makes its callers keep to separate places.
unsafe impl<E: Send> Sync for Scatter<E> {}

impl<E: Element> Scatter<E> {
    /// # Safety
    /// `fill` must write every one of the `len` values.
    pub unsafe fn build(len: usize, fill: impl FnOnce(&Self)) -> Vec<E> {
        let mut values = Vec::with_capacity(len);
        fill(&Self { start: values.as_mut_ptr(), len });
        unsafe { values.set_len(len) };
        values
    }

    /// # Safety
    /// No other thread may write the same place.
    #[inline(always)]
    pub unsafe fn write(&self, offset: usize, values: &[f32]) {
        assert!(offset + values.len() <= self.len);
        let places =
            unsafe { std::slice::from_raw_parts_mut(self.start.add(offset).cast::<MaybeUninit<E>>(), values.len()) };
        for (place, &value) in places.iter_mut().zip(values) {
            place.write(E::narrow(value));
        }
    }
}

impl Scatter {
    /// Like `build`, but what `fill` leaves out is zero.
    pub fn over_zeros(len: usize, fill: impl FnOnce(&Self)) -> Vec<f32> {
        let mut values = in_pieces(len, PIECE, |_, _| ());
        fill(&Self { start: values.as_mut_ptr(), len });
        values
    }
}
