//! CLIP's text encoder, and the layer that its vision encoder has too (Radford et al. 2021).

use burn::Tensor;
use glyph_nn::{Activation, Attention, Compute, Embedding, Linear, Norm, Regions, Weights, activate};
use serde::{Deserialize, Serialize};

use crate::ClipTokenizer;

const CHUNK: usize = ClipTokenizer::CHUNK;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum HiddenActivation {
    Gelu,
    QuickGelu,
}

/// The sizes in a `text_encoder/config.json`, or those of either half of a whole CLIP.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClipConfig {
    /// The tokens that it knows.
    pub vocab_size: usize,
    /// The width of a token.
    pub hidden_size: usize,
    intermediate_size: usize,
    /// Its depth.
    pub num_hidden_layers: u8,
    num_attention_heads: usize,
    hidden_act: HiddenActivation,
    /// The width of its pooled vector.
    pub projection_dim: usize,
}

impl ClipConfig {
    /// SDXL 1.0's two.
    pub const SDXL: [Self; 2] =
        [Self::sized(768, 12, HiddenActivation::QuickGelu), Self::sized(1280, 32, HiddenActivation::Gelu)];

    const fn sized(width: usize, layers: u8, hidden_act: HiddenActivation) -> Self {
        Self {
            vocab_size: 49408,
            hidden_size: width,
            intermediate_size: 4 * width,
            num_hidden_layers: layers,
            num_attention_heads: width / 64,
            hidden_act,
            projection_dim: width,
        }
    }

    /// Whether a network can be built from it.
    pub fn is_consistent(&self) -> bool {
        self.num_hidden_layers > 0 && self.hidden_size > 0 && self.hidden_size.is_multiple_of(self.num_attention_heads)
    }
}

/// Adaptive layer norm (Peebles and Xie 2023) for one branch. Each is `[sequences, 1, width]`.
pub struct Modulation {
    /// Added to the normed input.
    pub shift: Tensor<3>,
    /// The normed input is multiplied by one more than this.
    pub scale: Tensor<3>,
    /// Multiplies the branch's output.
    pub gate: Tensor<3>,
}

impl Modulation {
    /// `x + gate · out(branch(normed · (1 + scale) + shift))`, or the same without any of the three.
    fn around(
        modulation: Option<&Self>,
        [x, normed]: [Tensor<2>; 2],
        branch: impl FnOnce(Tensor<2>) -> Tensor<2>,
        out: &Linear,
    ) -> Tensor<2> {
        let Some(Self { shift, scale, gate }) = modulation else { return out.forward_onto(branch(normed), Some(x)) };
        let ([rows, width], sequences) = (x.dims(), gate.dims()[0]);
        let shape = [sequences, rows / sequences, width];
        let modulated = normed.reshape(shape) * (scale.clone() + 1.0) + shift.clone();
        x + (out.forward(branch(modulated.flatten(0, 1))).reshape(shape) * gate.clone()).flatten(0, 1)
    }
}

/// Self-attention and a feed-forward layer.
pub struct ClipLayer {
    layer_norm1: Norm,
    query_key_value: [Linear; 3],
    attention: Attention,
    out_proj: Linear,
    layer_norm2: Norm,
    fc1: Linear,
    activation: Activation,
    fc2: Linear,
}

impl ClipLayer {
    /// `config` must be consistent.
    pub fn new(weights: &Weights, config: &ClipConfig) -> Self {
        let (width, hidden, attention) = (config.hidden_size, config.intermediate_size, weights.at("self_attn"));
        Self {
            layer_norm1: Norm::layer(&weights.at("layer_norm1"), width),
            query_key_value: ["q_proj", "k_proj", "v_proj"].map(|name| Linear::new(&attention.at(name), [width; 2])),
            attention: Attention::new(weights, config.num_attention_heads),
            out_proj: Linear::new(&attention.at("out_proj"), [width; 2]),
            layer_norm2: Norm::layer(&weights.at("layer_norm2"), width),
            fc1: Linear::new(&weights.at("mlp.fc1"), [hidden, width]),
            activation: if config.hidden_act == HiddenActivation::Gelu {
                Activation::Gelu
            } else {
                Activation::QuickGelu
            },
            fc2: Linear::new(&weights.at("mlp.fc2"), [width, hidden]),
        }
    }

    /// `[tokens, width]`. With modulations, the tokens are sequences of one length.
    pub fn forward(&self, x: Tensor<2>, regions: &Regions, modulations: Option<&[Modulation; 2]>) -> Tensor<2> {
        let [first, second] = [0, 1].map(|branch| modulations.map(|both| &both[branch]));
        let attend = |y: Tensor<2>| {
            self.attention.forward(self.query_key_value.each_ref().map(|layer| layer.forward(y.clone())), regions)
        };
        let x = Modulation::around(first, [x.clone(), self.layer_norm1.forward(x)], attend, &self.out_proj);
        let widen = |y| activate(self.activation, self.fc1.forward(y), None);
        Modulation::around(second, [x.clone(), self.layer_norm2.forward(x)], widen, &self.fc2)
    }
}

/// One of SDXL's two text encoders.
pub struct Clip {
    token_embedding: Embedding,
    position_embedding: Embedding,
    layers: Vec<ClipLayer>,
    final_layer_norm: Norm,
    text_projection: Option<Linear>,
    compute: Compute,
}

/// Each token sees those up to itself in its own chunk.
fn causal(tokens: usize) -> Regions {
    Regions::from_ranges((0..tokens).map(|token| (token..token + 1, token - token % CHUNK..token + 1)))
}

impl Clip {
    /// Only the second encoder `pools`.
    pub fn new(weights: &Weights, config: &ClipConfig, pools: bool) -> Self {
        let (model, width) = (weights.at("text_model"), config.hidden_size);
        Self {
            token_embedding: Embedding::new(&model.at("embeddings.token_embedding"), [config.vocab_size, width]),
            position_embedding: Embedding::new(&model.at("embeddings.position_embedding"), [CHUNK, width]),
            layers: (0..config.num_hidden_layers)
                .map(|index| ClipLayer::new(&model.at("encoder.layers").at(index), config))
                .collect(),
            final_layer_norm: Norm::layer(&model.at("final_layer_norm"), width),
            text_projection: pools
                .then(|| Linear::unbiased(&weights.at("text_projection"), [config.projection_dim, width])),
            compute: weights.compute().clone(),
        }
    }

    /// The second-last layer's output, `[ids, width]`, for whole chunks of ids.
    pub fn states(&self, ids: &[usize]) -> Tensor<2> {
        let (positions, causal): (Vec<_>, _) = ((0..CHUNK).cycle().take(ids.len()).collect(), causal(ids.len()));
        let x = self.token_embedding.forward(ids) + self.position_embedding.forward(&positions);
        self.layers[..self.layers.len() - 1].iter().fold(x, |x, layer| layer.forward(x, &causal, None))
    }

    /// One vector for each caption, `[captions, width]`, from the `states` and the rows of the captions' first end tokens.
    pub fn pooled(&self, states: Tensor<2>, ends: &[usize]) -> Tensor<2> {
        let rows = ends.iter().max().map_or(1, |end| end + 1);
        let last = self.layers[self.layers.len() - 1].forward(states.narrow(0, 0, rows), &causal(rows), None);
        let pooled = self.final_layer_norm.forward(last.select(0, self.compute.indices(ends.iter().copied())));
        self.text_projection.iter().fold(pooled, |x, layer| layer.forward(x))
    }
}
