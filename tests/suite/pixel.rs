//! The pixel Transformer, against PyTorch and against itself.

use burn::Tensor;
use glyph_nn::TensorFile;
use glyph_pixel::{Sampling, Sizes, Transformer};
use glyph_tests::{Expected, assert_close, difference, exact, fixtures};

const CELLS: usize = 121;

/// The fixtures' model, and their two captions and grids.
fn case() -> (Transformer, [Vec<usize>; 2], [Vec<usize>; 2]) {
    let sizes = Sizes { grid: 11, width: 8, heads: 2, encoder_layers: 2, decoder_layers: 2, inception_head: true };
    let file = TensorFile::open(&fixtures().join("pixel/transformer.safetensors")).unwrap();
    let grids = [0, CELLS].map(|first| (first..first + CELLS).map(|cell| cell * 37 % 512).collect());
    (
        file.load(&exact(), &[], |it| Transformer::new(it, sizes, 9)).unwrap(),
        [vec![2, 5, 3], vec![2, 8, 1, 4, 3]],
        grids,
    )
}

#[test]
fn its_logits_are_pytorchs() {
    let ((model, captions, grids), expected) = (case(), Expected::open(&fixtures().join("pixel/expected.safetensors")));
    assert_close(model.logits(&captions, &grids).narrow(1, 0, 16), expected.tensor("logits"), "the logits");
}

#[test]
fn the_cache_changes_no_logit() {
    let ((model, captions, grids), mut seen) = (case(), [Vec::new(), Vec::new()]);
    let force = |grid: usize, logits: &[f32]| {
        seen[grid].extend_from_slice(logits);
        grids[grid][seen[grid].len() / 512 - 1]
    };
    assert_eq!(model.draw(&captions, force).unwrap(), grids);
    assert_close(exact().tensor(seen.concat(), [2 * CELLS, 512]), model.logits(&captions, &grids), "the cached logits");
}

#[test]
fn no_pixel_sees_itself_a_later_one_or_another_picture() {
    let (model, captions, grids) = case();
    let plain = model.logits(&captions, &grids);
    for changed in [0, 50, 95, 96, CELLS - 2] {
        let mut others = grids.clone();
        others[0][changed..].iter_mut().for_each(|token| *token = 511 - *token);
        let logits = model.logits(&captions, &others);
        let moved = |start, count| {
            let rows = |all: &Tensor<2>| all.clone().narrow(0, start, count);
            difference(rows(&logits), rows(&plain)).0
        };
        assert!(
            moved(0, changed + 1) == 0.0 && moved(changed + 1, 1) > 0.0 && moved(CELLS, CELLS) == 0.0,
            "at {changed}"
        );
    }
}

#[test]
fn a_seed_gives_one_grid_alone_or_beside_another() {
    let (model, captions, _) = case();
    let sample = |captions: &[Vec<usize>], seeds: &[u64], temperature, top_k| {
        model.sample(captions, seeds, Sampling { temperature, top_k })
    };
    let both = sample(&captions, &[1, u64::MAX], 1.0, 100).unwrap();
    assert_eq!(both[1..], sample(&captions[1..], &[u64::MAX], 1.0, 100).unwrap());
    assert_ne!(both[1..], sample(&captions[1..], &[1], 1.0, 100).unwrap());
    assert_eq!(sample(&captions, &[1, 2], 0.0, 100).unwrap(), sample(&captions, &[3, 4], 1.0, 1).unwrap());
    assert!(sample(&captions, &[1, 2], f32::NAN, 1).is_err() && sample(&captions, &[1, 2], 1.0, 0).is_err());
}
