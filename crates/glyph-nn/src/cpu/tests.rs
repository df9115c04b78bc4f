//! Holds each kernel to its portable definition, forward and backward, on shapes that fit no tile.

use burn::Tensor;
use burn::tensor::DType;
use glyph_kernels::{
    Activation, AdamStep, Convolution, Dense, Format, Isa, Pooling, Rectified, Region, Resample, Window,
};

use crate::{
    Attention, Compute, Conv3x3, DeviceChoice, Frozen, GroupNorm, Inventory, Linear, Parameters, Precision, Regions,
    Storage, TensorFile, Weights, cpu, gaussian_noise, portable, save_tensors, to_host,
};

const EXACT: f32 = 2e-5;
const PRECISIONS: [(Precision, f32); 4] =
    [(Precision::F32, EXACT), (Precision::F16, 2e-3), (Precision::Bf16, 1.5e-2), (Precision::Int8, 4e-2)];

fn random<const D: usize>(seed: u64, shape: [usize; D]) -> Tensor<D> {
    let compute = Compute::new(DeviceChoice::Cpu, Precision::F32).unwrap();
    compute.tensor(gaussian_noise(seed, shape.iter().product()), shape)
}

#[track_caller]
fn assert_close<const D: usize>(found: Tensor<D>, expected: Tensor<D>, tolerance: f32, case: impl std::fmt::Debug) {
    assert_eq!(found.dims(), expected.dims(), "{case:?}");
    let (found, expected) = (to_host(found).unwrap(), to_host(expected).unwrap());
    let allowed = tolerance * expected.iter().fold(0.1_f32, |largest, value| largest.max(value.abs()));
    for (found, expected) in found.iter().zip(&expected) {
        assert!((found - expected).abs() <= allowed, "{case:?}: {found} is not {expected}");
    }
}

/// Compares results and all gradients. The operands are flat, with the given lengths.
#[track_caller]
fn assert_same_function<const N: usize, const D: usize>(
    lengths: [usize; N],
    tolerance: f32,
    kernel: impl Fn([Tensor<1>; N]) -> Tensor<D>,
    definition: impl Fn([Tensor<1>; N]) -> Tensor<D>,
) {
    let run = |function: &dyn Fn([Tensor<1>; N]) -> Tensor<D>| {
        let operands: [_; N] =
            std::array::from_fn(|index| random(index as u64, [lengths[index]]).autodiff().require_grad());
        let y = function(operands.clone());
        let gradients = (y.clone() * random(99, y.dims())).sum().backward();
        (y, operands.map(|operand| operand.grad(&gradients).unwrap()))
    };
    let (found, expected) = (run(&kernel), run(&definition));
    assert_close(found.0, expected.0, tolerance, lengths);
    for (index, (found, expected)) in found.1.into_iter().zip(expected.1).enumerate() {
        assert_close(found, expected, tolerance, (lengths, "gradient", index));
    }
}

#[test]
fn activations() {
    for function in [Activation::Silu, Activation::Gelu, Activation::GeluTanh, Activation::QuickGelu] {
        assert_same_function(
            [1003; 2],
            EXACT,
            |[x, factor]| cpu::activate(function, x * 3.0, Some(factor)),
            |[x, factor]| portable::activate(function, x * 3.0) * factor,
        );
    }
}

#[test]
fn trained_linear_layers() {
    for (precision, tolerance) in [PRECISIONS[0], PRECISIONS[2]] {
        for [rows, inputs, outputs] in [[1, 1, 1], [7, 33, 65], [701, 67, 19], [13, 1301, 130]] {
            let shaped = |[x, weight, bias, residual]: [Tensor<1>; 4]| {
                (
                    x.reshape([rows, inputs]),
                    weight.reshape([outputs, inputs]),
                    Some(bias),
                    residual.reshape([rows, outputs]),
                )
            };
            assert_same_function(
                [rows * inputs, outputs * inputs, outputs, rows * outputs],
                tolerance,
                |operands| {
                    let (x, weight, bias, residual) = shaped(operands);
                    cpu::linear(precision, x, weight, bias, Some(residual))
                },
                |operands| {
                    let (x, weight, bias, residual) = shaped(operands);
                    portable::linear(x, weight, bias) + residual
                },
            );
        }
    }
}

