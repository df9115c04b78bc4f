use burn::Tensor;
#[cfg(feature = "cpu")]
use glyph_kernels::Rectified;
use glyph_kernels::{Pooling, Window};

#[cfg(feature = "cpu")]
use crate::cpu;
use crate::weights::Weight;
use crate::{Init, Weights, portable};

#[allow(clippy::large_enum_variant, reason = "a network never moves them")]
enum Filters {
    #[cfg(feature = "cpu")]
    Packed(Rectified),
    Tensor(Tensor<4>),
}

/// A convolution of any shape, a frozen batch norm and a ReLU, on `[images, height, width, channels]`.
pub struct RectifiedConv {
    filters: Filters,
    bias: Tensor<1>,
    window: Window,
}

impl RectifiedConv {
    /// Its tensors are under `conv` and `bn`. It is slower if gradients are to pass through it.
    pub fn new(weights: &Weights, [outputs, inputs]: [usize; 2], window: Window, passes_gradients: bool) -> Self {
        let of_norm = |name, value| weights.at("bn").tensor(name, [outputs], Init::Constant(value));
        let gains = of_norm("weight", 1.0) / (of_norm("running_var", 1.0) + 1e-3).sqrt();
        let bias = of_norm("bias", 0.0) - of_norm("running_mean", 0.0) * gains.clone();
        let (conv, shape) = (weights.at("conv"), [outputs, inputs, window.size[0], window.size[1]]);
        let weight = match passes_gradients {
            true => Weight::Tensor(conv.tensor("weight", shape, Init::Matrix(1.0))),
            false => conv.weight("weight", shape, Init::Matrix(1.0)),
        };
        let filters = match weight.times(gains) {
            #[cfg(feature = "cpu")]
            Weight::Stored(read) => {
                Filters::Packed(cpu::pack_rectified(weights.compute(), &read, [outputs, inputs], window))
            }
            Weight::Tensor(tensor) => Filters::Tensor(tensor),
        };
        Self { filters, bias, window }
    }

    /// The layer.
    pub fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        match &self.filters {
            #[cfg(feature = "cpu")]
            Filters::Packed(filters) => cpu::rectified(filters, self.window, x, self.bias.clone()),
            Filters::Tensor(filters) => portable::rectified(x, filters.clone(), self.bias.clone(), self.window),
        }
    }
}

/// Pools each window of `[images, height, width, channels]`.
pub fn pool(x: Tensor<4>, pooling: Pooling, window: Window) -> Tensor<4> {
    #[cfg(feature = "cpu")]
    if cpu::holds(&x) && !x.is_autodiff() {
        return cpu::pool(x, pooling, window);
    }
    portable::pool(x, pooling, window)
}
