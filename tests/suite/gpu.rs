//! What only a GPU back end does. `GLYPH_TEST_DEVICE` names it.

use burn::Tensor;
use burn::tensor::DType;
use glyph_kernels::{ChannelAffine, Convolution, Format, Isa};
use glyph_nn::{
    Attention, Compute, ComputeError, Conv3x3, GroupNorm, Inventory, Parameters, Precision, Region, Regions, Resample,
    Weights, catch_out_of_memory, gaussian_noise, to_host,
};
use glyph_tests::{difference, exact, test_device};

/// Each that the device has, and the error that it is allowed.
fn precisions() -> impl Iterator<Item = (Compute, f32)> {
    let exact = exact();
    let narrow = [(Precision::F16, 1e-2), (Precision::Bf16, 4e-2)];
    let narrow = narrow.into_iter().take(if exact.has_cuda_kernels() { 2 } else { 1 });
    narrow.map(|(precision, allowed)| (Compute::new(test_device(), precision).unwrap(), allowed)).chain([(exact, 5e-5)])
}

#[track_caller]
fn assert_near<const D: usize>(found: Tensor<D>, expected: &[f32], allowed: f32, what: String) {
    let (error, scale) = difference(found.clone().cast(DType::F32), exact().tensor(expected.into(), found.dims()));
    assert!(error <= allowed * scale, "{what} in {:?} is off by {}", found.dtype(), error / scale);
}

#[test]
fn too_little_memory_is_an_error_and_the_device_works_afterwards() {
    let compute = exact();
    let outcome = catch_out_of_memory(|| {
        // A terabyte, of which one corner is written and read.
        let huge = Tensor::<2>::empty([1 << 19, 1 << 19], (compute.device(), DType::F32));
        to_host(huge.slice_assign([0..1, 0..1], compute.number(1.0).unsqueeze()).slice([0..1, 0..2]) + 1.0)
    });
    assert!(matches!(outcome, Err(ComputeError::OutOfMemory)), "{:?}", outcome.map(|values| values.len()));
    assert_eq!(to_host(compute.number(2.0) * 3.0).unwrap(), [6.0]);
}

#[test]
fn attention_is_that_of_the_cpu() {
    let interleaved = [(0, 0..77), (1, 77..93)]
        .map(|(first, keys)| Region { queries: (first..301).step_by(2).collect(), keys: keys.collect() });
    let ragged = [0..5, 5..75, 75..76].map(|rows| (rows.clone(), rows));
    let cases = [
        (Regions::new(interleaved), [301, 93], 64, None),
        (Regions::sequences(2, 135), [270; 2], 64, None),
        (Regions::sequences(2, 515), [1030; 2], 10, None),
        (Regions::from_ranges(ragged), [76; 2], 6, Some(gaussian_noise(4, 2 * 9))),
    ];
    for (regions, [queries, keys], head_width, bias) in cases {
        let rows = [(1, queries), (2, keys), (3, keys)];
        let [query, key, value] = &rows.map(|(seed, rows)| gaussian_noise(seed, rows * 2 * head_width));
        let (scale, relative_bias) = ((head_width as f32).sqrt().recip(), bias.as_deref());
        let on_cpu = glyph_kernels::Attention {
            query,
            key,
            value,
            heads: 2,
            head_width,
            scale,
            regions: regions.list(),
            relative_bias,
        };
        let expected = on_cpu.apply(Isa::best(), Format::F32);
        for (compute, allowed) in precisions() {
            let operands =
                [query, key, value].map(|it| compute.tensor(it.clone(), [it.len() / (2 * head_width), 2 * head_width]));
            let relative_bias = bias.clone().map(|bias| compute.tensor(bias, [2, 9]));
            let attention = Attention { heads: 2, scale: None, relative_bias, precision: compute.precision() };
            // A mask is kept in the shape of its first use.
            let found = attention.forward(operands, &Regions::new(regions.list().to_vec()));
            assert_near(found, &expected, allowed, format!("{queries} by {keys}"));
        }
    }
}

#[test]
fn a_normed_convolution_is_that_of_the_cpu() {
    let (isa, [images, height, width], outputs) = (Isa::best(), [2, 19, 15], 5);
    for (resample, inputs) in [(Resample::Keep, 72), (Resample::Halve, 6), (Resample::Double, 16)] {
        let build = |weights: &Weights| {
            (GroupNorm::new(&weights.at("norm"), inputs, 2, 1e-5), Conv3x3::new(weights, [outputs, inputs], resample))
        };
        let draw = |(name, entry): (String, glyph_nn::Entry)| (gaussian_noise(name.len() as u64, entry.count()), name);
        let drawn: Vec<_> = Inventory::of(&exact(), build).0.into_iter().map(draw).collect();
        let [bias, shifts, gains, filters] = std::array::from_fn(|index| &drawn[index].0[..]);
        let x: Vec<_> = gaussian_noise(0, images * height * width * inputs).iter().map(|x| x + 3.0).collect();
        let norm = ChannelAffine::group_norm(isa, &x, images, 2, (gains, shifts), 1e-5);
        let row = |output: usize, row: &mut [f32]| row.copy_from_slice(&filters[output * inputs * 9..][..inputs * 9]);
        let on_cpu = Convolution::new(isa, Format::F32, [outputs, inputs], resample, &row);
        let expected = on_cpu.apply(&x, [images, height, width], Some(&norm), bias);
        for (compute, allowed) in precisions() {
            let upload =
                |(values, name): &(Vec<_>, String)| (name.clone(), exact().tensor(values.clone(), [values.len()]));
            let (norm, convolution) = Parameters { tensors: drawn.iter().map(upload).collect() }.build(&compute, build);
            let found =
                convolution.fused(Some(&norm), compute.tensor(x.clone(), [images, height, width, inputs]), None, None);
            assert_near(found, &expected, allowed, format!("{resample:?}"));
        }
    }
}
