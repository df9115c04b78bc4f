//! Running convolutions and GroupNorms on a large image, one tile at a time.
//!
//! Tiles differ in tone if each is normed by its own statistics. Here all are normed by those of one sample of the whole
//! image, and each is run with as much of its neighbours as its convolutions can see. So they meet exactly.

use burn::Tensor;
use burn::tensor::DType;
use glyph_nn::{Activation, Compute, GroupNorm, activate};

/// The side of a tile and of the sample, in pixels of the input.
const SIDE: usize = 96;
/// The sample is made of squares this large, which keep the image's texture.
const PATCH: usize = 8;

/// Stands for a norm and its SiLU.
pub type Prepare<'a> = &'a mut dyn FnMut(&GroupNorm, Tensor<4>) -> Tensor<4>;

fn prepared(x: Tensor<4>, [scale, shift]: [Tensor<4>; 2]) -> Tensor<4> {
    let dtype = x.dtype();
    activate(Activation::Silu, x.cast(DType::F32) * scale + shift, None).cast(dtype)
}

/// The rows or columns of the sample, from the middles of equal parts of a side.
fn sampled(side: usize) -> Vec<usize> {
    let (count, patch) = if side <= SIDE { (1, side) } else { (SIDE / PATCH, PATCH) };
    let firsts = (0..count).map(|index| ((2 * index + 1) * side / count - patch) / 2);
    firsts.flat_map(|first| first..first + patch).collect()
}

/// `network` enlarges an image by a whole factor, and a pixel of its result depends on those within `reach` of its source.
pub fn in_tiles(
    image: Tensor<4>,
    reach: usize,
    compute: &Compute,
    network: impl Fn(Tensor<4>, Prepare) -> Tensor<4>,
) -> Tensor<4> {
    let (sides, mut affines) = (image.dims(), Vec::new());
    let sample =
        [1, 2].into_iter().fold(image.clone(), |x, axis| x.select(axis, compute.indices(sampled(sides[axis]))));
    network(sample, &mut |norm, x| {
        affines.push(norm.affine(x.clone()));
        prepared(x, affines[affines.len() - 1].clone())
    });

    // Along one axis, cuts the image into strips, has `run` draw each with its margins, and joins them without those.
    let in_strips = |image: Tensor<4>, axis: usize, run: &dyn Fn(Tensor<4>) -> Tensor<4>| {
        let (side, length) = (sides[axis], sides[axis].div_ceil(sides[axis].div_ceil(SIDE)));
        let strip = |first: usize| {
            let (start, end) = (first.saturating_sub(reach), (first + length + reach).min(side));
            let drawn = run(image.clone().narrow(axis, start, end - start));
            let factor = drawn.dims()[axis] / (end - start);
            drawn.narrow(axis, (first - start) * factor, length.min(side - first) * factor)
        };
        Tensor::cat((0..side).step_by(length).map(strip).collect(), axis)
    };
    in_strips(image, 1, &|band| {
        in_strips(band, 2, &|tile| {
            let mut affines = affines.iter().cloned();
            network(tile, &mut |_, x| prepared(x, affines.next().expect("the sample met the same norms")))
        })
    })
}

#[cfg(test)]
mod tests {
    use glyph_nn::{
        Conv3x3, DeviceChoice, Inventory, Parameters, Precision, Resample, Weights, gaussian_noise, to_host,
    };

    use super::*;

    #[test]
    fn tiles_meet_exactly() {
        let compute = Compute::new(DeviceChoice::best(), Precision::F32).unwrap();
        let build = |weights: &Weights| {
            let convolution = |name, resample| Conv3x3::new(&weights.at(name), [4, 4], resample);
            (convolution("a", Resample::Double), GroupNorm::new(weights, 4, 2, 1e-6), convolution("b", Resample::Keep))
        };
        let parameters = Parameters::start(&Inventory::of(&compute, build), &[], 1, &compute).unwrap();
        let (first, norm, second) = parameters.build(&compute, build);
        // It repeats every 7 pixels, so wherever the borders of tiles fall, the result must too.
        let (cell, side) = (compute.tensor(gaussian_noise(2, 7 * 7 * 4), [1, 7, 7, 4]), 2 * 7 * 30);
        let image = cell.repeat_dim(1, 30).repeat_dim(2, 30);
        let drawn = in_tiles(image, 1, &compute, |x, prepare| second.forward(prepare(&norm, first.forward(x))));
        assert_eq!(drawn.dims(), [1, side, side, 4]);
        for axis in [1, 2] {
            let [here, further] = [14, 28].map(|start| drawn.clone().narrow(axis, start, side - 42));
            assert!(to_host((here - further).abs().max()).unwrap()[0] < 1e-5);
        }
    }
}
