//! What the memory's sketch of a character should be.

use burn::Tensor;
use glyph_data::Font;
use glyph_design::{FontMetrics, PlacedCharacter};

use crate::network::memory::{SKETCH_CHANNELS, SKETCH_SIDE, sketch_frame, sketch_node};

/// A pixel of the smallest text covers about five nodes each way.
const BLUR: [f32; 5] = [0.2; 5];

/// Each node's coverage, sharp and blurred, in the order of a sketch.
pub fn target((font, metrics): (&Font, &FontMetrics), character: char) -> Vec<f32> {
    let [left, top, side] = sketch_frame(PlacedCharacter { character, x: 0.0, baseline: 0.0 }.ink(metrics, 1.0), 1.0);
    let size = SKETCH_SIDE as f32 / side;
    let coverage = font.coverage(PlacedCharacter { character, x: -left * size, baseline: -top * size }, size);
    let blurred = |line: &dyn Fn(usize) -> Option<f32>, at: usize| -> f32 {
        let taps = BLUR.iter().enumerate();
        taps.filter_map(|(tap, weight)| Some(weight * line((at + tap).checked_sub(BLUR.len() / 2)?)?)).sum()
    };
    let grid = |value: &dyn Fn(usize, usize) -> f32| -> [[f32; SKETCH_SIDE]; SKETCH_SIDE] {
        std::array::from_fn(|row| std::array::from_fn(|column| value(column, row)))
    };
    let sharp = grid(&|column, row| coverage.at(column as i32, row as i32));
    let across = grid(&|column, row| blurred(&|at| sharp[row].get(at).copied(), column));
    let soft = grid(&|column, row| blurred(&|at| Some(across.get(at)?[column]), row));
    let mut nodes = vec![[0.0; SKETCH_CHANNELS]; SKETCH_SIDE * SKETCH_SIDE];
    for (row, column) in (0..SKETCH_SIDE).flat_map(|row| (0..SKETCH_SIDE).map(move |column| (row, column))) {
        nodes[sketch_node(column, row)] = [sharp[row][column], soft[row][column]];
    }
    nodes.into_flattened()
}

/// The coverage that sketches stand for, as logits. A node of zero is nearly blank, like all outside a sketch.
pub fn logits(sketches: Tensor<2>) -> Tensor<2> {
    sketches * 4.0 - 4.0
}
