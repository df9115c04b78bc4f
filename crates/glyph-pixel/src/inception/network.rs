//! InceptionV3 (Szegedy et al. 2016), under torchvision's names.

use burn::Tensor;
use glyph_nn::{Pooling, RectifiedConv, Weights, Window, pool};

const SHRINK: Window = Window { size: [3, 3], stride: 2, padding: [0, 0] };

const fn same(rows: usize, columns: usize) -> Window {
    Window { size: [rows, columns], stride: 1, padding: [rows / 2, columns / 2] }
}

const fn valid(side: usize) -> Window {
    Window { size: [side; 2], stride: 1, padding: [0, 0] }
}

#[allow(clippy::large_enum_variant, reason = "most are convolutions")]
pub enum Layer {
    Convolution(RectifiedConv),
    Pool(Pooling, Window),
    Chain(Vec<Layer>),
    /// Each gets the input, and their channels are joined.
    Branches(Vec<Layer>),
}

impl Layer {
    pub fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        match self {
            Self::Convolution(convolution) => convolution.forward(x),
            &Self::Pool(pooling, window) => pool(x, pooling, window),
            Self::Chain(layers) => layers.iter().fold(x, |x, layer| layer.forward(x)),
            Self::Branches(branches) => Tensor::cat(branches.iter().map(|it| it.forward(x.clone())).collect(), 3),
        }
    }
}

/// Convolutions one after another, each with its outputs. Several are numbered after `name` from 1.
fn chain(weights: &Weights, name: &str, mut inputs: usize, steps: &[(usize, Window)]) -> Layer {
    let convolution = |(&(outputs, window), number): (&(usize, Window), usize)| {
        let name = if steps.len() == 1 { name.into() } else { format!("{name}_{number}") };
        let shape = [outputs, std::mem::replace(&mut inputs, outputs)];
        Layer::Convolution(RectifiedConv::new(&weights.at(name), shape, window, false))
    };
    Layer::Chain(steps.iter().zip(1..).map(convolution).collect())
}

/// The first three convolutions.
pub fn stem(weights: &Weights, passes_gradients: bool) -> Layer {
    let layers = [("1a", [32, 3], SHRINK), ("2a", [32, 32], valid(3)), ("2b", [64, 32], same(3, 3))];
    let layer = |(name, shape, window)| {
        RectifiedConv::new(&weights.at(format!("Conv2d_{name}_3x3")), shape, window, passes_gradients)
    };
    Layer::Chain(layers.map(layer).map(Layer::Convolution).into())
}

/// From `[images, 299, 299, 3]` to `[images, 8, 8, 2048]`. The `standard` graph of FID pools a little differently.
pub fn trunk(weights: &Weights, standard: bool) -> Layer {
    let (point, square, across, down) = (valid(1), same(3, 3), same(1, 7), same(7, 1));
    let (mean, shrink) =
        (if standard { Pooling::MeanOfImage } else { Pooling::Mean }, || Layer::Pool(Pooling::Largest, SHRINK));
    let pooled = |block: &Weights, pooling, inputs, outputs| {
        Layer::Chain(vec![Layer::Pool(pooling, square), chain(block, "branch_pool", inputs, &[(outputs, point)])])
    };
    let on_35 = |name: &str, inputs, pooled_outputs| {
        let block = &weights.at(name);
        Layer::Branches(vec![
            chain(block, "branch1x1", inputs, &[(64, point)]),
            chain(block, "branch5x5", inputs, &[(48, point), (64, same(5, 5))]),
            chain(block, "branch3x3dbl", inputs, &[(64, point), (96, square), (96, square)]),
            pooled(block, mean, inputs, pooled_outputs),
        ])
    };
    let to_17 = |block: &Weights| {
        let double = chain(block, "branch3x3dbl", 288, &[(64, point), (96, square), (96, SHRINK)]);
        Layer::Branches(vec![chain(block, "branch3x3", 288, &[(384, SHRINK)]), double, shrink()])
    };
    let on_17 = |name: &str, inner| {
        let block = &weights.at(name);
        Layer::Branches(vec![
            chain(block, "branch1x1", 768, &[(192, point)]),
            chain(block, "branch7x7", 768, &[(inner, point), (inner, across), (192, down)]),
            chain(
                block,
                "branch7x7dbl",
                768,
                &[(inner, point), (inner, down), (inner, across), (inner, down), (192, across)],
            ),
            pooled(block, mean, 768, 192),
        ])
    };
    let to_8 = |block: &Weights| {
        let long = chain(block, "branch7x7x3", 768, &[(192, point), (192, across), (192, down), (192, SHRINK)]);
        Layer::Branches(vec![chain(block, "branch3x3", 768, &[(192, point), (320, SHRINK)]), long, shrink()])
    };
    let on_8 = |name: &str, inputs, pooling| {
        let block = &weights.at(name);
        let fork = |name: &str| {
            let prong = |(letter, window)| chain(block, &format!("{name}{letter}"), 384, &[(384, window)]);
            Layer::Branches([('a', same(1, 3)), ('b', same(3, 1))].map(prong).into())
        };
        Layer::Branches(vec![
            chain(block, "branch1x1", inputs, &[(320, point)]),
            Layer::Chain(vec![chain(block, "branch3x3_1", inputs, &[(384, point)]), fork("branch3x3_2")]),
            Layer::Chain(vec![
                chain(block, "branch3x3dbl", inputs, &[(448, point), (384, square)]),
                fork("branch3x3dbl_3"),
            ]),
            pooled(block, pooling, inputs, 192),
        ])
    };
    Layer::Chain(vec![
        stem(weights, false),
        shrink(),
        chain(weights, "Conv2d_3b_1x1", 64, &[(80, point)]),
        chain(weights, "Conv2d_4a_3x3", 80, &[(192, valid(3))]),
        shrink(),
        on_35("Mixed_5b", 192, 32),
        on_35("Mixed_5c", 256, 64),
        on_35("Mixed_5d", 288, 64),
        to_17(&weights.at("Mixed_6a")),
        on_17("Mixed_6b", 128),
        on_17("Mixed_6c", 160),
        on_17("Mixed_6d", 160),
        on_17("Mixed_6e", 192),
        to_8(&weights.at("Mixed_7a")),
        on_8("Mixed_7b", 1280, mean),
        on_8("Mixed_7c", 2048, if standard { Pooling::Largest } else { mean }),
    ])
}
