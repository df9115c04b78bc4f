//! Holds each kernel to its portable definition, forward and backward, on shapes that fit no tile.

use burn::Tensor;
use burn::tensor::DType;
use glyph_kernels::{Activation, Convolution, Dense, Format, Isa, Region, Resample};

use crate::{Attention, Compute, DeviceChoice, GroupNorm, Precision, Regions, cpu, gaussian_noise, portable, to_host};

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
    for [queries, keys, heads, width] in [[1, 1, 1, 3], [29, 17, 3, 24], [70, 70, 2, 32]] {
        let regions = uneven_regions(queries, keys);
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
