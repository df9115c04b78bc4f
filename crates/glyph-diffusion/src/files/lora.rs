//! LoRAs as kohya's scripts, PEFT and each generation of diffusers save them.

use std::collections::HashMap;
use std::path::Path;

use glyph_nn::{Inventory, Lora, TensorFile, model_file};
use glyph_unet::UnetConfig;
use serde_json::Value;

use super::kind::Kind;
use super::settings::read_config;
use super::single_file::unet_name;
use crate::SdxlError;

/// What diffusers calls the three networks that a LoRA can adapt.
const NETWORKS: [&str; 3] = ["unet", "text_encoder", "text_encoder_2"];
/// How a key starts for each of them. In all of these tables, and in keys that are looked up, dots are underscores.
const STARTS: [&[&str]; 3] = [
    &["", "unet_", "lora_unet_", "diffusion_model_", "base_model_model_", "unet_base_model_model_"],
    &["text_encoder_", "lora_te1_", "lora_te_"],
    &["text_encoder_2_", "lora_te2_"],
];
/// How a key ends for `A`, for `B`, and for alpha.
const ENDS: [&[&str]; 3] = [
    &["_lora_A_weight", "_lora_A_default_weight", "_lora_down_weight", "_lora_linear_layer_down_weight"],
    &["_lora_B_weight", "_lora_B_default_weight", "_lora_up_weight", "_lora_linear_layer_up_weight"],
    &["_alpha"],
];
/// Signs of the relatives of LoRA whose update is not `B·A`.
const RELATIVES: [(&str, &str); 5] = [
    ("dora_scale", "a DoRA"),
    ("lora_magnitude_vector", "a DoRA"),
    ("hada_", "a LoHa"),
    ("lokr_", "a LoKr"),
    ("lora_mid", "a Tucker LoCon"),
];

/// A user's LoRA.
#[non_exhaustive]
pub struct Adapter {
    /// As it was saved.
    pub file: TensorFile,
    /// Its strength.
    pub scale: f32,
    /// What it does to the UNet, and to each text encoder.
    pub parts: [Lora; 3],
}

/// Each way of writing each layer that has a matrix, with the layer's network and its own name.
fn spellings<'a>(networks: &'a [Inventory; 3], unet: &UnetConfig) -> HashMap<String, (usize, &'a str)> {
    let mut all = HashMap::new();
    for (network, inventory) in networks.iter().enumerate() {
        let matrices = inventory.0.iter().filter(|(_, entry)| entry.shape.len() > 1);
        for layer in matrices.filter_map(|(name, _)| name.strip_suffix(".weight")) {
            // The oldest kept a LoRA in the attention's processor.
            let (parent, leaf) = layer.trim_end_matches(".0").rsplit_once('.').unwrap_or_default();
            let forms = match network {
                0 => [unet_name(layer, unet), format!("{parent}.processor.{leaf}")],
                _ => [layer.replace("text_model.", ""), format!("{parent}.to_{}", leaf.trim_end_matches("_proj"))],
            };
            for form in forms.iter().map(String::as_str).chain([layer]).map(|form| form.replace('.', "_")) {
                all.extend(STARTS[network].iter().map(|start| (format!("{start}{form}"), (network, layer))));
            }
        }
    }
    all
}

/// PEFT's settings, from diffusers' metadata or from the file that PEFT puts beside an adapter.
struct PeftConfig(Value);

impl PeftConfig {
    fn of(file: &TensorFile) -> Result<Self, SdxlError> {
        let beside = file.path().with_file_name("adapter_config.json");
        let damaged = |error| SdxlError::file(file.path(), format!("its metadata is damaged: {error}"));
        Ok(Self(match file.metadata("lora_adapter_metadata") {
            Some(text) => serde_json::from_str(text).map_err(damaged)?,
            None if file.path().file_stem().is_some_and(|stem| stem == "adapter_model") => {
                read_config(&beside, Value::Null)?
            }
            None => Value::Null,
        }))
    }

