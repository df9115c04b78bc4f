//! The settings beside the weights.

use std::path::Path;

use glyph_nn::ModelFolder;
use glyph_unet::UnetConfig;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::kind::{Kind, PREDICTS_V};
use crate::{ClipConfig, NoiseTable, SdxlError, VaeConfig};

/// Reads a JSON file. `assumed` has the settings that the code takes for granted and that no tensor's shape would betray.
pub fn read_config<Config: DeserializeOwned>(path: &Path, assumed: Value) -> Result<Config, SdxlError> {
    let found: Value = glyph_design::read_json(path).map_err(|error| SdxlError::file(path, error))?;
    for (key, assumed) in assumed.as_object().into_iter().flatten() {
        let same =
            |value: &Value| value == assumed || value.as_f64().is_some_and(|number| Some(number) == assumed.as_f64());
        match found.get(key).filter(|value| !value.is_null() && !same(value)) {
            Some(value) if value == "v_prediction" => {
                return Err(SdxlError::file(path, format!("`{key}` is {value}: {PREDICTS_V}")));
            }
            Some(value) => {
                return Err(SdxlError::file(path, format!("`{key}` is {value}, and only {assumed} is supported")));
            }
            None => {}
        }
    }
    serde_json::from_value(found).map_err(|error| SdxlError::file(path, format!("not as expected: {error}")))
}

fn sizes<Config: DeserializeOwned>(
    folder: &ModelFolder,
    assumed: Value,
    is_consistent: fn(&Config) -> bool,
) -> Result<Config, SdxlError> {
    let path = folder.file(&["config.json"])?;
    let config = Some(read_config(&path, assumed)?).filter(is_consistent);
    config.ok_or_else(|| SdxlError::file(&path, "its widths do not divide into its heads or groups"))
}

/// That of the first text encoder's or tokenizer's folder, or of the second's.
pub fn numbered(name: &str, index: usize) -> String {
    if index == 0 { name.into() } else { format!("{name}_2") }
}

pub fn vae_config(folder: &ModelFolder) -> Result<VaeConfig, SdxlError> {
    sizes(folder, json!({"act_fn": "silu", "latents_mean": null, "shift_factor": null}), VaeConfig::is_consistent)
}

/// Those of a diffusers folder, or else SDXL 1.0's own.
pub struct Settings(pub Option<ModelFolder>);

impl Settings {
    pub fn unet(&self) -> Result<UnetConfig, SdxlError> {
        let Some(model) = &self.0 else { return Ok(UnetConfig::SDXL) };
        let found: Value = read_config(&model.at("unet").file(&["config.json"])?, Value::Null)?;
        let other = match (&found["addition_embed_type"], found["cross_attention_dim"].as_u64()) {
            (Value::Null, Some(1024)) => Some(Kind::StableDiffusion2),
            (Value::Null, Some(768)) => Some(Kind::StableDiffusion1),
            (_, Some(1280)) => Some(Kind::Refiner),
            _ => None,
        };
        other.map_or(Ok(()), |kind| Err(kind.in_place_of(Kind::Sdxl, &model.path())))?;
        let assumed = json!({"addition_embed_type": "text_time", "act_fn": "silu", "flip_sin_to_cos": true, "freq_shift": 0,
            "norm_eps": 1e-5, "center_input_sample": false, "mid_block_scale_factor": 1, "num_attention_heads": null});
        sizes(&model.at("unet"), assumed, UnetConfig::is_consistent)
    }

    pub fn clip(&self, index: usize) -> Result<ClipConfig, SdxlError> {
        let Some(model) = &self.0 else { return Ok(ClipConfig::SDXL[index].clone()) };
        sizes(&model.at(&numbered("text_encoder", index)), json!({"layer_norm_eps": 1e-5}), ClipConfig::is_consistent)
    }

    pub fn vae(&self) -> Result<VaeConfig, SdxlError> {
        self.0.as_ref().map_or(Ok(VaeConfig::SDXL), |model| vae_config(&model.at("vae")))
    }

    pub fn noise_table(&self) -> Result<NoiseTable, SdxlError> {
        #[derive(Deserialize)]
        struct Betas {
            beta_start: f64,
            beta_end: f64,
        }
        let Some(model) = &self.0 else { return Ok(NoiseTable::of_sdxl()) };
        let assumed = json!({"prediction_type": "epsilon", "beta_schedule": "scaled_linear", "num_train_timesteps": 1000,
            "trained_betas": null, "rescale_betas_zero_snr": false});
        let Betas { beta_start, beta_end } =
            read_config(&model.at("scheduler").file(&["scheduler_config.json"])?, assumed)?;
        Ok(NoiseTable::scaled_linear(beta_start, beta_end))
    }
}
