//! ```text
//! picture ─ patches ─ layers ─ class token ─ projection ─┐
//! timestep ─ perceptron ─┴─ shift, scale, gate ─┘        ├─ cosine · exp(logit_scale)
//! caption ─ text encoder ─ end token ─ projection ───────┘
//! ```

use burn::Tensor;
use burn::tensor::DType;
use glyph_diffusion::{Clip, ClipLayer, ClipTokenizer, Modulation};
use glyph_nn::{Activation, Compute, Init, Linear, Norm, Regions, Sinusoids, Weights, activate};
use glyph_train::TrainError;
use image::RgbImage;
use rayon::prelude::*;

use super::input::patches;
use super::source::{Config, ROOT};

const FREQUENCIES: usize = 256;

/// A layer from the timestep's vector to `PARTS` others. Fresh, it gives 1 for a gate and 0 for a shift or a scale.
struct Modulator<const PARTS: usize>(Linear, Tensor<1>);

impl<const PARTS: usize> Modulator<PARTS> {
    fn new(weights: &Weights, width: usize) -> Self {
        let weights = weights.at("adaLN_modulation.1").starting_at(0.0);
        let is_gate = |index: usize, shape: &[usize]| f32::from(index * PARTS / shape[0] % 3 == 2);
        Self(
            Linear::unbiased(&weights, [PARTS * width, width]),
            weights.tensor("bias", [PARTS * width], Init::With(is_gate)),
        )
    }

    /// Each is `[pictures, 1, width]`.
    fn forward(&self, time: &Tensor<2>) -> [Tensor<3>; PARTS] {
        let all = (self.0.forward(time.clone()) + self.1.clone().unsqueeze()).reshape([
            time.dims()[0],
            PARTS,
            time.dims()[1],
        ]);
        std::array::from_fn(|part| all.clone().narrow(1, part, 1))
    }
}

/// All that the authors add to CLIP.
struct Timing {
    sinusoids: Sinusoids,
    perceptron: [Linear; 2],
    layers: Vec<Modulator<6>>,
    output: Modulator<2>,
}

impl Timing {
    fn new(weights: &Weights, width: usize, layers: u8) -> Self {
        let vision = weights.at("vision_model");
        let layer = |name: &str, inputs: usize| {
            Linear::new(
                &weights.at("t_embedder.mlp").at(name).starting_at(0.02 * (inputs as f32).sqrt()),
                [width, inputs],
            )
        };
        Self {
            sinusoids: Sinusoids::new(FREQUENCIES, weights.compute()),
            perceptron: [layer("0", FREQUENCIES), layer("2", width)],
            layers: (0..layers).map(|index| Modulator::new(&vision.at("encoder.layers").at(index), width)).collect(),
            output: Modulator::new(&vision, width),
        }
    }

    /// `[timesteps, width]`, already through the SiLU that every modulator starts with.
    fn embed(&self, timesteps: &[usize], compute: &Compute) -> Tensor<2> {
        let times = compute.exact().tensor(timesteps.iter().map(|&it| it as f32).collect(), [timesteps.len()]);
        let waves = self.sinusoids.forward(times).reshape([timesteps.len(), FREQUENCIES]).cast(compute.dtype());
        self.perceptron.iter().fold(waves, |x, layer| activate(Activation::Silu, layer.forward(x), None))
    }
}

pub struct Network {
    text: Clip,
    patch_embedding: Linear,
    class_embedding: Tensor<1>,
    position_embedding: Tensor<2>,
    pre_layernorm: Norm,
    layers: Vec<ClipLayer>,
    post_layernorm: Norm,
    visual_projection: Linear,
    logit_scale: Tensor<1>,
    timing: Option<Timing>,
    /// The picture's side, and a patch's.
    sides: [usize; 2],
    compute: Compute,
}

