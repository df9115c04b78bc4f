//! CLIP's byte-pair encoding, as the authors' versions of transformers do it without `ftfy`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use glyph_nn::ModelFolder;
use serde_json::{Value, json};
use tokenizers::{EncodeOptions, Tokenizer};

use crate::SdxlError;
use crate::files::read_config;

const START: &str = "<|startoftext|>";
const END: &str = "<|endoftext|>";
const PIECES: &str = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+";

/// One of SDXL's two tokenizers.
pub struct ClipTokenizer {
    bpe: Tokenizer,
    folder: PathBuf,
    start: usize,
    end: usize,
    padding: usize,
    vocabulary: usize,
}

impl ClipTokenizer {
    /// The length of a chunk, with its start and end tokens.
    pub const CHUNK: usize = 77;

    /// Reads a `tokenizer` folder, as any version of transformers saves it.
    pub fn open(folder: &ModelFolder) -> Result<Self, SdxlError> {
        let path = folder.file(&["vocab.json", "tokenizer.json"])?;
        let (vocabulary, merges) = if path.ends_with("vocab.json") {
            let merges = folder.file(&["merges.txt"])?;
            let text = std::fs::read(&merges).map_err(|error| SdxlError::file(&merges, error))?;
            let text = glyph_design::decode_text(&text).map_err(|error| SdxlError::file(&merges, error))?;
            let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("#version"));
            (read_config(&path, Value::Null)?, lines.collect())
        } else {
            let mut model = read_config::<Value>(&path, Value::Null)?.get("model").cloned().unwrap_or_default();
            let mut take = |key| model.get_mut(key).map(Value::take).unwrap_or_default();
            (serde_json::from_value(take("vocab")).map_err(|error| SdxlError::file(&path, error))?, take("merges"))
        };
        let specials: Value =
            read_config(&folder.file(&["special_tokens_map.json", "tokenizer_config.json"])?, Value::Null)?;
        let padding = specials["pad_token"].as_str().or(specials["pad_token"]["content"].as_str()).unwrap_or(END);
        Self::new(&folder.path(), vocabulary, merges, padding)
    }

    /// One that needs no files: it has CLIP's tokens for single bytes, and no merges.
    pub fn of_bytes() -> Self {
        // Byte-level BPE writes bytes as printable characters.
        let bytes = || ('!'..='~').chain('¡'..='¬').chain('®'..='\u{143}').map(String::from);
        let tokens = bytes().chain(bytes().map(|byte| byte + "</w>")).chain([START, END].map(String::from));
        Self::new(Path::new(""), tokens.zip(0..).collect(), json!([]), END).expect("it has every token")
    }

    fn new(folder: &Path, vocabulary: HashMap<String, usize>, merges: Value, padding: &str) -> Result<Self, SdxlError> {
        let id = |token: &str| {
            vocabulary
                .get(token)
                .copied()
                .ok_or_else(|| SdxlError::file(folder, format!("its vocabulary lacks {token}")))
        };

        // The second tokenizer pads with "!", and so reads each "!" of a caption as padding. The weights expect that.
        // The start and end tokens are not looked for, so a caption that spells one out stays text.
        let cut_out = json!({"id": id(padding)?, "content": padding, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false});
        let description = json!({
            "version": "1.0",
            "added_tokens": if padding == END { vec![] } else { vec![cut_out] },
            "normalizer": {"type": "Sequence", "normalizers": [
                {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": false, "lowercase": false},
                {"type": "NFC"},
                {"type": "Lowercase"},
            ]},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
                {"type": "Split", "pattern": {"Regex": PIECES}, "behavior": "Removed", "invert": true},
                {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false},
            ]},
            "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "unk_token": END, "end_of_word_suffix": "</w>"},
        });
        Ok(Self {
            bpe: tokenizers::from_str(&description.to_string()).map_err(|error| SdxlError::file(folder, error))?,
            folder: folder.into(),
            start: id(START)?,
            end: id(END)?,
            padding: id(padding)?,
            vocabulary: vocabulary.values().max().map_or(0, |last| last.saturating_add(1)),
        })
    }

    /// One more than its highest id.
    pub fn vocabulary(&self) -> usize {
        self.vocabulary
    }

    /// The id that ends a chunk.
    pub fn end(&self) -> usize {
        self.end
    }

    /// A caption's ids, however many, with no start or end.
    pub fn encode(&self, caption: &str) -> Result<Vec<usize>, SdxlError> {
        let encodings = self.bpe.encode(caption, &EncodeOptions::default()).wait();
        let encodings = encodings.map_err(|error| SdxlError::file(&self.folder, error))?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).map(|&id| id as usize).collect())
    }

    /// The chunks that so many ids need.
    pub fn chunks_for(ids: usize) -> usize {
        ids.div_ceil(Self::CHUNK - 2).max(1)
    }

    /// Spreads ids over `count` padded chunks, end to end.
    pub fn chunks(&self, ids: &[usize], count: usize) -> Vec<usize> {
        let parts = ids.chunks(Self::CHUNK - 2).chain(std::iter::repeat(&[][..])).take(count);
        let chunk = |part: &[usize]| {
            [&[self.start], part, &[self.end]].concat().into_iter().chain(std::iter::repeat(self.padding))
        };
        parts.flat_map(|part| chunk(part).take(Self::CHUNK)).collect()
    }
}
