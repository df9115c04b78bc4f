//! Three levels down, a middle, and three levels up.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::{Conv3x3, GroupNorm, Linear, Regions, Resample, Resnet, Weights};

use crate::time::TimeEmbedding;
use crate::transformer::{Text, Transformer};
use crate::{RegionMap, UnetConfig};

const EPSILON: f32 = 1e-5;

/// A resnet, and the transformer that follows it on the two coarser levels.
struct Stage {
    resnet: Resnet,
    time_emb_proj: Linear,
    /// With its place in a [`Conditioning`].
    transformer: Option<(usize, Transformer)>,
}

struct Level {
    stages: Vec<Stage>,
    resample: Option<Conv3x3>,
}

/// Predicts the noise in a latent.
pub struct Unet {
    embedding: TimeEmbedding,
    conv_in: Conv3x3,
    down: Vec<Level>,
    middle: [Stage; 2],
    up: Vec<Level>,
    conv_norm_out: GroupNorm,
    conv_out: Conv3x3,
}

/// All that the UNet makes of one image's text. It is the same at every step.
pub struct Conditioning {
    added: Tensor<2>,
    /// For each transformer; empty if all the tokens are zero.
    texts: Vec<Text>,
}

impl Stage {
    fn forward(&self, x: Tensor<4>, embedding: &Tensor<2>, conditioning: &Conditioning) -> Tensor<4> {
        let x = self.resnet.forward(x, Some(self.time_emb_proj.forward(embedding.clone()).flatten(0, 1)));
        self.transformer
            .iter()
            .fold(x, |x, (place, transformer)| transformer.forward(x, conditioning.texts.get(*place)))
    }
}

impl Unet {
    /// `config` must be consistent.
    pub fn new(weights: &Weights, config: &UnetConfig) -> Self {
        let (widths, mut places) = (config.widths, 0..);
        let mut stage = |block: &Weights, index: u8, level: usize, inputs: usize, attends: bool| {
            let resnet = block.at("resnets").at(index);
            Stage {
                resnet: Resnet::new(&resnet, [widths[level], inputs], config.groups, EPSILON),
                time_emb_proj: Linear::new(&resnet.at("time_emb_proj"), [widths[level], config.embedding_width()]),
                transformer: attends
                    .then(|| Transformer::new(&block.at("attentions").at(index), config, level))
                    .and_then(|transformer| places.next().zip(Some(transformer))),
            }
        };
        // The width of `x` so far, and of each skip connection that is waiting.
        let (mut width, mut skips) = (widths[0], vec![widths[0]]);
        let down = [0, 1, 2].map(|level| {
            let block = weights.at("down_blocks").at(level);
            let stages = (0..config.layers)
                .map(|index| stage(&block, index, level, std::mem::replace(&mut width, widths[level]), level > 0));
            let stages: Vec<_> = stages.collect();
            let resample =
                (level < 2).then(|| Conv3x3::new(&block.at("downsamplers.0.conv"), [width; 2], Resample::Halve));
            skips.extend(vec![width; stages.len() + resample.iter().len()]);
            Level { stages, resample }
        });
        let middle = [0, 1].map(|index| stage(&weights.at("mid_block"), index, 2, widths[2], index == 0));
        let up = [2, 1, 0].map(|level| {
            let block = weights.at("up_blocks").at(2 - level);
            let mut inputs = || std::mem::replace(&mut width, widths[level]) + skips.pop().unwrap_or(0);
            let stages = (0..=config.layers).map(|index| stage(&block, index, level, inputs(), level > 0)).collect();
            let resample =
                (level > 0).then(|| Conv3x3::new(&block.at("upsamplers.0.conv"), [width; 2], Resample::Double));
            Level { stages, resample }
        });
        Self {
            embedding: TimeEmbedding::new(weights, config),
            conv_in: Conv3x3::new(&weights.at("conv_in"), [widths[0], UnetConfig::CHANNELS], Resample::Keep),
            down: down.into(),
            middle,
            up: up.into(),
            conv_norm_out: GroupNorm::new(&weights.at("conv_norm_out"), widths[0], config.groups, EPSILON),
            conv_out: Conv3x3::new(&weights.at("conv_out"), [UnetConfig::CHANNELS, widths[0]], Resample::Keep),
        }
    }

    /// Whether the authors' LoRA adapts a layer: all four projections of both attentions do.
    pub fn is_adapted(layer: &str) -> bool {
        layer.contains(".attn1.") || layer.contains(".attn2.")
    }

    /// `pooled` is `[1, width]` and the tokens `[tokens, context_width]`. No `text` stands for tokens that are all zero.
    pub fn condition(&self, pooled: Tensor<2>, size: Size, text: Option<(Tensor<2>, &RegionMap)>) -> Conditioning {
        let read = |(tokens, map): (Tensor<2>, &RegionMap)| {
            let regions: [Regions; 2] = [1, 2].map(|level| map.at_level(level));
            let [down, up] = [&self.down, &self.up].map(|levels| levels.iter().flat_map(|level| &level.stages));
            let transformers = down.chain(&self.middle).chain(up).filter_map(|stage| stage.transformer.as_ref());
            transformers
                .map(|(_, transformer)| transformer.read(&tokens, regions[transformer.level - 1].clone()))
                .collect()
        };
        Conditioning { added: self.embedding.added(pooled, size), texts: text.map(read).unwrap_or_default() }
    }

    /// `latent` and the result are `[1, rows, columns, 4]`, and `timestep` is one `f32`.
    pub fn forward(&self, latent: Tensor<4>, timestep: Tensor<1>, conditioning: &Conditioning) -> Tensor<4> {
        let embedding = self.embedding.forward(timestep, conditioning.added.clone());
        let (mut x, mut skips) = self.descend(latent, &embedding, conditioning);
        for level in &self.up {
            for (stage, skip) in level.stages.iter().zip(std::iter::from_fn(|| skips.pop())) {
                x = stage.forward(Tensor::cat(vec![x, skip], 3), &embedding, conditioning);
            }
            x = level.resample.iter().fold(x, |x, double| double.forward(x));
        }
        self.conv_out.fused(Some(&self.conv_norm_out), x, None, None)
    }

    /// The middle block's output, `[1, rows / 4, columns / 4, width]`.
    pub fn middle_features(&self, latent: Tensor<4>, timestep: Tensor<1>, conditioning: &Conditioning) -> Tensor<4> {
        self.descend(latent, &self.embedding.forward(timestep, conditioning.added.clone()), conditioning).0
    }

    fn descend(
        &self,
        latent: Tensor<4>,
        embedding: &Tensor<2>,
        conditioning: &Conditioning,
    ) -> (Tensor<4>, Vec<Tensor<4>>) {
        let mut x = self.conv_in.forward(latent);
        let mut skips = vec![x.clone()];
        for level in &self.down {
            for stage in &level.stages {
                x = stage.forward(x, embedding, conditioning);
                skips.push(x.clone());
            }
            if let Some(halve) = &level.resample {
                x = halve.forward(x);
                skips.push(x.clone());
            }
        }
        (self.middle.iter().fold(x, |x, stage| stage.forward(x, embedding, conditioning)), skips)
    }
}
