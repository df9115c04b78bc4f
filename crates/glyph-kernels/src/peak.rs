//! The most that the processor can multiply.

use std::time::{Duration, Instant};

use crate::tile::{Line, PANEL, ROWS, Tile};
use crate::{Format, Isa};

/// Operations a second on all threads over `period`, when the tile's operands never leave the first-level cache. They
/// are varied, because a processor runs faster on constants.
pub fn peak(isa: Isa, format: Format, period: Duration) -> f64 {
    const DEPTH: usize = 96;
    const BATCH: usize = 256;
    let format = isa.arithmetic(format);
    // Each half is a bf16 of moderate size, and so is the whole as an f32.
    let word = |index: usize| (index as u32).wrapping_mul(0x9e37_79b9).rotate_left(13) & 0x80ff_80ff | 0x3e00_3e00;
    let rates = rayon::broadcast(|_| {
        let left: Vec<_> = (0..ROWS * DEPTH).map(word).collect();
        let right: Vec<_> =
            (0..DEPTH).map(|line| Line(std::array::from_fn(|lane| word(line * PANEL + lane)))).collect();
        let (mut sums, started, mut tiles) = ([Line::ZERO; ROWS], Instant::now(), 0);
        while started.elapsed() < period {
            for _ in 0..BATCH {
                let (left, starts) = std::hint::black_box((&left, std::array::from_fn(|row| row * DEPTH)));
                let (right, sums) = (&right, &mut sums);
                Tile {
                    left,
                    starts,
                    step: 1,
                    right,
                    columns: PANEL,
                    sums,
                    stride: 1,
                    accumulate: false,
                    upcoming: &right[..0],
                }
                .run(isa, format);
            }
            tiles += BATCH;
        }
        (2 * tiles * ROWS * PANEL * DEPTH * format.per_word()) as f64 / started.elapsed().as_secs_f64()
    });
    rates.iter().sum()
}
