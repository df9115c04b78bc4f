//! Layers whose weights are packed once. They have no backward pass, and their activations are `f32` or `bf16`.

use burn::Tensor;
use burn::tensor::DType;
use glyph_kernels::{ChannelAffine, Convolution, Dense, Format, Isa, WeightRows};
use half::bf16;

use super::tape::{Element, Operand, result};
use crate::weights::Unread;
use crate::{Compute, GroupNorm};

/// A layer's weights in the kernels' layout.
pub enum Packing<Kernel> {
    Kept(Kernel),
    /// Packed for each use, and then dropped.
    Streamed(Box<dyn Fn() -> Kernel + Send + Sync>),
}

impl<Kernel> Packing<Kernel> {
    pub fn new(
        compute: &Compute,
        read: Unread,
        pack: impl Fn(Format, WeightRows) -> Kernel + Send + Sync + 'static,
    ) -> Self {
        let format = super::weight_format(Isa::best(), compute.precision());
        let pack = move || {
            let stored = read();
            pack(format, &|index, row| stored.row(index, row))
        };
        if compute.streams { Self::Streamed(Box::new(pack)) } else { Self::Kept(pack()) }
    }

    pub fn with<T>(&self, run: impl FnOnce(&Kernel) -> T) -> T {
        match self {
            Self::Kept(kernel) => run(kernel),
            Self::Streamed(pack) => run(&pack()),
        }
    }
}

pub fn packed_linear(dense: &Dense, x: Tensor<2>, bias: Option<Tensor<1>>, residual: Option<Tensor<2>>) -> Tensor<2> {
    fn run<E: Element>(dense: &Dense, x: Tensor<2>, bias: Option<&[f32]>, residual: Option<Operand>) -> Tensor<2> {
        let (shape, x) = ([x.dims()[0], dense.outputs()], Operand::constant(x));
        match residual {
            Some(residual) => residual.update(|residual| dense.apply_onto::<E>(x.values(), bias, residual)),
            None => result(dense.apply::<E>(x.values(), bias), shape),
        }
    }
    let (run, bias) = (if x.dtype() == DType::BF16 { run::<bf16> } else { run::<f32> }, bias.map(Operand::constant));
    run(dense, x, bias.as_ref().map(Operand::values), residual.map(Operand::constant))
}

fn statistics(norm: &GroupNorm, x: &[impl Element], images: usize) -> ChannelAffine {
    let [weight, bias] = [&norm.weight, &norm.bias].map(|tensor| Operand::constant(tensor.clone()));
    ChannelAffine::group_norm(Isa::best(), x, images, norm.groups, (weight.values(), bias.values()), norm.epsilon)
}

pub fn packed_convolve(
    convolution: &Convolution,
    x: Tensor<4>,
    norm: Option<&GroupNorm>,
    bias: Tensor<1>,
    residual: Option<Tensor<4>>,
) -> Tensor<4> {
    fn run<E: Element>(
        convolution: &Convolution,
        x: Tensor<4>,
        norm: Option<&GroupNorm>,
        bias: &[f32],
        residual: Option<Operand>,
    ) -> Tensor<4> {
        let ([images, height, width, _], x) = (x.dims(), Operand::constant(x));
        let (shape, norm) = ([images, height, width], norm.map(|norm| statistics(norm, x.values::<E>(), images)));
        let (x, norm) = (x.values::<E>(), norm.as_ref());
        match residual {
            Some(residual) => residual.update(|residual| convolution.apply_onto(x, shape, norm, bias, residual)),
            None => result(convolution.apply(x, shape, norm, bias), convolution.output_shape(shape)),
        }
    }
    let run = if x.dtype() == DType::BF16 { run::<bf16> } else { run::<f32> };
    run(convolution, x, norm, Operand::constant(bias).values(), residual.map(Operand::constant))
}
