use burn::Tensor;
use glyph_kernels::Activation;
#[cfg(feature = "cpu")]
use glyph_kernels::{Dense, Isa};

#[cfg(feature = "cpu")]
use crate::cpu;
use crate::weights::Weight;
use crate::{Init, Precision, Weights, activate, portable};

enum Matrix {
    #[cfg(feature = "cpu")]
    Packed(cpu::Packing<Dense>),
    Tensor(Tensor<2>, Precision),
}

/// `x·Wᵀ + b`. Shapes are given as checkpoints store them, `[outputs, inputs]`.
pub struct Linear {
    matrix: Matrix,
    bias: Option<Tensor<1>>,
    gated: bool,
}

impl Linear {
    /// With a bias.
    pub fn new(weights: &Weights, shape: [usize; 2]) -> Self {
        Self::load(weights, shape, false).with_bias(weights, shape[0])
    }

    /// Without a bias.
    pub fn unbiased(weights: &Weights, shape: [usize; 2]) -> Self {
        Self::load(weights, shape, false)
    }

    /// A 1×1 convolution, which with channels last is a linear layer.
    pub fn pointwise(weights: &Weights, [outputs, inputs]: [usize; 2]) -> Self {
        Self::load(weights, [outputs, inputs, 1, 1], false).with_bias(weights, outputs)
    }

    /// GEGLU: `a ⊙ gelu(g)`, where `[a; g]` is a layer with twice the outputs.
    pub fn geglu(weights: &Weights, [outputs, inputs]: [usize; 2]) -> Self {
        Self::load(weights, [2 * outputs, inputs], true).with_bias(weights, 2 * outputs)
    }

    fn with_bias(self, weights: &Weights, outputs: usize) -> Self {
        Self { bias: Some(weights.tensor("bias", [outputs], Init::Constant(0.0))), ..self }
    }

    fn load<const D: usize>(weights: &Weights, shape: [usize; D], gated: bool) -> Self {
        let compute = weights.compute();
        let matrix = match weights.weight("weight", shape, Init::Matrix(1.0)) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => Matrix::Packed(cpu::Packing::new(compute, read, move |format, rows| match gated {
                true => Dense::geglu(Isa::best(), format, [shape[0] / 2, shape[1]], rows),
                false => Dense::new(Isa::best(), format, [shape[0], shape[1]], rows),
            })),
            Weight::Tensor(tensor) => Matrix::Tensor(tensor.flatten(1, D - 1), compute.precision()),
        };
        Self { matrix, bias: None, gated }
    }

    /// The matrix product `left · right`, by the same kernels.
    pub fn product(left: Tensor<2>, right: Tensor<2>, precision: Precision) -> Tensor<2> {
        Self { matrix: Matrix::Tensor(right.transpose(), precision), bias: None, gated: false }.forward(left)
    }

    /// What the layer makes of zeros, unless it is gated.
    pub fn bias(&self) -> Option<Tensor<1>> {
        self.bias.clone()
    }

    /// Maps the last axis.
    pub fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        self.forward_onto(x, None)
    }

    /// `residual + forward(x)`, without a second pass.
    pub fn forward_onto<const D: usize>(&self, x: Tensor<D>, residual: Option<Tensor<D>>) -> Tensor<D> {
        let mut shape = x.dims();
        let rows = |x: Tensor<D>| x.flatten::<2>(0, D - 2);
        let y = self.map_rows(rows(x), residual.map(rows));
        shape[D - 1] = y.dims()[1];
        y.reshape(shape)
    }

    fn map_rows(&self, x: Tensor<2>, residual: Option<Tensor<2>>) -> Tensor<2> {
        match &self.matrix {
            #[cfg(feature = "cpu")]
            Matrix::Packed(dense) => dense.with(|dense| cpu::packed_linear(dense, x, self.bias(), residual)),
            Matrix::Tensor(weight, precision) if self.gated => {
                // Cutting the small weight in two is cheaper than cutting the large result.
                let outputs = weight.dims()[0] / 2;
                let [value, gate] = [0, outputs].map(|start| {
                    let bias = self.bias().map(|bias| bias.narrow(0, start, outputs));
                    linear(*precision, x.clone(), weight.clone().narrow(0, start, outputs), bias, None)
                });
                residual.into_iter().fold(activate(Activation::Gelu, gate, Some(value)), |y, residual| y + residual)
            }
            Matrix::Tensor(weight, precision) => linear(*precision, x, weight.clone(), self.bias(), residual),
        }
    }
}

#[cfg_attr(not(feature = "cpu"), allow(unused_variables))]
fn linear(
    precision: Precision,
    x: Tensor<2>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    residual: Option<Tensor<2>>,
) -> Tensor<2> {
    #[cfg(feature = "cpu")]
    if cpu::holds(&x) {
        return cpu::linear(precision, x, weight, bias, residual);
    }
    residual.into_iter().fold(portable::linear(x, weight, bias), |y, residual| y + residual)
}
