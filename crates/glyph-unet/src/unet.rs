//! Three levels down, a middle, and three levels up.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::{Conv3x3, Deferred, GroupNorm, Linear, Regions, Resample, Resnet, Weights};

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

/// One pass through the stages.
struct Pass<'a, 'b> {
    embedding: Tensor<2>,
    conditioning: &'a Conditioning,
    checkpoints: Option<Checkpoints<'a, 'b>>,
}

/// What it takes to run each stage without a record, and again later.
struct Checkpoints<'a, 'b> {
    /// The untracked twins of the stages that are left.
    twins: Box<dyn Iterator<Item = &'b Stage> + 'b>,
    conditioning: Conditioning,
    deferred: &'b mut Deferred<'a>,
}

impl<'a> Pass<'a, '_> {
    fn stage(&mut self, stage: &'a Stage, x: Tensor<4>) -> Tensor<4> {
        let (embedding, conditioning) = (self.embedding.clone(), self.conditioning);
        let twin = self.checkpoints.as_mut().and_then(|it| Some((it.twins.next()?, it)));
        // Before the first LoRA there is nothing to differentiate.
        match twin.filter(|_| x.is_tracked() || stage.transformer.is_some()) {
            Some((twin, checkpoints)) => {
                let value = twin.forward(x.clone().inner(), &embedding.clone().inner(), &checkpoints.conditioning);
                checkpoints.deferred.defer(value, move || stage.forward(x, &embedding, conditioning))
            }
            None => stage.forward(x, &embedding, conditioning),
        }
    }

    /// For a tensor that is also a skip connection.
    fn share(&mut self, x: Tensor<4>) -> Tensor<4> {
        self.checkpoints.iter_mut().fold(x, |x, checkpoints| checkpoints.deferred.share(x))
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
            let transformers = self.stages().filter_map(|stage| stage.transformer.as_ref());
            transformers
                .map(|(_, transformer)| transformer.read(&tokens, regions[transformer.level - 1].clone()))
                .collect()
        };
        Conditioning { added: self.embedding.added(pooled, size), texts: text.map(read).unwrap_or_default() }
    }

    /// In the order in which they run.
    fn stages(&self) -> impl Iterator<Item = &Stage> {
        let [down, up] = [&self.down, &self.up].map(|levels| levels.iter().flat_map(|level| &level.stages));
        down.chain(&self.middle).chain(up)
    }

    fn pass<'a>(&self, timestep: Tensor<1>, conditioning: &'a Conditioning) -> Pass<'a, 'a> {
        Pass {
            embedding: self.embedding.forward(timestep, conditioning.added.clone()),
            conditioning,
            checkpoints: None,
        }
    }

    /// `latent` and the result are `[images, rows, columns, 4]`, and `timestep` is one `f32`.
    pub fn forward(&self, latent: Tensor<4>, timestep: Tensor<1>, conditioning: &Conditioning) -> Tensor<4> {
        self.run(latent, &mut self.pass(timestep, conditioning))
    }

    /// The same with gradient checkpointing, so that only one stage's activations are kept at a time. `twin` has the
    /// same weights, untracked. Tracked tokens must have been [shared](Deferred::share) before they were read.
    pub fn forward_deferred<'a>(
        &'a self,
        latent: Tensor<4>,
        timestep: Tensor<1>,
        conditioning: &'a Conditioning,
        twin: &Self,
        deferred: &mut Deferred<'a>,
    ) -> Tensor<4> {
        let embedding = deferred.share(self.pass(timestep, conditioning).embedding);
        let untracked = Conditioning {
            added: conditioning.added.clone().inner(),
            texts: conditioning.texts.iter().map(Text::untracked).collect(),
        };
        let checkpoints = Checkpoints { twins: Box::new(twin.stages()), conditioning: untracked, deferred };
        self.run(latent, &mut Pass { embedding, conditioning, checkpoints: Some(checkpoints) })
    }

    /// The middle block's output, `[1, rows / 4, columns / 4, width]`.
    pub fn middle_features(&self, latent: Tensor<4>, timestep: Tensor<1>, conditioning: &Conditioning) -> Tensor<4> {
        self.descend(latent, &mut self.pass(timestep, conditioning)).0
    }

    fn run<'a>(&'a self, latent: Tensor<4>, pass: &mut Pass<'a, '_>) -> Tensor<4> {
        let (mut x, mut skips) = self.descend(latent, pass);
        for level in &self.up {
            for (stage, skip) in level.stages.iter().zip(std::iter::from_fn(|| skips.pop())) {
                x = pass.stage(stage, Tensor::cat(vec![x, skip], 3));
            }
            x = level.resample.iter().fold(x, |x, double| double.forward(x));
        }
        self.conv_out.fused(Some(&self.conv_norm_out), x, None, None)
    }

    fn descend<'a>(&'a self, latent: Tensor<4>, pass: &mut Pass<'a, '_>) -> (Tensor<4>, Vec<Tensor<4>>) {
        let mut x = pass.share(self.conv_in.forward(latent));
        let mut skips = vec![x.clone()];
        for level in &self.down {
            for stage in &level.stages {
                x = pass.stage(stage, x);
                skips.push(x.clone());
            }
            if let Some(halve) = &level.resample {
                x = pass.share(halve.forward(x));
                skips.push(x.clone());
            }
        }
        (self.middle.iter().fold(x, |x, stage| pass.stage(stage, x)), skips)
    }
}
