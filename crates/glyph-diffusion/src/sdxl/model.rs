//! Loading Glyph-SDXL, and conditioning it on a design.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::{Compute, Inventory, Lora, Precision, TensorFile};
use glyph_unet::{RegionMap, Unet};

use super::part::Part;
use crate::{FontTable, Guided, NoiseTable, SdxlError, SdxlLayout, SdxlPaths, TextEncoders, VaeConfig, VaeDecoder};

/// SDXL with the authors' glyph encoder and LoRA.
pub struct GlyphSdxl {
    /// For the caption and the boxes.
    pub text_encoders: TextEncoders,
    /// With every LoRA merged.
    pub unet: Unet,
    /// The levels that it was trained on.
    pub noise_table: NoiseTable,
    vae: Part<VaeDecoder>,
    compute: Compute,
}

impl GlyphSdxl {
    /// Checks every name and shape in every file before it reads the UNet.
    pub fn load(paths: &SdxlPaths, fonts: &FontTable, compute: &Compute) -> Result<Self, SdxlError> {
        let (config, noise_table, unet_file) = (paths.unet_config()?, paths.noise_table()?, paths.unet_file()?);
        let mut loras = vec![Lora::new(TensorFile::open(&paths.checkpoint("unet_lora"))?, 1.0)];
        loras[0].check_covers(&Inventory::of(compute, |weights| Unet::new(weights, &config)), Unet::is_adapted)?;
        for (path, scale) in &paths.loras {
            loras.push(Lora::new(TensorFile::open(path)?, *scale));
        }
        // The authors' attention block has no weights of its own, so its file may be absent but must not hold any.
        let inserted = paths.checkpoint("unet_inserted_attn");
        if inserted.exists() {
            TensorFile::open(&inserted)?.check(&Inventory::default())?;
        }

        // SDXL's own VAE overflows f16. On the CPU only its weights would be that narrow.
        let overflows = compute.precision() == Precision::F16 && !compute.on_cpu();
        let vae_compute = if overflows { compute.exact() } else { compute.unquantised() };
        let (vae_config, vae_file) = paths.vae_decoder()?;
        Ok(Self {
            vae: Part::new(vae_file, vae_compute, move |weights| VaeDecoder::new(weights, &vae_config))?,
            text_encoders: TextEncoders::load(paths, &config, fonts, compute)?,
            unet: unet_file.load(compute, &loras, |weights| Unet::new(weights, &config))?,
            noise_table,
            compute: compute.clone(),
        })
    }

    /// Does all the work that is the same at every step. Guidance of 1 or less is none, as in diffusers.
    pub fn condition(
        &self,
        layout: &SdxlLayout,
        guidance: f64,
        negative: Option<&str>,
    ) -> Result<Guided<'_>, SdxlError> {
        let [height, width] = layout.grid.map(|cells| (cells * VaeConfig::SCALE) as u32);
        let size = Size::new(width, height);
        let read = |(caption, pooled): (Tensor<2>, Tensor<2>), glyphs: Tensor<2>, spans: &[std::ops::Range<usize>]| {
            let first = caption.dims()[0];
            let boxes = layout
                .cells
                .iter()
                .zip(spans)
                .map(|(cells, span)| (cells.clone(), first + span.start..first + span.end));
            let map = RegionMap { grid: layout.grid, caption: 0..first, boxes: boxes.collect() };
            self.unet.condition(pooled, size, Some((Tensor::cat(vec![caption, glyphs], 0), &map)))
        };
        let caption = self.text_encoders.caption(&layout.caption)?;
        let glyphs = self.text_encoders.glyphs(&layout.prompt)?.1.cast(self.compute.dtype());
        let unwanted = match negative {
            _ if guidance <= 1.0 => None,
            None => Some(self.unet.condition(caption.1.zeros_like(), size, None)),
            // A negative prompt is about the background. Boxes see a token of zeros, as they do without one.
            Some(negative) => {
                let zeros = glyphs.clone().narrow(0, 0, 1).zeros_like();
                Some(read(self.text_encoders.caption(negative)?, zeros, &vec![0..1; layout.cells.len()]))
            }
        };
        Ok(Guided {
            unet: &self.unet,
            compute: self.compute.clone(),
            wanted: read(caption, glyphs, &layout.prompt.spans),
            unwanted,
            guidance,
        })
    }

    /// From a latent to `[1, height, width, 3]`, from about −1 to 1.
    pub fn decode(&self, latent: Tensor<4>) -> Result<Tensor<4>, SdxlError> {
        Ok(self.vae.run(|vae| vae.forward(latent))?)
    }
}
