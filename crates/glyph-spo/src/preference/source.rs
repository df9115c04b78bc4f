//! Where a preference model's sizes, tokenizer and weights come from.

use std::path::PathBuf;

use glyph_diffusion::{ClipConfig, ClipTokenizer};
use glyph_nn::{ModelFolder, TensorFile, WeightsError, model_file};
use glyph_train::{MODEL, TrainError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The authors' tensors all start with this.
pub const ROOT: &str = "model";
pub const FORMAT: &str = "glyph-sdxl preference 1";

/// A recipe's `[preference]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreferenceSource {
    /// A CLIP or PickScore as transformers stores it: a folder, or a name on Hugging Face. By default the network is a
    /// small one of our own, for pictures of 64 pixels.
    pub clip: Option<PathBuf>,
    /// A run of `train preference` or the authors' checkpoint, in place of that CLIP's own weights.
    pub weights: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct VisionConfig {
    #[serde(flatten)]
    pub layers: ClipConfig,
    pub image_size: u16,
    pub patch_size: u16,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub text: ClipConfig,
    pub vision: VisionConfig,
}

impl Config {
    /// transformers leaves out of a `config.json` whatever has its default value.
    fn of(found: &Value) -> Result<Self, String> {
        let half = |name: &str, width: usize| {
            let mut config = json!({"vocab_size": 49408, "hidden_size": width, "intermediate_size": 4 * width,
                "num_hidden_layers": 12, "num_attention_heads": width / 64, "hidden_act": "quick_gelu",
                "image_size": 224, "patch_size": 32, "layer_norm_eps": 1e-5});
            let given = [name, &format!("{name}_dict")].map(|key| found[key].as_object());
            given.into_iter().flatten().flatten().for_each(|(key, value)| config[key] = value.clone());
            config["projection_dim"] = found.get("projection_dim").cloned().unwrap_or(512.into());
            config
        };
        let halves = json!({"text": half("text_config", 512), "vision": half("vision_config", 768)});
        let config = Self::deserialize(&halves).map_err(|error| format!("not as CLIP has it: {error}"))?;
        let VisionConfig { layers, image_size, patch_size } = &config.vision;
        let is_clip = found["model_type"] == "clip"
            && (config.text.is_consistent() && layers.is_consistent())
            && (1..=*image_size).contains(patch_size)
            && ["text", "vision"].iter().all(|half| halves[half]["layer_norm_eps"] == 1e-5);
        if is_clip { Ok(config) } else { Err("it is not that of a whole CLIP, with text and vision".into()) }
    }

    fn small(vocabulary: usize) -> Self {
        let half = |layers: u8| {
            json!({"vocab_size": vocabulary, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": layers,
                "num_attention_heads": 2, "image_size": 64, "patch_size": 8})
        };
        let found =
            json!({"model_type": "clip", "projection_dim": 32, "text_config": half(1), "vision_config": half(3)});
        Self::of(&found).expect("it is consistent")
    }
}

pub struct Files {
    pub config: Config,
    pub tokenizer: ClipTokenizer,
    /// Under the authors' names.
    pub weights: Option<TensorFile>,
}

impl Files {
    pub fn open(PreferenceSource { clip, weights }: &PreferenceSource) -> Result<Self, TrainError> {
        let (config, tokenizer) = match clip {
            None => (Config::small(ClipTokenizer::of_bytes().vocabulary()), ClipTokenizer::of_bytes()),
            Some(clip) => {
                let path = ModelFolder::open(clip)?.file(&["config.json"])?;
                let fault = |reason| WeightsError::File { path: path.clone(), reason };
                let config = glyph_design::read_json(&path).and_then(|it| Config::of(&it)).map_err(fault)?;
                let tokenizer = ClipTokenizer::open(&ModelFolder::open(clip)?).map_err(TrainError::task)?;
                if tokenizer.vocabulary() > config.text.vocab_size {
                    return Err(fault("the tokenizer has more tokens than this".into()).into());
                }
                (config, tokenizer)
            }
        };
        let path = match (weights, clip) {
            (Some(run), _) if run.is_dir() => Some(run.join(MODEL)),
            (None, Some(clip)) => Some(model_file(clip, &["model.safetensors", "pytorch_model.bin"])?),
            _ => weights.clone(),
        };
        let open = |path: PathBuf| {
            let file = TensorFile::open(&path)?.without(|name| name.ends_with("position_ids"));
            match file.metadata("format").filter(|it| it.starts_with("glyph-sdxl") && *it != FORMAT) {
                Some(other) => {
                    Err(WeightsError::File { path, reason: format!("its format is {other:?}, not {FORMAT:?}") })
                }
                None => Ok(file.renamed(|name| if name.starts_with(ROOT) { name } else { format!("{ROOT}.{name}") })),
            }
        };
        Ok(Self { config, tokenizer, weights: path.map(open).transpose()? })
    }

    /// Whether the weights have the layers that are told the timestep.
    pub fn is_timed(&self) -> bool {
        self.weights.iter().flat_map(TensorFile::names).any(|name| name.contains("t_embedder"))
    }

    pub fn fingerprint(&self) -> Result<Value, TrainError> {
        Ok(json!({"sizes": self.config, "weights": self.weights.as_ref().map(TensorFile::digest).transpose()?}))
    }
}
