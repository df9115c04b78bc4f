//! Where a glyph encoder and what goes with it are kept: the authors' folder, or the file that training writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use glyph_nn::{ModelFolder, TensorFile, WeightsError};
use serde_json::{Map, Value};

use crate::FontTable;

const FORMAT: &str = "glyph-sdxl glyph 1";
const AUTHORS_TABLE: &str = "assets/multilingual_10-lang_idx.json";

/// A group of tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The encoder.
    Byt5,
    /// Its way into SDXL.
    Mapper,
    /// SDXL's LoRA.
    Lora,
}

impl Part {
    /// What its tensors' names start with in our file, before a dot.
    pub fn prefix(self) -> &'static str {
        ["byt5", "mapper", "unet"][self as usize]
    }

    /// Only this part of a file of ours, under its own names.
    pub fn taken_from(self, file: TensorFile) -> TensorFile {
        file.under(&format!("{}.", self.prefix()))
    }

    /// Gives a file that holds only this part the names of ours.
    pub fn prefixed(self, file: TensorFile) -> TensorFile {
        file.renamed(|name| format!("{}.{name}", self.prefix()))
    }
}

/// A font table, and the tensors that were trained with it.
#[derive(Clone)]
pub struct GlyphFiles {
    /// The fonts that the encoder has tokens for.
    pub fonts: FontTable,
    path: PathBuf,
    ours: Option<TensorFile>,
}

/// An encoder under the authors' names: theirs, one from their pretraining, or that of a T5 as transformers saves it.
pub(crate) fn encoder_of(file: TensorFile) -> TensorFile {
    let file = file.renamed(|name| name.strip_prefix("module.text_tower.").unwrap_or(&name).into());
    let file = file.renamed(|name| if name == "shared.weight" { "encoder.embed_tokens.weight".into() } else { name });
    if file.any_shape("encoder.embed_tokens.weight").is_some() { file.under("encoder.") } else { file }
}

impl GlyphFiles {
    /// `path` is the authors' folder, a run's folder, or the model in it. No tensor is read.
    pub fn open(path: &Path) -> Result<Self, WeightsError> {
        let model = if path.is_file() { path.into() } else { path.join("model.safetensors") };
        if model.exists() && !Self::is_the_authors(path) {
            return Self::of(TensorFile::open(&model)?);
        }
        let table = path.join(AUTHORS_TABLE);
        let names: Map<String, Value> =
            glyph_design::read_json(&table).map_err(|error| WeightsError::file(&table, error))?;
        Ok(Self { fonts: FontTable::of_names(names.into_iter().map(|(name, _)| name)), path: path.into(), ours: None })
    }

    /// Whether a folder has their font table.
    pub fn is_the_authors(folder: &Path) -> bool {
        folder.join(AUTHORS_TABLE).exists()
    }

    /// Whether a file says that it has some version of our format.
    pub fn is_ours(file: &TensorFile) -> bool {
        file.metadata("format").is_some_and(|format| format.starts_with(FORMAT.trim_end_matches(char::is_numeric)))
    }

    /// A file that training wrote.
    pub fn of(file: TensorFile) -> Result<Self, WeightsError> {
        let path = file.path().to_path_buf();
        if file.metadata("format") != Some(FORMAT) {
            let found =
                file.metadata("format").map_or("it names no format".into(), |it| format!("its format is {it:?}"));
            return Err(WeightsError::file(&path, format!("{found}, and a glyph encoder's is {FORMAT:?}")));
        }
        let fonts = serde_json::from_str(file.metadata("fonts").unwrap_or_default());
        Ok(Self {
            fonts: fonts.map_err(|error| WeightsError::file(&path, format!("its fonts: {error}")))?,
            path,
            ours: Some(file),
        })
    }

    /// The metadata of such a file.
    pub fn metadata(fonts: &FontTable) -> HashMap<String, String> {
        let fonts = serde_json::to_string(fonts).expect("a font table is plain data");
        HashMap::from([("format".into(), FORMAT.into()), ("fonts".into(), fonts)])
    }

    /// Whether the part has been trained yet.
    pub fn has(&self, part: Part) -> bool {
        self.ours.as_ref().is_none_or(|file| file.names().any(|name| name.split('.').next() == Some(part.prefix())))
    }

    /// A part's tensors, under the authors' names.
    pub fn part(&self, part: Part) -> Result<TensorFile, WeightsError> {
        if !self.has(part) {
            return Err(WeightsError::file(
                &self.path,
                "it has not been trained with SDXL; `train diffusion` does that",
            ));
        }
        if let Some(file) = &self.ours {
            return Ok(part.taken_from(file.clone()));
        }
        // The authors' attention block has no weights of its own, so its file may be absent but must not hold any.
        let inserted = self.path.join("checkpoints/unet_inserted_attn.pt");
        if part == Part::Lora && inserted.exists() {
            TensorFile::open(&inserted)?.check(&Default::default())?;
        }
        let file = TensorFile::open(&self.checkpoint(part)?)?;
        Ok(if part == Part::Byt5 { encoder_of(file) } else { file })
    }

    /// The authors' file, or its safetensors repack. Those of the encoder go by several names.
    fn checkpoint(&self, part: Part) -> Result<PathBuf, WeightsError> {
        let (folder, stem) = (self.path.join("checkpoints"), ["byt5_model", "byt5_mapper", "unet_lora"][part as usize]);
        let is_repack =
            |name: &String| name.starts_with("byt5") && name.ends_with(".safetensors") && !name.contains("mapper");
        let names =
            folder.read_dir().into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
        let repack = names.filter(is_repack).min().filter(|_| part == Part::Byt5);
        let [archive, safe] = ["pt", "safetensors"].map(|extension| format!("{stem}.{extension}"));
        ModelFolder::open(&self.path)?.at("checkpoints").file(&[&archive, &safe, repack.as_ref().unwrap_or(&safe)])
    }

    /// Every tensor, under our names.
    pub fn all(&self) -> Result<Vec<TensorFile>, WeightsError> {
        match &self.ours {
            Some(file) => Ok(vec![file.clone()]),
            None => {
                [Part::Byt5, Part::Mapper, Part::Lora].map(|it| Ok(it.prefixed(self.part(it)?))).into_iter().collect()
            }
        }
    }
}
