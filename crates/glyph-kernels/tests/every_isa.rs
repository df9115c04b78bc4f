//! Each instruction set against plain loops in `f64`, on awkward shapes and extreme values. Without burn, this is quick
//! to build for Arm and to run under an emulator.

use glyph_kernels::{Attention, Convolution, Dense, Format, Isa, Region, Resample};

/// Each format, and its largest error as a share of the largest result.
const FORMATS: [(Format, f64); 5] =
    [(Format::F32, 2e-5), (Format::F16, 2e-3), (Format::Int16, 3e-3), (Format::Bf16, 1.5e-2), (Format::Int8, 4e-2)];

fn cases() -> impl Iterator<Item = (Isa, Format, f64)> {
    Isa::available().into_iter().flat_map(|isa| FORMATS.map(|(format, tolerance)| (isa, format, tolerance)))
}

/// Uniform between −1 and 1.
fn random(seed: u64, count: usize) -> Vec<f32> {
    let next =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    let states = std::iter::successors(Some(seed), next).skip(2);
    states.take(count).map(|state| (state >> 40) as f32 / (1 << 23) as f32 - 1.0).collect()
}

fn rows_of(weights: &[f32]) -> impl Fn(usize, &mut [f32]) + Sync {
    |index, row| row.copy_from_slice(&weights[index * row.len()..][..row.len()])
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f64], tolerance: f64, case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len());
    let allowed = tolerance * expected.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    for (&found, expected) in found.iter().zip(expected) {
        assert!((f64::from(found) - expected).abs() <= allowed, "{case:?}: {found} is not {expected}");
    }
}

fn check_linear(input: &[f32], weights: &[f32], depth: usize) {
    let expected: Vec<_> = input.chunks(depth).flat_map(|row| weights.chunks(depth).map(|it| dot(row, it))).collect();
    for (isa, format, tolerance) in cases() {
        let dense = Dense::new(isa, format, [weights.len() / depth, depth], &rows_of(weights));
        assert_close(&dense.apply(input, None), &expected, tolerance, (isa, format, depth));
    }
}

#[test]
fn linear_layers() {
    for [rows, inputs, outputs] in [[1, 3, 2], [19, 67, 70], [7, 2701, 65]] {
        check_linear(&random(1, rows * inputs), &random(2, outputs * inputs), inputs);
    }
}

#[test]
fn parallel_vectors_do_not_overflow_the_integers() {
    for depth in [1, 2, 5, 1280, 23_040] {
        let spike: Vec<_> = (0..depth).map(|index| f32::from(index == 0)).collect();
        for vector in [vec![1.0; depth], random(3, depth), spike] {
            let both_ways: Vec<_> =
                [300.0, -300.0].iter().flat_map(|gain| vector.iter().map(move |x| gain * x)).collect();
            check_linear(&both_ways, &vector, depth);
        }
    }
}

#[test]
fn zeros_stay_zero_and_faults_stay_visible() {
    let weights = random(4, 3 * 64 * 9);
    for (isa, format, _) in cases() {
        let dense = Dense::new(isa, format, [3, 64], &rows_of(&weights));
        let convolutions =
            [Resample::Keep, Resample::Halve].map(|it| Convolution::new(isa, format, [3, 64], it, &rows_of(&weights)));
        for value in [0.0, f32::NAN, f32::INFINITY] {
            let mut pixels = [0.0; 2 * 64];
            pixels[9] = value;
            let convolved = convolutions.each_ref().map(|it| it.apply(&pixels, [1, 1, 2], None, &[0.0; 3])[0]);
            for found in convolved.into_iter().chain([dense.apply(&pixels, None)[0]]) {
                assert!(if value == 0.0 { found == 0.0 } else { !found.is_finite() }, "{isa:?} {format:?} {value}");
            }
        }
    }
}

