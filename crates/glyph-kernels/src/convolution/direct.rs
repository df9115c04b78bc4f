//! A convolution as a product whose rows are read from the image in place.
//!
//! After doubling, each of the four pixels that an input pixel turns into sees only 2×2 distinct inputs. Taps that fall
//! on the same one are added beforehand, which gives four 2×2 filters, or phases, and saves 5/9 of the work.

use super::{
    Patch, Resample,
    window::{Source, Window},
};
use crate::{
    Element, Format, Isa, WeightRows,
    format::{DEPTH_MULTIPLE, encode_pixels},
    packed::Packed,
    product::{Finish, Rows, multiply},
};

/// The phases along each axis, and the side of their filters.
fn phases_and_side(resample: Resample) -> (usize, usize) {
    if resample == Resample::Double { (2, 2) } else { (1, 3) }
}

pub(super) fn patch_size(resample: Resample) -> [usize; 2] {
    [16 * phases_and_side(resample).0; 2]
}

pub(super) fn pack(
    isa: Isa,
    format: Format,
    [outputs, inputs]: [usize; 2],
    resample: Resample,
    weights: WeightRows,
) -> Vec<Packed> {
    let (channels, (spread, side)) = (inputs.next_multiple_of(DEPTH_MULTIPLE), phases_and_side(resample));
    let pack = |phase: usize| {
        let merged = |tap: usize, parity: usize| if side == 3 { tap } else { (tap + 1 - parity) / 2 };
        Packed::from_columns(isa, format, outputs, side * side * channels, &|output, column| {
            let mut filter = vec![0.0; inputs * 9];
            weights(output, &mut filter);
            column.fill(0.0);
            for tap in 0..9 {
                let start = (merged(tap / 3, phase / 2) * side + merged(tap % 3, phase % 2)) * channels;
                column[start..].iter_mut().zip(filter.as_chunks::<9>().0).for_each(|(sum, taps)| *sum += taps[tap]);
            }
        })
    };
    (0..spread * spread).map(pack).collect()
}

/// # Safety
/// No other thread may write the patch.
pub(super) unsafe fn convolve<E: Element>(
    source: &Source<E>,
    phases: &[Packed],
    resample: Resample,
    patch: Patch,
    finish: Finish<E>,
) {
    let (isa, (spread, side)) = (source.isa, phases_and_side(resample));
    let stride = if resample == Resample::Halve { 2 } else { 1 };
    let (format, channels) = (isa.arithmetic(phases[0].format), source.channels.next_multiple_of(DEPTH_MULTIPLE));
    let [height, width] = patch.size.map(|side| side / spread);
    let (corner, size) = (patch.corner.map(|at| at / spread * stride), [height, width].map(|n| (n - 1) * stride + 3));
    let window = source.read(Window { image: patch.image, zoom: 1, corner, size, channels });
    let mut words = vec![0; window.len() / format.per_word()];
    let quantisation = vec![encode_pixels(isa, format, &window, [side * side, channels], &mut words); height * width];
    drop(window);

    let pixel_words = channels / format.per_word();
    let runs: Vec<_> = (0..side).map(|row| row * size[1] * pixel_words).collect();
    for (phase, packed) in phases.iter().enumerate() {
        let (dy, dx) = (phase / 2, phase % 2);
        let place = |(y, x): (usize, usize)| {
            let start = ((y * stride + dy) * size[1] + x * stride + dx) * pixel_words;
            (start, patch.pixel(y * spread + dy, x * spread + dx) * finish.width)
        };
        let (starts, targets): (Vec<_>, Vec<_>) = (0..height * width).map(|i| place((i / width, i % width))).unzip();
        let rows = Rows { words: &words, starts: &starts, runs: &runs, step: 1, quantisation: &quantisation };
        // SAFETY: each pixel of the patch belongs to one phase.
        unsafe { multiply(isa, &rows, packed, &Finish { targets: &targets, ..finish }) };
    }
}
