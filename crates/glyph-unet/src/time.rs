//! The vector that tells every resnet the timestep, the pooled caption and the image's size.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::{Activation, Compute, Linear, Sinusoids, Weights, activate};

use crate::UnetConfig;

struct Perceptron([Linear; 2]);

impl Perceptron {
    fn new(weights: &Weights, [outputs, inputs]: [usize; 2]) -> Self {
        Self([
            Linear::new(&weights.at("linear_1"), [outputs, inputs]),
            Linear::new(&weights.at("linear_2"), [outputs; 2]),
        ])
    }

    fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.0[1].forward(activate(Activation::Silu, self.0[0].forward(x), None))
    }
}

pub struct TimeEmbedding {
    time: Perceptron,
    added: Perceptron,
    time_sinusoids: Sinusoids,
    size_sinusoids: Sinusoids,
    compute: Compute,
}

impl TimeEmbedding {
    pub fn new(weights: &Weights, config: &UnetConfig) -> Self {
        Self {
            time: Perceptron::new(&weights.at("time_embedding"), [config.embedding_width(), config.widths[0]]),
            added: Perceptron::new(&weights.at("add_embedding"), [config.embedding_width(), config.added_width]),
            time_sinusoids: Sinusoids::new(config.widths[0], weights.compute()),
            size_sinusoids: Sinusoids::new(config.size_width, weights.compute()),
            compute: weights.compute().clone(),
        }
    }

    /// The part that is the same at every step. The image is its own original, and is not cropped.
    pub fn added(&self, pooled: Tensor<2>, Size { width, height }: Size) -> Tensor<2> {
        let sizes = self.compute.exact().tensor([height, width, 0, 0, height, width].map(|id| id as f32).into(), [6]);
        self.added.forward(Tensor::cat(vec![pooled, self.size_sinusoids.forward(sizes).cast(self.compute.dtype())], 1))
    }

    /// Already through the SiLU that every resnet starts with.
    pub fn forward(&self, timestep: Tensor<1>, added: Tensor<2>) -> Tensor<2> {
        let time = self.time_sinusoids.forward(timestep).cast(self.compute.dtype());
        activate(Activation::Silu, self.time.forward(time) + added, None)
    }
}
