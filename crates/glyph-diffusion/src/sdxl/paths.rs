//! Where the files are.

use std::path::{Path, PathBuf};

use glyph_nn::TensorFile;
use glyph_unet::UnetConfig;
use serde::Deserialize;
use serde_json::json;

use crate::config_file::read_config;
use crate::{ClipConfig, GlyphFiles, NoiseTable, SdxlError, VaeConfig};

/// The folders and files that make up a Glyph-SDXL.
#[derive(Clone, Debug, Default)]
pub struct SdxlPaths {
    /// SDXL, or a fine-tune of it, as a diffusers folder.
    pub base: PathBuf,
    /// The authors' folder, with `assets/` and `checkpoints/`, or a run of `train diffusion`.
    pub glyph: PathBuf,
    /// Another VAE: a diffusers folder, or the weights alone.
    pub vae: Option<PathBuf>,
    /// More LoRAs for the UNet, each with its scale.
    pub loras: Vec<(PathBuf, f32)>,
}

fn open_weights(folder: &Path, names: [&str; 2]) -> Result<TensorFile, SdxlError> {
    let [safe, pickled] = names;
    let names = [
        format!("{safe}.safetensors"),
        format!("{safe}.fp16.safetensors"),
        format!("{pickled}.bin"),
        format!("{pickled}.fp16.bin"),
    ];
    let found = names.iter().map(|name| folder.join(name)).find(|path| path.exists());
    Ok(TensorFile::open(
        &found.ok_or_else(|| SdxlError::file(folder, format!("it has none of {}", names.join(", "))))?,
    )?)
}

fn consistent<Config>(path: &Path, config: Config, is_consistent: fn(&Config) -> bool) -> Result<Config, SdxlError> {
    if is_consistent(&config) {
        Ok(config)
    } else {
        Err(SdxlError::file(path, "its widths do not divide into its heads or groups"))
    }
}

impl SdxlPaths {
    /// The UNet's sizes.
    pub fn unet_config(&self) -> Result<UnetConfig, SdxlError> {
        let path = self.base.join("unet/config.json");
        let assumed = json!({"addition_embed_type": "text_time", "act_fn": "silu", "flip_sin_to_cos": true, "freq_shift": 0,
            "norm_eps": 1e-5, "center_input_sample": false, "mid_block_scale_factor": 1, "num_attention_heads": null});
        consistent(&path, read_config(&path, assumed)?, UnetConfig::is_consistent)
    }

    /// The UNet's weights.
    pub fn unet_file(&self) -> Result<TensorFile, SdxlError> {
        open_weights(&self.base.join("unet"), ["diffusion_pytorch_model"; 2])
    }

    /// Every file of weights, with the scale at which it is used.
    pub fn files(&self) -> Result<Vec<(TensorFile, f32)>, SdxlError> {
        let base = [self.unet_file()?, self.clip("text_encoder")?.1, self.clip("text_encoder_2")?.1, self.vae()?.1];
        let whole = base.into_iter().chain(GlyphFiles::open(&self.glyph)?.all()?).map(|file| Ok((file, 1.0)));
        whole.chain(self.loras.iter().map(|(path, scale)| Ok((TensorFile::open(path)?, *scale)))).collect()
    }

    pub(super) fn clip(&self, folder: &str) -> Result<(ClipConfig, TensorFile), SdxlError> {
        let path = self.base.join(folder).join("config.json");
        let config =
            consistent(&path, read_config(&path, json!({"layer_norm_eps": 1e-5}))?, ClipConfig::is_consistent)?;
        let file = open_weights(&self.base.join(folder), ["model", "pytorch_model"])?;
        // transformers 5 saves the first encoder without its prefix.
        let file = file.renamed(|name| if name.starts_with("text_") { name } else { format!("text_model.{name}") });
        Ok((config, file.without(|name| name.ends_with("position_ids"))))
    }

    pub(super) fn vae(&self) -> Result<(VaeConfig, TensorFile), SdxlError> {
        let own = self.base.join("vae");
        let chosen = self.vae.as_ref().unwrap_or(&own);
        let (folder, file) = match chosen.is_dir() {
            true => (chosen, open_weights(chosen, ["diffusion_pytorch_model"; 2])?),
            false => (&own, TensorFile::open(chosen)?),
        };
        let path = folder.join("config.json");
        let config = read_config(&path, json!({"act_fn": "silu", "latents_mean": null, "shift_factor": null}))?;
        Ok((consistent(&path, config, VaeConfig::is_consistent)?, file))
    }

    pub(super) fn noise_table(&self) -> Result<NoiseTable, SdxlError> {
        #[derive(Deserialize)]
        struct Betas {
            beta_start: f64,
            beta_end: f64,
        }
        let assumed = json!({"beta_schedule": "scaled_linear", "num_train_timesteps": 1000, "prediction_type": "epsilon",
            "trained_betas": null, "rescale_betas_zero_snr": false});
        let Betas { beta_start, beta_end } = read_config(&self.base.join("scheduler/scheduler_config.json"), assumed)?;
        Ok(NoiseTable::scaled_linear(beta_start, beta_end))
    }
}
