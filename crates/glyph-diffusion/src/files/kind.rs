//! What a file of tensors really is, so that one given by mistake can be named.

use std::path::Path;

use glyph_nn::TensorFile;

use crate::SdxlError;

pub const PREDICTS_V: &str =
    "it is a v-prediction model, and the glyph weights and the samplers need one that predicts noise; use another SDXL";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sdxl,
    Refiner,
    StableDiffusion1,
    StableDiffusion2,
    Transformer,
    Unet,
    Vae,
    Lora,
    Other,
}

impl Kind {
    pub fn of(file: &TensorFile) -> Self {
        // A part of some tensor's name. The first that is found decides.
        let signs = [
            ("lora_", Self::Lora),
            ("lora.", Self::Lora),
            ("conditioner.embedders.0.model.", Self::Refiner),
            ("conditioner.embedders.", Self::Sdxl),
            ("cond_stage_model.model.", Self::StableDiffusion2),
            ("cond_stage_model.", Self::StableDiffusion1),
            ("double_blocks.", Self::Transformer),
            ("joint_blocks.", Self::Transformer),
            ("time_embed", Self::Unet),
            ("decoder.conv_in.", Self::Vae),
        ];
        let found = signs.into_iter().find(|(sign, _)| file.names().any(|name| name.contains(sign)));
        found.map_or(Self::Other, |(_, kind)| kind)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sdxl => "an SDXL checkpoint",
            Self::Refiner => "SDXL's refiner",
            Self::StableDiffusion1 => "a Stable Diffusion 1.5 checkpoint",
            Self::StableDiffusion2 => "a Stable Diffusion 2 checkpoint",
            Self::Transformer => "a Flux or Stable Diffusion 3 checkpoint",
            Self::Unet => "a UNet alone",
            Self::Vae => "a VAE",
            Self::Lora => "a LoRA",
            Self::Other => "another kind of model",
        }
    }

    pub fn in_place_of(self, wanted: Self, path: &Path) -> SdxlError {
        let advice = match (self, wanted) {
            (Self::Lora, _) => "give it as --lora, with SDXL as --model",
            (Self::Vae, _) => "give it as --vae, with SDXL as --model",
            (Self::Sdxl, _) => "give it as --model",
            (_, Self::Sdxl) => "use SDXL 1.0's base model, or a fine-tune of it",
            _ => "use one that was made for SDXL",
        };
        SdxlError::file(path, format!("it is {}, not {}; {advice}", self.name(), wanted.name()))
    }
}

/// Trainers mark such a checkpoint with an empty tensor, in its metadata, or in a `.yaml` of the same name.
pub fn require_noise_prediction(file: &TensorFile) -> Result<(), SdxlError> {
    let yaml = std::fs::read_to_string(file.path().with_extension("yaml")).unwrap_or_default();
    let says_v = |line: &str| {
        let setting = line.split('#').next().unwrap_or_default().replace([' ', '"', '\''], "");
        setting == "parameterization:v" || setting.contains(".VScaling")
    };
    let marked = file.any_shape("v_pred").is_some() || file.metadata("modelspec.prediction_type") == Some("v");
    if marked || yaml.lines().any(says_v) {
        return Err(SdxlError::file(file.path(), PREDICTS_V));
    }
    match file.names().any(|name| name.starts_with("edm_")) {
        true => Err(SdxlError::file(file.path(), "it was trained on EDM's noise levels, not SDXL's; use another SDXL")),
        false => Ok(()),
    }
}