#[test]
fn row_norms() {
    for (rows, width) in [(1, 3), (517, 37)] {
        let shaped = |x: Tensor<1>| x.reshape([rows, width]) + 2.0;
        assert_same_function(
            [rows * width, width, width],
            EXACT,
            |[x, weight, bias]| cpu::row_norm(shaped(x), weight, Some(bias), 1e-5),
            |[x, weight, bias]| portable::row_norm(shaped(x), weight, Some(bias), 1e-5),
        );
        assert_same_function(
            [rows * width, width],
            EXACT,
            |[x, weight]| cpu::row_norm(shaped(x), weight, None, 1e-6),
            |[x, weight]| portable::row_norm(shaped(x), weight, None, 1e-6),
        );
    }
}

#[test]
fn trained_convolutions() {
    let (image, filter) = ([2, 5, 7, 11], [13, 11, 3, 3]);
    assert_same_function(
        [image.iter().product(), filter.iter().product(), 13],
        EXACT,
        |[x, weight, bias]| cpu::convolve(Precision::F32, x.reshape(image), weight.reshape(filter), bias),
        |[x, weight, bias]| portable::convolve(x.reshape(image), weight.reshape(filter), bias, Resample::Keep),
    );
}

#[test]
fn cross_entropies() {
    let classes: Vec<_> = (0..203).map(|row| row * 7 % 91).collect();
    let logits = |x: Tensor<1>| x.reshape([203, 91]) * 9.0;
    let definition = |[x]: [_; 1]| portable::cross_entropy(logits(x), &classes);
    assert_same_function([203 * 91], EXACT, |[x]| cpu::cross_entropy(logits(x), &classes), definition);
}

#[test]
fn a_classifiers_layers() {
    let windows =
        [([3, 3], 2, [0, 0]), ([1, 7], 1, [0, 3]), ([5, 5], 1, [2, 2]), ([1, 1], 1, [0, 0]), ([3, 3], 1, [1, 1])];
    for ((size, stride, padding), inputs) in windows.into_iter().zip([3, 12, 5, 8, 33]) {
        let (window, x, bias) = (Window { size, stride, padding }, random(1, [2, 21, 18, inputs]), random(2, [70]));
        let weight = random(3, [70, inputs, size[0], size[1]]);
        let values = to_host(weight.clone()).unwrap();
        let row = |index: usize, row: &mut [f32]| row.copy_from_slice(&values[index * row.len()..][..row.len()]);
        let expected = portable::rectified(x.clone(), weight, bias.clone(), window);
        for isa in Isa::available() {
            for (format, tolerance) in
                [(Format::F32, EXACT), (Format::Bf16, 1.5e-2), (Format::Int16, 2e-3), (Format::Int8, 4e-2)]
            {
                let found = cpu::rectified(
                    &Rectified::new(isa, format, [70, inputs], window, &row),
                    window,
                    x.clone(),
                    bias.clone(),
                );
                assert_close(found, expected.clone(), tolerance, (isa, window));
            }
        }
        for pooling in [Pooling::Largest, Pooling::Mean, Pooling::MeanOfImage] {
            assert_close(
                cpu::pool(x.clone(), pooling, window),
                portable::pool(x.clone(), pooling, window),
                EXACT,
                (pooling, window),
            );
        }
    }
}

/// Three interleaved regions, which see 1, half and all of the keys.
fn uneven_regions(queries: usize, keys: usize) -> Regions {
    let seen = [vec![keys - 1], (0..keys).step_by(2).collect(), (0..keys).collect()];
    Regions::new(
        seen.into_iter()
            .enumerate()
            .map(|(first, keys)| Region { queries: (first..queries).step_by(3).collect(), keys }),
    )
}