#[test]
fn convolutions_direct_and_transformed() {
    for (shape @ [images, height, width], inputs, outputs) in
        [([2, 3, 5], 5, 67), ([1, 27, 35], 70, 3), ([2, 1, 6], 64, 130)]
    {
        let (input, weights) = (random(1, images * height * width * inputs), random(2, outputs * inputs * 9));
        let bias = random(3, outputs);
        for (resample, stride, zoom) in [(Resample::Keep, 1, 1), (Resample::Halve, 2, 1), (Resample::Double, 1, 2)] {
            let [rows, columns] = [height, width].map(|side| resample.side(side));
            let residual = random(4, images * rows * columns * outputs);
            let value = |index: usize| {
                let (pixel, output) = (index / outputs, index % outputs);
                let (image, y, x) = (pixel / (rows * columns), pixel / columns % rows, pixel % columns);
                let mut sum = f64::from(bias[output] + residual[index]);
                for tap in 0..9 {
                    let [y, x] = [y * stride + tap / 3, x * stride + tap % 3].map(|at| at.wrapping_sub(1) / zoom);
                    for channel in (0..inputs).filter(|_| y < height && x < width) {
                        let seen = input[((image * height + y) * width + x) * inputs + channel];
                        sum += f64::from(seen * weights[(output * inputs + channel) * 9 + tap]);
                    }
                }
                sum
            };
            let expected: Vec<_> = (0..residual.len()).map(value).collect();
            for (isa, format, tolerance) in cases() {
                let mut found = residual.clone();
                Convolution::new(isa, format, [outputs, inputs], resample, &rows_of(&weights))
                    .apply_onto(&input, shape, None, &bias, &mut found);
                assert_close(&found, &expected, tolerance, (isa, format, resample, shape));
            }
        }
    }
}

#[test]
fn attention_whose_scores_rise_or_fall_far() {
    let (queries, keys, head_width) = (17, 2100, 4);
    // Small integers, which bf16 holds exactly. Scores change by up to 400 from the first key to the last.
    let query: Vec<_> = (0..queries).flat_map(|index| [index as f32 - 8.0, 1.0, 0.0, 0.0]).collect();
    let key: Vec<_> = (0..keys).flat_map(|index| [(index / 42) as f32, (index % 5) as f32, 0.0, 0.0]).collect();
    let value = random(5, keys * head_width);
    let attend = |query: &[f32]| {
        let weights: Vec<_> = key.chunks(head_width).map(|key| dot(query, key).exp()).collect();
        let mix = |channel| {
            weights
                .iter()
                .zip(value.chunks(head_width))
                .map(|(w, v): (_, &[f32])| w * f64::from(v[channel]))
                .sum::<f64>()
        };
        (0..head_width).map(|channel: usize| mix(channel) / weights.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    let expected: Vec<_> = query.chunks(head_width).flat_map(attend).collect();
    let (query, key, value) = (&query, &key, &value);
    let regions = &[Region { queries: (0..queries).collect(), keys: (0..keys).collect() }];
    let attention = Attention { query, key, value, heads: 1, head_width, scale: 1.0, regions, relative_bias: None };
    for isa in Isa::available() {
        for (format, tolerance) in [(Format::F32, 1e-4), (Format::Bf16, 1.5e-2)] {
            assert_close(&attention.apply(isa, format), &expected, tolerance, (isa, format));
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let (isa, input, weights) = (Isa::best(), random(1, 40 * 40 * 64), random(2, 200 * 64 * 9));
    let regions = &[Region { queries: (0..1600).collect(), keys: (0..90).collect() }];
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            [Format::Bf16, Format::Int8].map(|format| {
                let convolution = Convolution::new(isa, format, [200, 64], Resample::Keep, &rows_of(&weights));
                let wide = convolution.apply(&input, [1, 40, 40], None, &[0.0; 200]);
                let query = &Dense::new(isa, format, [64, 200], &rows_of(&weights)).apply(&wide, None);
                let (key, value) = (&input, &input);
                Attention { query, key, value, heads: 2, head_width: 32, scale: 0.01, regions, relative_bias: None }
                    .apply(isa, Format::Bf16)
            })
        })
    };
    assert!(run(1) == run(13));
}
