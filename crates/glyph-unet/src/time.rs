//! The vector that tells every resnet the timestep, the pooled caption and the image's size.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::{Activation, Compute, Linear, Weights, activate};

use crate::UnetConfig;

fn sinusoids(value: f64, width: usize) -> impl Iterator<Item = f32> {
    let angles = (0..width / 2).map(move |index| value * 10000_f64.powf(-2.0 * index as f64 / width as f64));
    angles.clone().map(f64::cos).chain(angles.map(f64::sin)).map(|value| value as f32)
}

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
    time_width: usize,
    size_width: usize,
    compute: Compute,
}

impl TimeEmbedding {
    pub fn new(weights: &Weights, config: &UnetConfig) -> Self {
        Self {
            time: Perceptron::new(&weights.at("time_embedding"), [config.embedding_width(), config.widths[0]]),
            added: Perceptron::new(&weights.at("add_embedding"), [config.embedding_width(), config.added_width]),
            time_width: config.widths[0],
            size_width: config.size_width,
            compute: weights.compute().clone(),
        }
    }

    /// The part that is the same at every step. The image is its own original, and is not cropped.
    pub fn added(&self, pooled: Tensor<2>, Size { width, height }: Size) -> Tensor<2> {
        let sizes =
            [height, width, 0, 0, height, width].into_iter().flat_map(|id| sinusoids(id.into(), self.size_width));
        self.added.forward(Tensor::cat(vec![pooled, self.compute.tensor(sizes.collect(), [1, 6 * self.size_width])], 1))
    }

    /// Already through the SiLU that every resnet starts with.
    pub fn forward(&self, timestep: f64, added: Tensor<2>) -> Tensor<2> {
        let time = self.compute.tensor(sinusoids(timestep, self.time_width).collect(), [1, self.time_width]);
        activate(Activation::Silu, self.time.forward(time) + added, None)
    }
}