#[test]
fn attention_with_regions_and_a_relative_bias() {
    for [queries, keys, heads, width] in
        [[1, 1, 1, 3], [29, 17, 3, 24], [70, 70, 2, 32], [251, 251, 3, 15], [230, 131, 2, 16]]
    {
        // Unbroken runs take other paths: whole products in the kernels, and a padded batch in the definition.
        let regions = match queries {
            251 => Regions::from_ranges([0..30, 30..31, 31..251].map(|rows| (rows.clone(), rows))),
            230 => Regions::from_ranges([(0..200, 3..131), (200..230, 0..20)]),
            _ => uneven_regions(queries, keys),
        };
        let run = |attend: fn(&Attention, [Tensor<2>; 3], &Regions) -> Tensor<2>,
                   [query, key, value, bias]: [Tensor<1>; 4]| {
            let relative_bias = Some(bias.reshape([heads, 9]));
            let attention = Attention { heads, scale: Some(0.7), relative_bias, precision: Precision::F32 };
            attend(&attention, [query, key, value].map(|x| x.reshape([-1, width as i64])), &regions)
        };
        let lengths = [queries * width, keys * width, keys * width, heads * 9];
        assert_same_function(
            lengths,
            EXACT,
            |operands| run(cpu::attend, operands),
            |operands| run(portable::attend, operands),
        );
    }
}

#[test]
fn the_gradients_of_large_regions() {
    for (precision, tolerance) in [PRECISIONS[0], PRECISIONS[2]] {
        let (regions, attention) =
            (uneven_regions(401, 77), Attention { heads: 2, scale: None, relative_bias: None, precision });
        let shaped = |operands: [Tensor<1>; 3]| operands.map(|x| x.reshape([-1, 18]));
        assert_same_function(
            [401 * 18, 77 * 18, 77 * 18],
            tolerance,
            |operands| cpu::attend(&attention, shaped(operands), &regions),
            |operands| portable::attend(&attention, shaped(operands), &regions),
        );
    }
}

#[test]
fn group_norms() {
    for shape @ [.., channels] in [[1, 1, 2, 3], [2, 19, 17, 21]] {
        let shaped = |x: Tensor<1>| x.reshape(shape) + 2.0;
        assert_same_function(
            [shape.iter().product(), channels, channels],
            5.0 * EXACT,
            |[x, weight, bias]| cpu::group_norm(&GroupNorm { weight, bias, groups: 3, epsilon: 0.1 }, shaped(x)),
            |[x, weight, bias]| portable::group_norm(shaped(x), 3, weight, bias, 0.1),
        );
    }
}

#[test]
fn frozen_layers_pass_gradients_as_trained_ones_do() {
    let (folder, image) = (tempfile::tempdir().unwrap(), [2, 7, 5, 67]);
    let network = |weights: &Weights| {
        let resampled = [Resample::Halve, Resample::Double, Resample::Keep];
        let convolutions = resampled.map(|it| Conv3x3::new(&weights.at(format!("{it:?}")), [67; 2], it));
        (convolutions, [Linear::geglu(&weights.at("gated"), [70, 67]), Linear::new(&weights.at("plain"), [67, 70])])
    };
    let run = |(convolutions, [gated, plain]): ([Conv3x3; 3], [Linear; 2]), [x]: [Tensor<1>; 1]| {
        let x = convolutions.iter().fold(x.reshape(image), |x, convolution| convolution.forward(x));
        plain.forward_onto(gated.forward(x.clone()), Some(x))
    };
    let (exact, path) = (Compute::new(DeviceChoice::Cpu, Precision::F32).unwrap(), folder.path().join("a.safetensors"));
    let inventory = Inventory::of(&exact, network);
    let parameters = Parameters::start(&inventory, &[], 1, &exact).unwrap();
    let tensors =
        inventory.0.iter().map(|(name, entry)| (name.clone(), entry.shape.clone(), parameters.tensors[name].clone()));
    save_tensors(&path, tensors, Storage::F32, Default::default()).unwrap();
    for (precision, tolerance) in [PRECISIONS[0], PRECISIONS[2]] {
        let compute = Compute::new(DeviceChoice::Cpu, precision).unwrap();
        let frozen =
            Frozen::new((TensorFile::open(&path).unwrap(), Vec::new()), &compute, (1, |_| false), network).unwrap();
        assert_same_function(
            [image.iter().product()],
            tolerance,
            |x| run(parameters.build(&compute, |weights| network(&weights.clone().over(&frozen))), x),
            |x| run(parameters.build(&exact, network), x),
        );
    }
}

