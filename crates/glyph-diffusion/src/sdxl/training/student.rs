//! SDXL with its LoRA and mapper while they are trained, and the loss of one picture.

use burn::Tensor;
use burn::tensor::DType;
use glyph_byt5::{ByteEncoder, Mapper, Part, StartingEncoder, T5Sizes};
use glyph_nn::{Compute, Deferred, Dropping, Frozen, Inventory, Lora, Parameters, Regions, TensorFile, Weights};
use glyph_train::{TrainError, require};
use glyph_unet::{Conditioning, Unet, UnetConfig};

use super::SdxlSettings;
use crate::{Level, SdxlLayout};

/// One noisy picture, and what the UNet is told about it.
pub struct Lesson {
    /// Its boxes.
    pub layout: SdxlLayout,
    /// Its caption's tokens and pooled vector.
    pub caption: [Tensor<2>; 2],
    /// Whether both are withheld.
    pub unconditional: bool,
    /// Clean, in `f32`.
    pub latent: Tensor<4>,
    /// What is to be predicted.
    pub noise: Tensor<4>,
    /// How much of it is added.
    pub level: Level,
    /// For dropout, if there is to be any.
    pub seed: Option<u64>,
}

pub struct Networks {
    pub unet: Unet,
    mapper: Mapper,
    byt5: Option<ByteEncoder>,
}

/// All of Glyph-SDXL that gradients pass through.
pub struct Student {
    /// Where ByT5 started, and its fonts.
    pub encoder: StartingEncoder,
    /// Unless it is trained.
    pub(super) frozen_byt5: Option<(TensorFile, ByteEncoder)>,
    pub(super) unet: Frozen,
    config: UnetConfig,
    mapper: T5Sizes,
    checkpointing: bool,
    compute: Compute,
}

impl Student {
    pub(super) fn new(
        settings: &SdxlSettings,
        (config, file): (UnetConfig, TensorFile),
        encoder: StartingEncoder,
        compute: &Compute,
    ) -> Result<Self, TrainError> {
        let part =
            |part| encoder.files.as_ref().filter(|files| files.has(part)).map(|files| files.part(part)).transpose();
        let (lora, mapper) = (part(Part::Lora)?.map(Lora::new), part(Part::Mapper)?);
        let (rank, mapper) = (lora.as_ref().and_then(Lora::rank), mapper.as_ref().map(Mapper::sizes).transpose()?);
        if let Some(lora) = lora {
            lora.check_covers(&Inventory::of(compute, |weights| Unet::new(weights, &config)), Unet::is_adapted)?;
        }
        let knows_fonts = encoder.files.as_ref().is_some_and(|files| files.fonts.names().eq(encoder.fonts.names()));
        let agree =
            |given: Option<usize>, found: Option<usize>| given.zip(found).is_none_or(|(given, found)| given == found);
        require([
            (agree(settings.rank, rank), "`sdxl.rank` is not that of `encoder.start`"),
            (
                agree(settings.mapper_blocks, mapper.map(|it| it.blocks)),
                "`sdxl.mapper_blocks` is not that of `encoder.start`",
            ),
            (
                settings.train_byt5 || knows_fonts,
                "the encoder has not learned every font of the data; `train align` on them first, or set `sdxl.train_byt5`",
            ),
        ])?;

        let load = |file: TensorFile| {
            let build = |weights: &Weights| ByteEncoder::new(weights, encoder.fonts.vocabulary(), encoder.sizes);
            file.load(compute, &[], build).map(|byt5| (file, byt5))
        };
        let adapters = (settings.rank.or(rank).unwrap_or(128), Unet::is_adapted as fn(&str) -> bool);
        Ok(Self {
            unet: Frozen::new((file, Vec::new()), compute, adapters, |weights| Unet::new(weights, &config))?,
            frozen_byt5: part(Part::Byt5)?.filter(|_| !settings.train_byt5).map(load).transpose()?,
            mapper: mapper.unwrap_or(T5Sizes { blocks: settings.mapper_blocks.unwrap_or(4), ..encoder.sizes }),
            encoder,
            config,
            checkpointing: settings.checkpointing,
            compute: compute.clone(),
        })
    }

    pub(super) fn networks(&self, weights: &Weights) -> Networks {
        Networks {
            unet: Unet::new(&weights.at(Part::Lora.prefix()).over(&self.unet), &self.config),
            mapper: Mapper::new(&weights.at(Part::Mapper.prefix()), self.mapper, self.config.context_width),
            byt5: self.frozen_byt5.is_none().then(|| self.encoder.build(weights)),
        }
    }

    pub(super) fn build(&self, parameters: &Parameters) -> Networks {
        parameters.build(&self.compute, |weights| self.networks(weights))
    }

    /// The caption's tokens, and then the mapper's.
    pub(super) fn tokens(&self, networks: &Networks, lesson: &Lesson) -> Tensor<2> {
        let ids = &lesson.layout.prompt.ids;
        let dropping =
            lesson.seed.map_or_else(Dropping::default, |seed| self.encoder.dropout.pass([(seed, ids.len())]));
        let all = Regions::sequences(1, ids.len());
        let states = match (&networks.byt5, &self.frozen_byt5) {
            (Some(byt5), _) => byt5.forward_dropping(ids, &all, &dropping),
            (None, frozen) => frozen.as_ref().expect("what is not trained is frozen").1.forward(ids, &all),
        };
        let caption = lesson.caption[0].clone().cast(self.compute.dtype());
        Tensor::cat(vec![caption, networks.mapper.forward(states, &all, &dropping)], 0)
    }

    /// Without `tokens`, that which guidance steers away from.
    pub(super) fn condition(&self, unet: &Unet, lesson: &Lesson, tokens: Option<Tensor<2>>) -> Conditioning {
        let Lesson { layout, caption: [caption, pooled], .. } = lesson;
        let pooled = if tokens.is_some() { pooled.clone() } else { pooled.zeros_like() };
        let map = layout.regions(caption.dims()[0], &layout.prompt.spans);
        unet.condition(pooled.cast(self.compute.dtype()), layout.canvas(), tokens.zip(Some(&map)))
    }

    /// Gives `finish` the mean squared error of the predicted noise, and what its gradient still needs. `tracked` and
    /// `plain` have the same values.
    pub fn loss<T>(
        &self,
        [plain, tracked]: [&Parameters; 2],
        lesson: &Lesson,
        finish: impl FnOnce(Tensor<1>, Deferred) -> T,
    ) -> T {
        let (networks, sigma, timestep) =
            (self.build(tracked), lesson.level.sigma, self.compute.number(lesson.level.timestep));
        let noisy =
            ((lesson.latent.clone() + lesson.noise.clone() * sigma) / sigma.hypot(1.0)).cast(self.compute.dtype());
        // It must outlive what is deferred, though it is made after the first of that.
        #[allow(clippy::needless_late_init)]
        let conditioning;
        let mut deferred = Deferred::default();
        let tokens = (!lesson.unconditional).then(|| deferred.share(self.tokens(&networks, lesson)));
        conditioning = self.condition(&networks.unet, lesson, tokens);
        let predicted = match self.checkpointing && tracked.is_tracked() {
            true => {
                networks.unet.forward_deferred(noisy, timestep, &conditioning, &self.build(plain).unet, &mut deferred)
            }
            false => networks.unet.forward(noisy, timestep, &conditioning),
        };
        finish((predicted.cast(DType::F32) - lesson.noise.clone()).square().mean(), deferred)
    }
}