impl Network {
    pub fn new(weights: &Weights, config: &Config, is_timed: bool) -> Self {
        let (model, sizes) = (weights.at(ROOT), &config.vision.layers);
        let (vision, width) = (model.at("vision_model"), sizes.hidden_size);
        let (embeddings, sides @ [side, patch]) =
            (vision.at("embeddings"), [config.vision.image_size, config.vision.patch_size].map(usize::from));
        Self {
            text: Clip::new(&model, &config.text, true),
            patch_embedding: Linear::unbiased(&embeddings.at("patch_embedding"), [width, 3, patch, patch]),
            class_embedding: embeddings.tensor("class_embedding", [width], Init::Table(0.2)),
            position_embedding: embeddings.tensor(
                "position_embedding.weight",
                [1 + (side / patch).pow(2), width],
                Init::Table(0.2),
            ),
            pre_layernorm: Norm::layer(&vision.at("pre_layrnorm"), width),
            layers: (0..sizes.num_hidden_layers)
                .map(|index| ClipLayer::new(&vision.at("encoder.layers").at(index), sizes))
                .collect(),
            post_layernorm: Norm::layer(&vision.at("post_layernorm"), width),
            visual_projection: Linear::unbiased(&model.at("visual_projection"), [sizes.projection_dim, width]),
            logit_scale: model.tensor("logit_scale", [1], Init::Constant((1.0 / 0.07_f32).ln())),
            timing: is_timed.then(|| Timing::new(&model, width, sizes.num_hidden_layers)),
            sides,
            compute: weights.compute().clone(),
        }
    }

    /// `[captions, projection]`. Only a caption's first 75 tokens count.
    pub fn captions(&self, tokenizer: &ClipTokenizer, captions: &[&str]) -> Result<Tensor<2>, TrainError> {
        let (mut ids, mut ends) = (Vec::new(), Vec::new());
        for caption in captions {
            let chunk = tokenizer.chunks(&tokenizer.encode(caption).map_err(TrainError::task)?, 1);
            ends.push(ids.len() + chunk.iter().take_while(|&&id| id != tokenizer.end()).count());
            ids.extend(chunk);
        }
        ids.truncate(ends.last().map_or(0, |end| end + 1));
        Ok(self.text.pooled(self.text.states(&ids), &ends))
    }

    /// `[pictures, projection]`, each at its own timestep.
    pub fn pictures(&self, pictures: &[RgbImage], timesteps: &[usize]) -> Tensor<2> {
        let ([side, patch], [tokens, width], count) = (self.sides, self.position_embedding.dims(), pictures.len());
        let pixels: Vec<_> = pictures.par_iter().map(|picture| patches(picture, side, patch)).collect();
        let pixels = self.compute.tensor(pixels.concat(), [count, tokens - 1, 3 * patch * patch]);
        let class = self.class_embedding.clone().unsqueeze::<3>().repeat_dim(0, count);
        let x = Tensor::cat(vec![class, self.patch_embedding.forward(pixels)], 1)
            + self.position_embedding.clone().unsqueeze();

        let timed = self.timing.as_ref().map(|timing| (timing, timing.embed(timesteps, &self.compute)));
        let (mut x, each) = (self.pre_layernorm.forward(x.flatten(0, 1)), Regions::sequences(count, tokens));
        for (index, layer) in self.layers.iter().enumerate() {
            let modulations = timed.as_ref().map(|(timing, time)| {
                let [shift1, scale1, gate1, shift2, scale2, gate2] = timing.layers[index].forward(time);
                [[shift1, scale1, gate1], [shift2, scale2, gate2]].map(|[shift, scale, gate]| Modulation {
                    shift,
                    scale,
                    gate,
                })
            });
            x = layer.forward(x, &each, modulations.as_ref());
        }
        let class = self.post_layernorm.forward(x.reshape([count, tokens, width]).narrow(1, 0, 1).flatten(0, 1));
        self.visual_projection.forward(timed.iter().fold(class, |class, (timing, time)| {
            let [shift, scale] = timing.output.forward(time).map(|it| it.flatten::<2>(0, 1));
            class * (scale + 1.0) + shift
        }))
    }

    /// From `[captions, pictures of each, projection]` and `[captions, projection]` to `[captions, pictures of each]`.
    pub fn scores(&self, pictures: Tensor<3>, captions: Tensor<2>) -> Tensor<2> {
        let unit = |x: Tensor<3>| x.clone() / x.square().sum_dim(2).sqrt();
        let cosines = (unit(pictures.cast(DType::F32)) * unit(captions.cast(DType::F32).unsqueeze_dim(1))).sum_dim(2);
        cosines.flatten::<2>(1, 2) * self.logit_scale.clone().cast(DType::F32).exp().unsqueeze()
    }
}
