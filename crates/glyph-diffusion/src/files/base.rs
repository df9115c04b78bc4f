//! SDXL's own weights: one file, or a diffusers folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use glyph_nn::{Compute, Inventory, ModelFolder, TensorFile};
use glyph_unet::UnetConfig;
use serde::Deserialize;

use super::kind::{Kind, require_noise_prediction};
use super::settings::{Settings, numbered, read_config, vae_config};
use super::single_file;
use crate::{ClipConfig, GlyphFiles, SdxlError, VaeConfig, VaeDecoder, VaeEncoder};

const SDXL_ON_HUB: &str = "stabilityai/stable-diffusion-xl-base-1.0";
const DIFFUSERS: [&str; 2] = ["diffusion_pytorch_model"; 2];
const TRANSFORMERS: [&str; 2] = ["model", "pytorch_model"];

pub struct Base {
    pub settings: Settings,
    /// It has the tokenizers, and the weights unless there is a single file.
    folder: ModelFolder,
    single: Option<TensorFile>,
}

/// A network's weights, whole or in shards. `safe` and `pickled` are how the library that saved them names them.
fn weights(folder: &ModelFolder, [safe, pickled]: [&str; 2]) -> Result<TensorFile, SdxlError> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let formats = [(safe, "safetensors"), (pickled, "bin")];
    let whole = formats.iter().flat_map(|(stem, format)| [format!("{stem}.{format}"), format!("{stem}.fp16.{format}")]);
    let sharded = formats.iter().flat_map(|(stem, format)| {
        [("", ""), ("", ".fp16"), (".fp16", "")].map(|(early, late)| format!("{stem}{early}.{format}.index{late}.json"))
    });
    let names: Vec<_> = whole.chain(sharded).collect();
    let path = folder.file(&Vec::from_iter(names.iter().map(String::as_str)))?;
    if path.extension().is_none_or(|extension| extension != "json") {
        return Ok(TensorFile::open(&path)?);
    }
    let shards: BTreeSet<_> = read_config::<Index>(&path, Default::default())?.weight_map.into_values().collect();
    let shards = shards.iter().map(|name| TensorFile::open(&folder.file(&[name])?));
    Ok(TensorFile::joined(&path, shards.collect::<Result<Vec<_>, _>>()?))
}

impl Base {
    pub fn open(path: &Path) -> Result<Self, SdxlError> {
        if path.is_file() {
            return Self::of_single_file(TensorFile::open(path)?);
        }
        if GlyphFiles::is_the_authors(path) && !path.join("unet").exists() {
            return Err(SdxlError::file(path, "it has the glyph weights, not SDXL; give it as --glyph"));
        }
        if path.is_dir() && !path.join("unet").exists() {
            let reason = "it has no unet/, so it is not SDXL as diffusers saves it; for a single file, name the file";
            return Err(SdxlError::file(path, reason));
        }
        let folder = ModelFolder::open(path)?;
        Ok(Self { settings: Settings(Some(folder.clone())), folder, single: None })
    }

    fn of_single_file(file: TensorFile) -> Result<Self, SdxlError> {
        match Kind::of(&file) {
            Kind::Sdxl => require_noise_prediction(&file)?,
            other => return Err(other.in_place_of(Kind::Sdxl, file.path())),
        }
        let beside = ModelFolder::open(&Path::new(".").join(file.path()).with_file_name(""))?;
        let [has_settings, has_tokenizer] = ["unet/config.json", "tokenizer"].map(|it| beside.present(it).is_some());
        let folder = if has_tokenizer { beside.clone() } else { ModelFolder::on_hub(SDXL_ON_HUB) };
        let settings = Settings(if has_settings { Some(beside) } else { (!has_tokenizer).then(|| folder.clone()) });
        folder.at("tokenizer").file(&["vocab.json", "tokenizer.json"]).map_err(|error| {
            let advice = "put SDXL's tokenizer/ and tokenizer_2/ beside it, or let them be downloaded";
            SdxlError::file(file.path(), format!("a single file has no tokenizer; {advice} ({error})"))
        })?;
        Ok(Self { settings, folder, single: Some(file) })
    }

    pub fn borrowed(&self) -> Option<String> {
        let place = |folder: &ModelFolder| match folder.path() == Path::new(SDXL_ON_HUB) {
            true => format!("from {SDXL_ON_HUB} on Hugging Face"),
            false => "from beside it".into(),
        };
        let settings = self.settings.0.as_ref().map_or("SDXL 1.0's own".into(), place);
        let (path, tokenizers) = (self.single.as_ref()?.path().display(), place(&self.folder));
        Some(format!("{path}: its settings are {settings}, and its tokenizers {tokenizers}"))
    }

    pub fn tokenizer(&self, index: usize) -> ModelFolder {
        self.folder.at(&numbered("tokenizer", index))
    }

    pub fn unet(&self, inventory: &Inventory, config: &UnetConfig) -> Result<TensorFile, SdxlError> {
        match &self.single {
            Some(file) => Ok(single_file::unet(file.clone(), inventory, config)),
            None => {
                let file = weights(&self.folder.at("unet"), DIFFUSERS)?;
                require_noise_prediction(&file).map(|()| file)
            }
        }
    }

    pub fn clip(&self, index: usize, config: &ClipConfig) -> Result<TensorFile, SdxlError> {
        let file = match &self.single {
            Some(file) if index == 0 => single_file::first_clip(file.clone()),
            Some(file) => single_file::second_clip(file.clone(), config),
            None => weights(&self.folder.at(&numbered("text_encoder", index)), TRANSFORMERS)?,
        };
        // transformers 5 saves the first encoder without its prefix.
        let file = file.renamed(|name| if name.starts_with("text_") { name } else { format!("text_model.{name}") });
        Ok(file.without(|name| name.ends_with("position_ids")))
    }

    /// Its own, or the `other`.
    pub fn vae(&self, other: Option<&Path>, compute: &Compute) -> Result<(VaeConfig, TensorFile), SdxlError> {
        let (config, file) = match (other, &self.single) {
            (Some(path), _) if path.is_file() => (self.settings.vae()?, TensorFile::open(path)?),
            (Some(path), _) => {
                let folder = ModelFolder::open(path)?;
                (vae_config(&folder)?, weights(&folder, DIFFUSERS)?)
            }
            (None, Some(file)) => (self.settings.vae()?, file.clone()),
            (None, None) => (self.settings.vae()?, weights(&self.folder.at("vae"), DIFFUSERS)?),
        };
        let file = match Kind::of(&file) {
            Kind::Vae => file,
            Kind::Sdxl => file.under("first_stage_model."),
            kind => return Err(kind.in_place_of(Kind::Vae, file.path())),
        };
        if file.names().next().is_none() {
            return Err(SdxlError::file(file.path(), "it has no VAE; give one as --vae"));
        }
        let inventory = Inventory::of(compute, |it| (VaeEncoder::new(it, &config), VaeDecoder::new(it, &config)));
        Ok((config, single_file::vae(file, &inventory)))
    }
}
