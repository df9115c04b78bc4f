//! Loading Glyph-SDXL, and conditioning it on a design.

use burn::Tensor;
use glyph_nn::{Compute, Inventory, Lora, TensorFile, WeightsError};
use glyph_unet::{Unet, UnetConfig};

use super::memory::Room;
use super::part::Part;
use crate::{
    CaptionEncoders, GlyphEncoder, Guidance, Guided, NoiseTable, SdxlError, SdxlFiles, SdxlLayout, Told, VaeConfig,
    VaeDecoder, VaeEncoder,
};

/// SDXL with the authors' glyph encoder and LoRA, or without them.
pub struct GlyphSdxl<Network = Unet> {
    /// For the caption.
    pub clips: CaptionEncoders,
    /// For the boxes.
    pub glyph_encoder: Option<GlyphEncoder>,
    /// With every LoRA merged.
    pub unet: Network,
    /// The levels that it was trained on.
    pub noise_table: NoiseTable,
    decoder: Part<VaeDecoder>,
    /// The encoder is built only when a picture is inpainted.
    vae: (VaeConfig, TensorFile),
    room: Room,
    compute: Compute,
}

/// SDXL's own VAE overflows f16.
pub(super) fn vae_decoder(vae: &(VaeConfig, TensorFile), compute: &Compute) -> Result<Part<VaeDecoder>, WeightsError> {
    let (config, file) = vae.clone();
    Part::new(file.without(VaeEncoder::owns), Vec::new(), compute.wide_ranged(), move |it| VaeDecoder::new(it, &config))
}

pub(super) fn vae_encoder(vae: &(VaeConfig, TensorFile), compute: &Compute) -> Result<Part<VaeEncoder>, WeightsError> {
    let (config, file) = (vae.0.clone(), vae.1.clone().without(|name| !VaeEncoder::owns(name)));
    Part::new(file, Vec::new(), compute.wide_ranged(), move |weights| VaeEncoder::new(weights, &config))
}

impl GlyphSdxl {
    /// Checks every name and shape in every file before it reads the UNet. `memory` is a budget, in bytes.
    pub fn load(files: &SdxlFiles, memory: Option<u64>, compute: &Compute) -> Result<Self, SdxlError> {
        Self::load_with(files, memory, compute, |config, file, loras| {
            file.load(compute, &loras, |weights| Unet::new(weights, config))
        })
    }

    /// Does all the work that is the same at every step. Guidance of 1 or less is none, as in diffusers.
    pub fn condition(
        &self,
        layout: &SdxlLayout,
        guidance: f64,
        negative: Option<&str>,
    ) -> Result<Guided<'_>, SdxlError> {
        Ok(self.read(layout, guidance, negative)?.guide(&self.unet, &self.compute))
    }
}

impl<Network> GlyphSdxl<Network> {
    pub(super) fn load_with(
        files: &SdxlFiles,
        memory: Option<u64>,
        compute: &Compute,
        unet: impl FnOnce(&UnetConfig, TensorFile, Vec<Lora>) -> Result<Network, WeightsError>,
    ) -> Result<Self, SdxlError> {
        let ((config, unet_file), room) = (&files.unet, Room::new(memory, files, compute)?);
        let (parts, mut loras) = (room.for_parts(compute), Vec::new());
        if let Some(glyph) = &files.glyph {
            loras.push(Lora::new(glyph.part(glyph_byt5::Part::Lora)?));
            loras[0].check_covers(&Inventory::of(compute, |weights| Unet::new(weights, config)), Unet::is_adapted)?;
        }
        loras.extend(files.loras.iter().map(|lora| lora.parts[0].clone()));
        Ok(Self {
            decoder: vae_decoder(&files.vae, &parts)?,
            glyph_encoder: files.glyph.as_ref().map(|glyph| GlyphEncoder::load(glyph, config, &parts)).transpose()?,
            clips: CaptionEncoders::load(files, &parts)?,
            unet: unet(config, unet_file.clone(), loras)?,
            noise_table: files.noise_table.clone(),
            vae: files.vae.clone(),
            room,
            compute: compute.clone(),
        })
    }

    /// Runs the text encoders.
    pub fn read(&self, layout: &SdxlLayout, guidance: f64, negative: Option<&str>) -> Result<Guidance, SdxlError> {
        let size = layout.canvas();
        let tell = |(caption, pooled): (Tensor<2>, Tensor<2>), glyphs: Option<_>, spans: &[std::ops::Range<usize>]| {
            let map = layout.regions(caption.dims()[0], spans);
            Told { pooled, size, text: Some((Tensor::cat([caption].into_iter().chain(glyphs).collect(), 0), map)) }
        };
        let caption = self.clips.encode(&layout.caption)?;
        let glyphs = self.glyph_encoder.as_ref().map(|encoder| encoder.encode(&layout.prompt)).transpose()?;
        let glyphs = glyphs.map(|(_, tokens)| tokens.cast(self.compute.dtype()));
        let unwanted = match negative {
            _ if guidance <= 1.0 => None,
            None => Some(Told { pooled: caption.1.zeros_like(), size, text: None }),
            // A negative prompt is about the background. Boxes see a token of zeros, as they do without one.
            Some(negative) => {
                let zeros = glyphs.clone().map(|glyphs| glyphs.narrow(0, 0, 1).zeros_like());
                Some(tell(self.clips.encode(negative)?, zeros, &vec![0..1; layout.cells.len()]))
            }
        };
        Ok(Guidance { wanted: tell(caption, glyphs, &layout.prompt.spans), unwanted, scale: guidance })
    }

    /// From `[1, height, width, 3]`, from −1 to 1, to its likeliest latent.
    pub fn encode(&self, pixels: Tensor<4>) -> Result<Tensor<4>, SdxlError> {
        let [mean, _] = vae_encoder(&self.vae, &self.compute.streaming())?.run(|encoder| encoder.forward(pixels))?;
        Ok(mean)
    }

    /// From a latent to `[1, height, width, 3]`, from about −1 to 1. It works in tiles if memory is short.
    pub fn decode(&self, latent: Tensor<4>) -> Result<Tensor<4>, SdxlError> {
        let [images, rows, columns, _] = latent.dims();
        let is_whole =
            images > 1 || self.room.decodes_whole(self.vae.0.widest(rows * columns), &self.compute.wide_ranged());
        Ok(self.decoder.run(|vae| if is_whole { vae.forward(latent) } else { vae.forward_in_tiles(latent) })?)
    }
}
