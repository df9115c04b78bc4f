//! Loading Glyph-SDXL, and conditioning it on a design.

use burn::Tensor;
use glyph_byt5::GlyphFiles;
use glyph_nn::{Compute, Inventory, Lora, TensorFile, WeightsError};
use glyph_unet::{Unet, UnetConfig};

use super::part::Part;
use crate::{
    Guidance, Guided, NoiseTable, SdxlError, SdxlLayout, SdxlPaths, TextEncoders, Told, VaeConfig, VaeDecoder,
    VaeEncoder,
};

/// SDXL with the authors' glyph encoder and LoRA.
pub struct GlyphSdxl<Network = Unet> {
    /// For the caption and the boxes.
    pub text_encoders: TextEncoders,
    /// With every LoRA merged.
    pub unet: Network,
    /// The levels that it was trained on.
    pub noise_table: NoiseTable,
    vae: Part<VaeDecoder>,
    /// The encoder is built only when a picture is inpainted.
    vae_encoder: (VaeConfig, TensorFile),
    compute: Compute,
}

/// SDXL's own VAE overflows f16.
pub(super) fn vae_decoder(paths: &SdxlPaths, compute: &Compute) -> Result<Part<VaeDecoder>, SdxlError> {
    let ((config, file), compute) = (paths.vae()?, compute.wide_ranged());
    Ok(Part::new(file.without(VaeEncoder::owns), compute, move |weights| VaeDecoder::new(weights, &config))?)
}

impl GlyphSdxl {
    /// Checks every name and shape in every file before it reads the UNet.
    pub fn load(paths: &SdxlPaths, compute: &Compute) -> Result<Self, SdxlError> {
        Self::load_with(paths, compute, |config, file, loras| file.load(compute, &loras, |it| Unet::new(it, config)))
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
        paths: &SdxlPaths,
        compute: &Compute,
        unet: impl FnOnce(&UnetConfig, TensorFile, Vec<Lora>) -> Result<Network, WeightsError>,
    ) -> Result<Self, SdxlError> {
        let (config, noise_table, unet_file) = (paths.unet_config()?, paths.noise_table()?, paths.unet_file()?);
        let glyph = GlyphFiles::open(&paths.glyph)?;
        let mut loras = vec![Lora::new(glyph.part(glyph_byt5::Part::Lora)?, 1.0)];
        loras[0].check_covers(&Inventory::of(compute, |weights| Unet::new(weights, &config)), Unet::is_adapted)?;
        for (path, scale) in &paths.loras {
            loras.push(Lora::new(TensorFile::open(path)?, *scale));
        }
        Ok(Self {
            vae: vae_decoder(paths, compute)?,
            vae_encoder: paths.vae().map(|(config, file)| (config, file.without(|name| !VaeEncoder::owns(name))))?,
            text_encoders: TextEncoders::load(paths, &config, &glyph, compute)?,
            unet: unet(&config, unet_file, loras)?,
            noise_table,
            compute: compute.clone(),
        })
    }

    /// Runs the text encoders.
    pub fn read(&self, layout: &SdxlLayout, guidance: f64, negative: Option<&str>) -> Result<Guidance, SdxlError> {
        let size = layout.canvas();
        let tell = |(caption, pooled): (Tensor<2>, Tensor<2>), glyphs: Tensor<2>, spans: &[std::ops::Range<usize>]| {
            let map = layout.regions(caption.dims()[0], spans);
            Told { pooled, size, text: Some((Tensor::cat(vec![caption, glyphs], 0), map)) }
        };
        let caption = self.text_encoders.clips.encode(&layout.caption)?;
        let glyphs = self.text_encoders.glyphs(&layout.prompt)?.1.cast(self.compute.dtype());
        let unwanted = match negative {
            _ if guidance <= 1.0 => None,
            None => Some(Told { pooled: caption.1.zeros_like(), size, text: None }),
            // A negative prompt is about the background. Boxes see a token of zeros, as they do without one.
            Some(negative) => {
                let zeros = glyphs.clone().narrow(0, 0, 1).zeros_like();
                Some(tell(self.text_encoders.clips.encode(negative)?, zeros, &vec![0..1; layout.cells.len()]))
            }
        };
        Ok(Guidance { wanted: tell(caption, glyphs, &layout.prompt.spans), unwanted, scale: guidance })
    }

    /// From `[1, height, width, 3]`, from −1 to 1, to its likeliest latent.
    pub fn encode(&self, pixels: Tensor<4>) -> Result<Tensor<4>, SdxlError> {
        let (config, file) = self.vae_encoder.clone();
        let encoder = Part::new(file, self.compute.wide_ranged(), move |weights| VaeEncoder::new(weights, &config))?;
        let [mean, _] = encoder.run(|encoder| encoder.forward(pixels))?;
        Ok(mean)
    }

    /// From a latent to `[1, height, width, 3]`, from about −1 to 1.
    pub fn decode(&self, latent: Tensor<4>) -> Result<Tensor<4>, SdxlError> {
        Ok(self.vae.run(|vae| vae.forward(latent))?)
    }
}
