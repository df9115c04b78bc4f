//! The embedded model. Its latent is a look, and its stylist is so small that all of it is tuned.

use std::path::Path;

use burn::Tensor;
use glyph_design::{Area, Design, DesignError, Warning};
use glyph_diffusion::{Denoiser, Level, NoiseTable};
use glyph_nano::{Brief, Layout, Look, Nano, NanoFile, Reading, Stylist};
use glyph_nn::{Compute, Deferred, Named, Parameters, Storage, TensorFile, Weights, save_tensors, to_host};
use glyph_train::{Step, TrainError};
use image::RgbImage;

use super::{Policy, Prompted, picture};

pub struct NanoPolicy {
    file: NanoFile,
    model: Nano,
    noise_table: NoiseTable,
    exact: Compute,
}

impl NanoPolicy {
    pub fn open(path: &Path, compute: &Compute) -> Result<Self, TrainError> {
        let file = NanoFile::named(path).map_err(TrainError::task)?;
        Ok(Self { model: file.load(compute)?, file, noise_table: NoiseTable::of_sdxl(), exact: compute.exact() })
    }
}

impl Policy for NanoPolicy {
    fn noise_table(&self) -> &NoiseTable {
        &self.noise_table
    }

    fn check(&self, design: &Design) -> Result<Vec<Warning>, DesignError> {
        let mut warnings = Vec::new();
        self.model.catalog().lay_out(design, &mut warnings).map(|_| warnings)
    }

    fn prompt(&self, design: &Design) -> Result<Box<dyn Prompted + '_>, TrainError> {
        let layout = self.model.catalog().lay_out(design, &mut Vec::new()).map_err(TrainError::task)?;
        let reading = self.model.read(&layout.caption)?;
        Ok(Box::new(Poster { policy: self, brief: self.model.brief(&layout, reading), layout, reading }))
    }

    fn survey(&self, weights: &Weights) {
        Stylist::new(weights);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        vec![self.file.file.clone()]
    }

    fn digest(&self) -> Result<u64, TrainError> {
        Ok(self.file.file.digest()?)
    }

    fn save(&self, path: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        let [network, _] = self.file.parts();
        let tensors = network.read_all(&self.exact)?.into_iter().chain(tensors);
        Ok(save_tensors(path, tensors, Storage::Compact, self.file.catalog().to_metadata())?)
    }
}

struct Poster<'a> {
    policy: &'a NanoPolicy,
    layout: Layout,
    reading: Reading,
    brief: Brief,
}

impl Prompted for Poster<'_> {
    fn shape(&self) -> [usize; 4] {
        [1, 1, 1, Look::VALUES]
    }

    fn with_denoiser(
        &self,
        parameters: Option<&Parameters>,
        run: &mut dyn FnMut(&dyn Denoiser) -> Result<(), TrainError>,
    ) -> Result<(), TrainError> {
        let tuned = parameters.map(|it| it.build(&self.policy.exact, Stylist::new));
        run(&tuned.as_ref().unwrap_or(&self.policy.model.stylist).briefed(&self.brief))
    }

    fn backward(&self, step: &Step, noisy: Tensor<4>, level: Level, slope: Tensor<4>) {
        let clean = step.tracked.build(&self.policy.exact, Stylist::new).briefed(&self.brief).denoise(noisy, level);
        step.backward((clean * slope).sum(), Deferred::default());
    }

    fn decode(&self, latents: Tensor<4>) -> Result<Vec<RgbImage>, TrainError> {
        let paint = |&look| {
            let whole = Area::whole(self.layout.size);
            picture(
                self.policy.model.condition(&self.layout, (self.reading, Look(look)), whole)?.at_once(),
                self.layout.size,
            )
        };
        to_host(latents)?.as_chunks().0.iter().map(paint).collect()
    }

    fn encode(&self, _: &[RgbImage]) -> Result<Option<Tensor<4>>, TrainError> {
        Ok(None)
    }
}
