use burn::Tensor;
use burn::tensor::DType;

use crate::{Init, Weights, portable};

/// A norm over each token's channels.
pub struct Norm {
    weight: Tensor<1>,
    bias: Option<Tensor<1>>,
    epsilon: f32,
}

impl Norm {
    /// LayerNorm.
    pub fn layer(weights: &Weights, width: usize) -> Self {
        Self {
            bias: Some(weights.tensor("bias", [width], Init::Constant(0.0))),
            epsilon: 1e-5,
            ..Self::rms(weights, width)
        }
    }

    /// T5's RMSNorm, which neither removes the mean nor has a bias.
    pub fn rms(weights: &Weights, width: usize) -> Self {
        Self { weight: weights.tensor("weight", [width], Init::Constant(1.0)), bias: None, epsilon: 1e-6 }
    }

    /// With another constant under the root.
    pub fn with_epsilon(self, epsilon: f32) -> Self {
        Self { epsilon, ..self }
    }

    /// `[tokens, width]`
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        #[cfg(feature = "cpu")]
        if crate::cpu::holds(&x) {
            return crate::cpu::row_norm(x, self.weight.clone(), self.bias.clone(), self.epsilon);
        }
        portable::row_norm(x, self.weight.clone(), self.bias.clone(), self.epsilon)
    }
}

/// A norm over each group of channels in a whole image.
pub struct GroupNorm {
    pub(crate) weight: Tensor<1>,
    pub(crate) bias: Tensor<1>,
    pub(crate) groups: usize,
    pub(crate) epsilon: f32,
}

impl GroupNorm {
    /// `groups` must divide `channels`.
    pub fn new(weights: &Weights, channels: usize, groups: usize, epsilon: f32) -> Self {
        let weight = weights.tensor("weight", [channels], Init::Constant(1.0));
        Self { weight, bias: weights.tensor("bias", [channels], Init::Constant(0.0)), groups, epsilon }
    }

    /// `[images, height, width, channels]`
    pub fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        #[cfg(feature = "cpu")]
        if crate::cpu::holds(&x) {
            return crate::cpu::group_norm(self, x);
        }
        portable::group_norm(x, self.groups, self.weight.clone(), self.bias.clone(), self.epsilon)
    }

    /// The scale and the shift that it would give each channel of one image, as `[1, 1, 1, channels]` in `f32`.
    pub fn affine(&self, image: Tensor<4>) -> [Tensor<4>; 2] {
        let (channels, groups) = (image.dims()[3], self.groups);
        let of_groups = |x: Tensor<2>| {
            let means = x.mean_dim(0).reshape([groups, channels / groups]).mean_dim(1);
            means.repeat_dim(1, channels / groups).reshape([1, channels])
        };
        let x = image.cast(DType::F32).flatten::<2>(0, 2);
        let mean = of_groups(x.clone());
        let [weight, bias] = [&self.weight, &self.bias].map(|it| it.clone().cast(DType::F32).unsqueeze::<2>());
        let scale = weight / (of_groups((x - mean.clone()).square()) + self.epsilon).sqrt();
        [scale.clone(), bias - mean * scale].map(Tensor::unsqueeze)
    }
}
