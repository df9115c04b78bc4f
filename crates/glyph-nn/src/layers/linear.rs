#[cfg(feature = "cpu")]
use std::sync::Arc;

use burn::Tensor;
use glyph_kernels::Activation;
#[cfg(feature = "cpu")]
use glyph_kernels::{Dense, Isa};

#[cfg(feature = "cpu")]
use crate::cpu;
use crate::weights::Weight;
use crate::{Init, Precision, Weights, activate, portable};

/// A matrix that gradients can pass through.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "it is never moved")]
enum Factor {
    #[cfg(feature = "cpu")]
    Frozen(Arc<cpu::FrozenDense>),
    #[cfg_attr(not(feature = "cpu"), allow(dead_code))]
    Tensor(Tensor<2>, Precision),
}

#[derive(Clone)]
enum Matrix {
    #[cfg(feature = "cpu")]
    Packed(Arc<cpu::Packing<Dense>>),
    /// One, or the values and the gates of a GEGLU: cutting the weight in two is cheaper than cutting the result.
    Factors(Vec<Factor>),
}

/// `x·Wᵀ + b`. Shapes are given as checkpoints store them, `[outputs, inputs]`.
pub struct Linear {
    matrix: Matrix,
    bias: Option<Tensor<1>>,
    /// `A` and `B` of a LoRA that is being trained.
    lora: Option<Box<[Factor; 2]>>,
}

impl Factor {
    fn apply(&self, x: Tensor<2>, bias: Option<Tensor<1>>, residual: Option<Tensor<2>>) -> Tensor<2> {
        match self {
            #[cfg(feature = "cpu")]
            Self::Frozen(dense) => dense.apply(x, bias, residual),
            #[cfg(feature = "cpu")]
            Self::Tensor(weight, precision) if cpu::holds(&x) => {
                cpu::linear(*precision, x, weight.clone(), bias, residual)
            }
            Self::Tensor(weight, _) => {
                residual.into_iter().fold(portable::linear(x, weight.clone(), bias), Tensor::add)
            }
        }
    }
}

impl Matrix {
    /// `gains` multiply the outputs.
    fn read<const D: usize>(weights: &Weights, shape: [usize; D], gated: bool, gains: Option<Tensor<1>>) -> Self {
        let (compute, parts) = (weights.compute(), 1 + usize::from(gated));
        let (precision, weight) = (compute.precision(), weights.weight("weight", shape, Init::Matrix(1.0)));
        #[cfg(feature = "cpu")]
        let [outputs, inputs] = [shape[0] / parts, shape[1..].iter().product()];
        match gains.into_iter().fold(weight, Weight::times) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) if weights.is_frozen() => {
                let part =
                    |part| cpu::FrozenDense::new(precision, read.clone(), part * outputs..(part + 1) * outputs, inputs);
                Self::Factors((0..parts).map(part).map(Factor::Frozen).collect())
            }
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => Self::Packed(Arc::new(cpu::Packing::new(compute, read, move |format, rows| {
                (if gated { Dense::geglu } else { Dense::new })(Isa::best(), format, [outputs, inputs], rows)
            }))),
            Weight::Tensor(tensor) => {
                let matrix = tensor.flatten(1, D - 1);
                let factors = if gated { matrix.chunk(parts, 0) } else { vec![matrix] };
                Self::Factors(factors.into_iter().map(|factor| Factor::Tensor(factor, precision)).collect())
            }
        }
    }
}

impl Linear {
    /// With a bias.
    pub fn new(weights: &Weights, shape: [usize; 2]) -> Self {
        Self::load(weights, shape, false, None).with_bias(weights, shape[0])
    }

    /// Without a bias. Further axes are those of [patches](Self::of_patches).
    pub fn unbiased<const D: usize>(weights: &Weights, shape: [usize; D]) -> Self {
        Self::load(weights, shape, false, None)
    }

    /// With a bias, and each output multiplied by its gain at no cost.
    pub fn scaled(weights: &Weights, shape: [usize; 2], gains: Tensor<1>) -> Self {
        let layer = Self::load(weights, shape, false, Some(gains.clone())).with_bias(weights, shape[0]);
        Self { bias: layer.bias.map(|bias| bias * gains), ..layer }
    }

    /// A 1×1 convolution, which with channels last is a linear layer.
    pub fn pointwise(weights: &Weights, [outputs, inputs]: [usize; 2]) -> Self {
        Self::of_patches(weights, [outputs, inputs, 1, 1])
    }

    /// A convolution whose stride is its size, on patches that are each laid out as one filter is.
    pub fn of_patches(weights: &Weights, shape: [usize; 4]) -> Self {
        Self::load(weights, shape, false, None).with_bias(weights, shape[0])
    }

    /// GEGLU: `a ⊙ gelu(g)`, where `[a; g]` is a layer with twice the outputs.
    pub fn geglu(weights: &Weights, [outputs, inputs]: [usize; 2]) -> Self {
        Self::load(weights, [2 * outputs, inputs], true, None).with_bias(weights, 2 * outputs)
    }

    fn with_bias(self, weights: &Weights, outputs: usize) -> Self {
        Self { bias: Some(weights.tensor("bias", [outputs], Init::Constant(0.0))), ..self }
    }

    fn load<const D: usize>(weights: &Weights, shape: [usize; D], gated: bool, gains: Option<Tensor<1>>) -> Self {
        let factor = |tensor| Factor::Tensor(tensor, weights.compute().precision());
        Self {
            matrix: weights.kept("weight", || Matrix::read(weights, shape, gated, gains)),
            bias: None,
            lora: weights.lora([shape[0], shape[1]]).map(|pair| Box::new(pair.map(factor))),
        }
    }

    /// The matrix product `left · right`, by the same kernels.
    pub fn product(left: Tensor<2>, right: Tensor<2>, precision: Precision) -> Tensor<2> {
        Factor::Tensor(right.transpose(), precision).apply(left, None, None)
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
        let (x, mut residual) = (rows(x), residual.map(rows));
        if let Some([down, up]) = self.lora.as_deref() {
            residual = Some(up.apply(down.apply(x.clone(), None, None), None, residual));
        }
        let y = self.map_rows(x, residual);
        shape[D - 1] = y.dims()[1];
        y.reshape(shape)
    }

    fn map_rows(&self, x: Tensor<2>, residual: Option<Tensor<2>>) -> Tensor<2> {
        match &self.matrix {
            #[cfg(feature = "cpu")]
            Matrix::Packed(dense) => dense.with(|dense| cpu::packed_linear(dense, x, self.bias(), residual)),
            Matrix::Factors(factors) if factors.len() == 1 => factors[0].apply(x, self.bias(), residual),
            Matrix::Factors(factors) => {
                let biases = self.bias().map(|bias| bias.chunk(2, 0));
                let [value, gate] =
                    [0, 1].map(|half| factors[half].apply(x.clone(), biases.as_ref().map(|it| it[half].clone()), None));
                residual.into_iter().fold(activate(Activation::Gelu, gate, Some(value)), Tensor::add)
            }
        }
    }
}
