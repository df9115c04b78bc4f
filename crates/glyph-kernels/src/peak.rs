//! The most that the processor can multiply.

use std::time::Instant;

use crate::tile::{Line, PANEL, ROWS, Tile};
use crate::{Format, Isa};

/// Operations a second on all threads, when the tile's operands never leave the first-level cache. It takes a second.
pub fn peak(isa: Isa, format: Format) -> f64 {
    const DEPTH: usize = 96;
    const TILES: usize = 50_000;
    let format = isa.arithmetic(format);
    let trial = |_| {
        let started = Instant::now();
        rayon::broadcast(|_| {
            let (left, right, mut sums) =
                ([0x3fc0_3fc0; DEPTH], vec![Line([0x3fc0_3fc0; PANEL]); DEPTH], [Line::ZERO; ROWS]);
            for _ in 0..TILES {
                let (left, starts) = std::hint::black_box((&left, [0; ROWS]));
                Tile {
                    left,
                    starts,
                    step: 1,
                    right: &right,
                    sums: &mut sums,
                    stride: 1,
                    accumulate: false,
                    upcoming: &right[..0],
                }
                .run(isa, format);
            }
        });
        (2 * TILES * ROWS * PANEL * DEPTH * format.per_word() * rayon::current_num_threads()) as f64
            / started.elapsed().as_secs_f64()
    };
    (0..25).map(trial).fold(0.0, f64::max)
}
