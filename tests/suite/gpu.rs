//! What only a GPU back end does. `GLYPH_TEST_DEVICE` names it.

use burn::Tensor;
use burn::tensor::DType;
use glyph_nn::{
    Attention, Compute, ComputeError, Precision, Region, Regions, catch_out_of_memory, gaussian_noise, to_host,
};
use glyph_tests::{difference, exact, test_device};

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
fn attention_in_f16_keeps_to_its_regions() {
    let (queries, keys) = (300, 93);
    let regions = || {
        let split = [(0, 0..77), (1, 77..keys)];
        Regions::new(
            split.map(|(first, keys)| Region { queries: (first..queries).step_by(2).collect(), keys: keys.collect() }),
        )
    };
    let [half, single] = [Precision::F16, Precision::F32].map(|precision| {
        let compute = Compute::new(test_device(), precision).unwrap();
        let operands = [(1, queries), (2, keys), (3, keys)]
            .map(|(seed, rows)| compute.tensor(gaussian_noise(seed, rows * 128), [rows, 128]));
        Attention { heads: 2, scale: None, relative_bias: None, precision }
            .forward(operands, &regions())
            .cast(DType::F32)
    });
    let (error, scale) = difference(half, single);
    assert!(error <= 1e-2 * scale, "it is off by {}", error / scale);
}
