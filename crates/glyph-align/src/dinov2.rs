//! DINOv2 (Oquab et al. 2023), with or without registers (Darcet et al. 2023), as transformers stores it.

use std::path::Path;

use burn::Tensor;
use glyph_nn::{
    Activation, Attention, Compute, Init, Linear, ModelFolder, Norm, Regions, TensorFile, Weights, WeightsError,
    activate, bicubic_weights, model_file,
};
use image::RgbImage;
use rayon::prelude::*;
use serde::Deserialize;

/// ImageNet's, for red, green and blue.
const MEANS: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATIONS: [f32; 3] = [0.229, 0.224, 0.225];

#[derive(Clone, Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: u16,
    mlp_ratio: u8,
    num_hidden_layers: u8,
    num_attention_heads: usize,
    layer_norm_eps: f32,
    image_size: u16,
    patch_size: usize,
    #[serde(default)]
    num_register_tokens: usize,
}

struct Layer {
    norm1: Norm,
    query_key_value: [Linear; 3],
    dense: Linear,
    norm2: Norm,
    fc1: Linear,
    fc2: Linear,
}

impl Layer {
    fn new(weights: &Weights, config: &Config) -> Self {
        let (width, ratio) = (usize::from(config.hidden_size), usize::from(config.mlp_ratio));
        let norm = |name| Norm::layer(&weights.at(name), width).with_epsilon(config.layer_norm_eps);
        let layer_scale = |name: &str| weights.at(name).tensor("lambda1", [width], Init::Constant(1.0));
        let attention = weights.at("attention");
        Self {
            norm1: norm("norm1"),
            query_key_value: ["query", "key", "value"]
                .map(|name| Linear::new(&attention.at("attention").at(name), [width; 2])),
            dense: Linear::scaled(&attention.at("output.dense"), [width; 2], layer_scale("layer_scale1")),
            norm2: norm("norm2"),
            fc1: Linear::new(&weights.at("mlp.fc1"), [ratio * width, width]),
            fc2: Linear::scaled(&weights.at("mlp.fc2"), [width, ratio * width], layer_scale("layer_scale2")),
        }
    }

    fn forward(&self, x: Tensor<2>, attention: &Attention, pictures: &Regions) -> Tensor<2> {
        let y = self.norm1.forward(x.clone());
        let attended =
            attention.forward(self.query_key_value.each_ref().map(|layer| layer.forward(y.clone())), pictures);
        let x = self.dense.forward_onto(attended, Some(x));
        let hidden = activate(Activation::Gelu, self.fc1.forward(self.norm2.forward(x.clone())), None);
        self.fc2.forward_onto(hidden, Some(x))
    }
}

/// A frozen vision encoder.
pub struct Dinov2 {
    projection: Linear,
    /// The class token and the registers, `[1, tokens, width]`.
    leading: Vec<Tensor<3>>,
    /// The class token's, and then those of a square grid.
    positions: Tensor<3>,
    layers: Vec<Layer>,
    attention: Attention,
    layernorm: Norm,
    config: Config,
    file: TensorFile,
    compute: Compute,
}

impl Dinov2 {
    /// A patch is this many pixels a side.
    pub const PATCH: usize = 14;

    /// From a folder, or by a name on Hugging Face such as `facebook/dinov2-base`.
    pub fn open(model: &Path, compute: &Compute) -> Result<Self, WeightsError> {
        let path = ModelFolder::open(model)?.file(&["config.json"])?;
        let fault = |reason: String| WeightsError::File { path: path.clone(), reason };
        let config: Config =
            glyph_design::read_json(&path).map_err(|error| fault(format!("not as DINOv2 has it: {error}")))?;
        let known = ["dinov2", "dinov2_with_registers"].contains(&config.model_type.as_str())
            && (config.hidden_act == "gelu" && config.patch_size == Self::PATCH)
            && (config.hidden_size > 0 && usize::from(config.hidden_size).is_multiple_of(config.num_attention_heads));
        if !known {
            return Err(fault("only DINOv2 with GELU and patches of 14 pixels is supported".into()));
        }
        let file = TensorFile::open(&model_file(model, &["model.safetensors", "pytorch_model.bin"])?)?;
        let file = file.without(|name| name == "embeddings.mask_token");
        file.load(compute, &[], |weights| Self::new(weights, &config, &file))
    }

