//! CLIP's text encoder (Radford et al. 2021).

use burn::Tensor;
use glyph_nn::{Activation, Attention, Embedding, Linear, Norm, Regions, Weights, activate};
use serde::{Deserialize, Serialize};

use crate::ClipTokenizer;

const CHUNK: usize = ClipTokenizer::CHUNK;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum HiddenActivation {
    Gelu,
    QuickGelu,
}

/// The sizes in a `text_encoder/config.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClipConfig {
    pub(crate) vocab_size: usize,
    pub(crate) hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: u8,
    num_attention_heads: usize,
    hidden_act: HiddenActivation,
    pub(crate) projection_dim: usize,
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

    pub(crate) fn is_consistent(&self) -> bool {
        self.num_hidden_layers > 0 && self.hidden_size > 0 && self.hidden_size.is_multiple_of(self.num_attention_heads)
    }
}

struct Layer {
    layer_norm1: Norm,
    query_key_value: [Linear; 3],
    attention: Attention,
    out_proj: Linear,
    layer_norm2: Norm,
    fc1: Linear,
    activation: Activation,
    fc2: Linear,
}

impl Layer {
    fn new(weights: &Weights, config: &ClipConfig) -> Self {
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

    fn forward(&self, x: Tensor<2>, causal: &Regions) -> Tensor<2> {
        let y = self.layer_norm1.forward(x.clone());
        let attended =
            self.attention.forward(self.query_key_value.each_ref().map(|layer| layer.forward(y.clone())), causal);
        let x = self.out_proj.forward_onto(attended, Some(x));
        let hidden = activate(self.activation, self.fc1.forward(self.layer_norm2.forward(x.clone())), None);
        self.fc2.forward_onto(hidden, Some(x))
    }
}

/// One of SDXL's two text encoders.
pub struct Clip {
    token_embedding: Embedding,
    position_embedding: Embedding,
    layers: Vec<Layer>,
    final_layer_norm: Norm,
    text_projection: Option<Linear>,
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
                .map(|index| Layer::new(&model.at("encoder.layers").at(index), config))
                .collect(),
            final_layer_norm: Norm::layer(&model.at("final_layer_norm"), width),
            text_projection: pools
                .then(|| Linear::unbiased(&weights.at("text_projection"), [config.projection_dim, width])),
        }
    }

    /// The second-last layer's output, `[ids, width]`, for whole chunks of ids.
    pub fn states(&self, ids: &[usize]) -> Tensor<2> {
        let (positions, causal): (Vec<_>, _) = ((0..CHUNK).cycle().take(ids.len()).collect(), causal(ids.len()));
        let x = self.token_embedding.forward(ids) + self.position_embedding.forward(&positions);
        self.layers[..self.layers.len() - 1].iter().fold(x, |x, layer| layer.forward(x, &causal))
    }

    /// One vector `[1, width]` for a caption, from its `states` and the position of its first end token.
    pub fn pooled(&self, states: Tensor<2>, end: usize) -> Tensor<2> {
        let last = self.layers[self.layers.len() - 1].forward(states.narrow(0, 0, end + 1), &causal(end + 1));
        self.text_projection
            .iter()
            .fold(self.final_layer_norm.forward(last.narrow(0, end, 1)), |x, layer| layer.forward(x))
    }
}