#[test]
fn adamw_is_burns() {
    use burn::optim::{AdamWConfig, AdamWState, AdaptiveMomentumState, Optimizer};
    let ([value, mean, square], gradient) = ([1, 2, 3].map(|seed| random(seed, [20_003])), random(4, [20_003]));
    let (square, config) =
        (square.square(), AdamWConfig::new().with_beta_2(0.98).with_epsilon(1e-3).with_weight_decay(0.2));
    let state = AdamWState::new(AdaptiveMomentumState::new(1, mean.clone(), square.clone()));
    let expected = config.build().step(0.1, value.clone(), gradient.clone() * 0.5, Some(state)).0;
    let step = AdamStep {
        shrink: 0.5,
        betas: [0.9, 0.98],
        keep: 0.98,
        rate: 0.1 / 0.19,
        square_gain: 1.0 / 0.0396,
        epsilon: 1e-3,
    };
    let [ours, portable] = [cpu::adamw, portable::adamw]
        .map(|adamw| adamw(step, [&value, &mean, &square].map(Tensor::clone), gradient.clone()));
    assert_close(ours[0].clone(), expected, EXACT, "the weights");
    ours.into_iter().zip(portable).for_each(|(ours, portable)| assert_close(ours, portable, EXACT, "the definition"));
}

#[test]
fn flash_attention_on_every_instruction_set() {
    for [queries, keys, heads, head_width] in [[211, 77, 3, 8], [130, 1100, 2, 64], [100, 130, 1, 131]] {
        let regions = uneven_regions(queries, keys);
        let operands =
            [(1, queries), (2, keys), (3, keys)].map(|(seed, rows)| random(seed, [rows, heads * head_width]));
        let [query, key, value] = &operands.clone().map(|tensor| to_host(tensor).unwrap());
        let attention = Attention { heads, scale: None, relative_bias: None, precision: Precision::F32 };
        let expected = portable::attend(&attention, operands, &regions);
        let (scale, regions) = ((head_width as f32).powf(-0.5), regions.list());
        let kernel =
            glyph_kernels::Attention { query, key, value, heads, head_width, scale, regions, relative_bias: None };
        for isa in Isa::available() {
            for (precision, tolerance) in [PRECISIONS[0], PRECISIONS[2]] {
                let found = cpu::tape::result(kernel.apply(isa, cpu::live_format(precision)), expected.dims());
                assert_close(found, expected.clone(), tolerance, (isa, precision, queries));
            }
        }
    }
}

#[test]
fn cutting_queries_into_blocks_for_a_gpu_changes_nothing() {
    for [queries, keys] in [[300, 77], [256, 256], [130, 130], [5, 200]] {
        let operands = [(1, queries), (2, keys), (3, keys)].map(|(seed, rows)| random(seed, [rows, 48]));
        let [whole, in_blocks] = [Precision::F32, Precision::F16].map(|precision| {
            let attention = Attention { heads: 3, scale: None, relative_bias: None, precision };
            portable::attend(&attention, operands.clone(), &uneven_regions(queries, keys))
        });
        assert_close(in_blocks, whole, EXACT, (queries, keys));
    }
}

fn rows_of<const D: usize>(weight: &Tensor<D>) -> impl Fn(usize, &mut [f32]) + Sync + use<D> {
    let values = to_host(weight.clone()).unwrap();
    move |index, row| row.copy_from_slice(&values[index * row.len()..][..row.len()])
}