    fn gain(&self, network: usize, layer: &str, rank: f32) -> Option<f32> {
        let setting = |key: &str| self.0.get(format!("{}.{key}", NETWORKS[network])).or(self.0.get(key));
        let fits = |(end, _): &(&String, _)| format!(".{layer}").ends_with(&format!(".{end}"));
        let own = setting("alpha_pattern").and_then(Value::as_object).and_then(|all| all.iter().find(fits));
        let alpha = own.map(|(_, alpha)| alpha).or(setting("lora_alpha"))?.as_f64()? as f32;
        Some(alpha / if setting("use_rslora") == Some(&Value::Bool(true)) { rank.sqrt() } else { rank })
    }
}

impl Adapter {
    /// Every key must belong to a layer of the UNet or of a text encoder, whose `networks` these are.
    pub(super) fn open(
        path: &Path,
        scale: f32,
        networks: &[Inventory; 3],
        unet: &UnetConfig,
    ) -> Result<Self, SdxlError> {
        let file =
            TensorFile::open(&model_file(path, &["pytorch_lora_weights.safetensors", "adapter_model.safetensors"])?)?;
        let refuse = |reason: String| Err(SdxlError::file(file.path(), reason));
        if let Some((_, relative)) = RELATIVES.iter().find(|(sign, _)| file.names().any(|key| key.contains(sign))) {
            return refuse(format!("it is {relative}, which is not supported; use a plain LoRA"));
        }
        if Kind::of(&file) != Kind::Lora {
            return Err(Kind::of(&file).in_place_of(Kind::Lora, file.path()));
        }

        let spellings = spellings(networks, unet);
        let (mut renamed, mut keys, mut strays) = (HashMap::new(), HashMap::new(), Vec::new());
        for key in file.names() {
            let flat = key.replace('.', "_");
            let layer = |role: usize| ENDS[role].iter().find_map(|end| spellings.get(flat.strip_suffix(end)?));
            let Some((role, &(network, layer))) = (0..ENDS.len()).find_map(|role| Some((role, layer(role)?))) else {
                strays.push(key);
                continue;
            };
            if let Some(twin) = keys.insert((network, layer, role), key) {
                return refuse(format!("{twin} and {key} are the same tensor, in two dialects"));
            }
            renamed.extend(Lora::FACTORS.get(role).map(|end| (key, format!("{}.{layer}{end}", NETWORKS[network]))));
        }
        let lone = keys.iter().filter(|&(&(network, layer, _), _)| !keys.contains_key(&(network, layer, 0)));
        if let (true, Some(key)) = (strays.is_empty(), lone.map(|(_, key)| key).min()) {
            return refuse(format!("it has {key}, but not that layer's first factor"));
        }
        if let [first, ..] = strays[..] {
            let counts = format!("{} of its {} keys", strays.len(), file.names().count());
            return refuse(format!("{counts} match no layer of SDXL, such as {first}; was it made for another model?"));
        }

        let (peft, mut gains) = (PeftConfig::of(&file)?, HashMap::new());
        for (&(network, layer, _), down) in keys.iter().filter(|((.., role), _)| *role == 0) {
            let rank = file.any_shape(down).map_or(1.0, |shape| shape[0] as f32);
            let alpha = keys.get(&(network, layer, 2)).map(|key| file.shape::<1>(key).and_then(|_| file.values(key)));
            let gain = alpha.transpose()?.map(|alpha| alpha[0] / rank).or_else(|| peft.gain(network, layer, rank));
            gains.insert((network, layer), gain.unwrap_or(1.0));
        }
        let factors = file.clone().without(|key| !renamed.contains_key(key)).renamed(|key| renamed[&*key].clone());
        let parts = [0, 1, 2].map(|network| {
            let own = factors.clone().under(&format!("{}.", NETWORKS[network]));
            Lora::scaled(own, |layer| scale * gains[&(network, layer)])
        });
        parts.iter().zip(networks).try_for_each(|(part, network)| part.check(network))?;
        Ok(Self { file: file.clone(), scale, parts })
    }
}

/// What it adapts, as a sentence.
impl std::fmt::Display for Adapter {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ([unet, first, second], path) = (self.parts.each_ref().map(Lora::layers), self.file.path().display());
        write!(f, "{path}: applied to {unet} layers of the UNet and {} of the text encoders", first + second)
    }
}