    fn new(weights: &Weights, config: &Config, file: &TensorFile) -> Self {
        let (embeddings, width) = (weights.at("embeddings"), usize::from(config.hidden_size));
        let tokens = |name, count| embeddings.tensor(name, [1, count, width], Init::Table(0.02));
        let leading = [("cls_token", 1), ("register_tokens", config.num_register_tokens)];
        Self {
            projection: Linear::of_patches(
                &embeddings.at("patch_embeddings.projection"),
                [width, 3, Self::PATCH, Self::PATCH],
            ),
            leading: leading.into_iter().filter(|it| it.1 > 0).map(|(name, count)| tokens(name, count)).collect(),
            positions: tokens("position_embeddings", 1 + (usize::from(config.image_size) / Self::PATCH).pow(2)),
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::new(&weights.at("encoder.layer").at(index), config))
                .collect(),
            attention: Attention::new(weights, config.num_attention_heads),
            layernorm: Norm::layer(&weights.at("layernorm"), width).with_epsilon(config.layer_norm_eps),
            config: config.clone(),
            file: file.clone(),
            compute: weights.compute().clone(),
        }
    }

    /// Of its features.
    pub fn width(&self) -> usize {
        self.config.hidden_size.into()
    }

    /// Changes if its weights do.
    pub fn digest(&self) -> Result<u64, WeightsError> {
        self.file.digest()
    }

    /// Each patch's features after the last norm: `[pictures, rows · columns, width]`. The pictures have one size, in
    /// whole patches.
    pub fn forward(&self, pictures: &[&RgbImage]) -> Tensor<3> {
        let [rows, columns] = [pictures[0].height(), pictures[0].width()].map(|side| side as usize / Self::PATCH);
        let (count, patches, width) = (pictures.len(), rows * columns, self.width());
        let pixels =
            self.compute.tensor(patches_of(pictures, [rows, columns]), [count, patches, 3 * Self::PATCH.pow(2)]);
        let mut parts = self.leading.clone();
        parts[0] = parts[0].clone() + self.positions.clone().narrow(1, 0, 1);
        parts = parts.into_iter().map(|tokens| tokens.repeat_dim(0, count)).collect();
        parts.push(self.projection.forward(pixels) + self.positions_for([rows, columns]).unsqueeze());

        let x = Tensor::cat(parts, 1);
        let (tokens, each) = (x.dims()[1], Regions::sequences(count, x.dims()[1]));
        let x = self.layers.iter().fold(x.flatten(0, 1), |x, layer| layer.forward(x, &self.attention, &each));
        self.layernorm.forward(x).reshape([count, tokens, width]).narrow(1, tokens - patches, patches)
    }

    /// The learned grid, stretched to this one. Only the variant with registers antialiases.
    fn positions_for(&self, grid: [usize; 2]) -> Tensor<2> {
        let (side, exact) = (usize::from(self.config.image_size) / Self::PATCH, self.compute.exact());
        let [down, across] = grid.map(|cells| {
            exact.tensor(bicubic_weights(cells, side, self.config.model_type != "dinov2").concat(), [cells, side])
        });
        let learned =
            self.positions.clone().narrow(1, 1, side * side).cast(exact.dtype()).reshape([side, side * self.width()]);
        let rows = down.matmul(learned).reshape([grid[0], side, self.width()]);
        across.unsqueeze::<3>().matmul(rows).flatten(0, 1).cast(self.compute.dtype())
    }
}

/// Normalised, patch after patch, each as `[3, PATCH, PATCH]`.
fn patches_of(pictures: &[&RgbImage], [rows, columns]: [usize; 2]) -> Vec<f32> {
    const SIDE: usize = Dinov2::PATCH;
    let mut values = vec![0.0; pictures.len() * rows * columns * 3 * SIDE * SIDE];
    values.par_chunks_mut(rows * columns * 3 * SIDE * SIDE).zip(pictures).for_each(|(values, picture)| {
        for (line, values) in values.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            let (patch, channel, y) = (line / (3 * SIDE), line / SIDE % 3, line % SIDE);
            let start = ((patch / columns * SIDE + y) * columns + patch % columns) * SIDE * 3;
            for (value, pixel) in values.iter_mut().zip(picture.as_raw()[start..].as_chunks::<3>().0) {
                *value = (f32::from(pixel[channel]) / 255.0 - MEANS[channel]) / DEVIATIONS[channel];
            }
        }
    });
    values
}