#[test]
fn packed_linear_layers_on_every_instruction_set() {
    for [rows, inputs, outputs] in [[1, 5, 3], [187, 67, 70], [13, 2701, 129]] {
        let (x, weight, bias) = (random(1, [rows, inputs]), random(2, [2 * outputs, inputs]), random(3, [2 * outputs]));
        let (weight, residual) = (weight / (inputs as f32).sqrt(), random(4, [rows, 2 * outputs]));
        let plain = portable::linear(x.clone(), weight.clone(), Some(bias.clone()));
        let gate = portable::activate(Activation::Gelu, plain.clone().narrow(1, outputs, outputs));
        let gated = plain.clone().narrow(1, 0, outputs) * gate;
        for (isa, (precision, tolerance)) in Isa::available().into_iter().flat_map(|isa| PRECISIONS.map(|it| (isa, it)))
        {
            let format = cpu::weight_format(isa, precision);
            let dense = Dense::new(isa, format, [2 * outputs, inputs], &rows_of(&weight));
            let found = cpu::packed_linear(&dense, x.clone(), Some(bias.clone()), Some(residual.clone()));
            assert_close(found, plain.clone() + residual.clone(), tolerance, (isa, precision, rows));
            let dense = Dense::geglu(isa, format, [outputs, inputs], &rows_of(&weight));
            let found = cpu::packed_linear(&dense, x.clone(), Some(bias.clone()), None);
            assert_close(found, gated.clone(), tolerance, (isa, precision, rows, "GEGLU"));
        }
    }
}

#[test]
fn packed_convolutions_on_every_instruction_set() {
    for (shape @ [.., inputs], outputs) in [([1, 1, 1, 6], 3), ([2, 9, 7, 21], 67), ([1, 23, 38, 150], 5)] {
        let (x, weight, bias) = (random(1, shape) + 0.5, random(2, [outputs, inputs, 3, 3]), random(3, [outputs]));
        let norm = GroupNorm { weight: random(4, [inputs]), bias: random(5, [inputs]), groups: 3, epsilon: 1e-5 };
        let normed = portable::group_norm(x.clone(), 3, norm.weight.clone(), norm.bias.clone(), norm.epsilon);
        let packed = Convolution::new(Isa::best(), Format::F32, [outputs, inputs], Resample::Keep, &rows_of(&weight));
        let dense = Dense::new(Isa::best(), Format::F32, [outputs, inputs], &rows_of(&weight));
        let [compact, wide] = [DType::BF16, DType::F32].map(|dtype| {
            let shortcut = cpu::packed_linear(&dense, x.clone().cast(dtype).flatten(0, 2), None, None)
                .reshape([shape[0], shape[1], shape[2], outputs]);
            cpu::packed_convolve(&packed, x.clone().cast(dtype), Some(&norm), bias.clone(), Some(shortcut))
        });
        assert_eq!(compact.dtype(), DType::BF16);
        assert_close(compact, wide, PRECISIONS[2].1, (shape, "stored in bf16"));
        assert_close(cpu::group_norm(&norm, x.clone()), normed.clone(), EXACT, shape);
        for resample in [Resample::Keep, Resample::Halve, Resample::Double] {
            let activated = portable::activate(Activation::Silu, normed.clone());
            let plain = portable::convolve(activated, weight.clone(), bias.clone(), resample);
            let residual = random(6, plain.dims());
            for (isa, (precision, tolerance)) in
                Isa::available().into_iter().flat_map(|isa| PRECISIONS.map(|it| (isa, it)))
            {
                let packed = Convolution::new(
                    isa,
                    cpu::weight_format(isa, precision),
                    [outputs, inputs],
                    resample,
                    &rows_of(&weight),
                );
                let found = cpu::packed_convolve(&packed, x.clone(), Some(&norm), bias.clone(), Some(residual.clone()));
                assert_close(found, plain.clone() + residual.clone(), tolerance, (isa, precision, resample, shape));
            }
        }
    }
}
