//! A language, as its TOML file describes it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use glyph_augment::Edit;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::DataError;
use crate::error::InFile;
use crate::files::{parse_toml, read_text};

const VERSION: u32 = 1;
/// The paper draws its texts from this many of the commonest words.
const WORD_LIMIT: usize = 5000;

macro_rules! bundled {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../languages/", $name)))),*] };
}

const BUNDLED: [(&str, &str); 13] = bundled!(
    "en.toml" "fr.toml" "es.toml" "de.toml" "pt.toml" "it.toml" "ru.toml" "zh.toml" "ja.toml" "ko.toml"
    "zh-characters.txt" "ja-characters.txt" "ko-characters.txt"
);

/// What a language's spelling is scored by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Words.
    #[default]
    Word,
    /// Characters. There are then so many that words alone would not teach them all.
    Character,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "text in quotes, or { file = \"name.txt\" }")]
enum Source {
    Text(String),
    File { file: PathBuf },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    version: Option<u32>,
    code: String,
    words: Source,
    characters: Option<Source>,
    #[serde(default)]
    punctuation: String,
    #[serde(default)]
    blocked: String,
    spaces: Option<bool>,
    edits: Option<Vec<Edit>>,
    #[serde(default)]
    fonts: Vec<PathBuf>,
    #[serde(default)]
    avoid_fonts: Vec<String>,
    ocr: Option<String>,
    #[serde(default)]
    unit: Unit,
}

/// All that is needed to write and misspell texts in one language.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Language {
    /// Such as `en`.
    pub code: String,
    /// At most 5,000, commonest first.
    pub words: Vec<String>,
    /// Its graphemes, capitals included, in order.
    pub characters: Vec<String>,
    /// What may follow a word.
    pub punctuation: Vec<String>,
    /// Whether there are spaces between words.
    pub spaces: bool,
    /// How its hard negatives are made.
    pub edits: Vec<Edit>,
    /// Font files and folders. If there are any, no other font draws this language.
    pub fonts: Vec<PathBuf>,
    /// A font whose name has one of these is not used.
    pub avoid_fonts: Vec<String>,
    /// Tesseract's pack.
    pub ocr: Option<String>,
    /// What its spelling is scored by.
    pub unit: Unit,
    blocked: Vec<String>,
}

fn graphemes(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().flat_map(|word| word.graphemes(true)).map(String::from)
}

impl Language {
    /// One of the ten, by its code.
    pub fn bundled(code: &str) -> Option<Self> {
        let read = |path: &Path| {
            let found = BUNDLED.iter().find(|(name, _)| path.to_string_lossy().eq_ignore_ascii_case(name));
            found.map(|(_, text)| text.to_string()).ok_or_else(|| DataError::file(path, "it is not bundled"))
        };
        Self::parse(format!("{code}.toml").as_ref(), read).ok()
    }

    /// Reads a language's file. The paths in it start from its folder.
    pub fn open(path: &Path) -> Result<Self, DataError> {
        Self::parse(path, read_text)
    }

    fn parse(path: &Path, read: impl Fn(&Path) -> Result<String, DataError>) -> Result<Self, DataError> {
        let file: File = parse_toml(&read(path)?).in_file(path)?;
        if let Some(version) = file.version.filter(|&version| version != VERSION) {
            return Err(DataError::file(path, format!("it has version {version}, and this release reads {VERSION}")));
        }
        let folder = path.parent().unwrap_or(path);
        let load = |source| match source {
            Source::Text(text) => Ok(text.nfc().collect::<String>()),
            Source::File { file } => read(&folder.join(file)).map(|text| text.nfc().collect()),
        };
        let (words, characters) = (load(file.words)?, file.characters.map(load).transpose()?);
        // A list often has a count beside each word.
        let words: Vec<_> = words.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).collect();
        let characters = characters.unwrap_or_else(|| words[..words.len().min(WORD_LIMIT)].join(" "));
        let both_cases: String =
            [characters.to_lowercase(), characters.to_uppercase(), characters].join(" ").nfc().collect();
        let mut language = Self {
            code: file.code.trim().to_lowercase(),
            words: Vec::new(),
            characters: graphemes(&both_cases).collect::<BTreeSet<_>>().into_iter().collect(),
            punctuation: graphemes(&file.punctuation).collect(),
            spaces: file.spaces.unwrap_or(true),
            edits: file.edits.unwrap_or(Edit::ALPHABETIC.into()),
            fonts: file.fonts.iter().map(|fonts| folder.join(fonts)).collect(),
            avoid_fonts: file.avoid_fonts,
            ocr: file.ocr,
            unit: file.unit,
            blocked: file.blocked.split_whitespace().map(str::to_lowercase).collect(),
        };
        language.set_words(words).in_file(path)?;
        Ok(language)
    }

    /// Keeps the first 5,000 that are made of the language's characters, and are not blocked.
    pub(crate) fn set_words<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) -> Result<(), &'static str> {
        let (known, mut seen) =
            (self.characters.iter().flat_map(|it| it.chars()).collect::<HashSet<_>>(), HashSet::new());
        let usable = |&word: &&'a str| {
            let lower = word.to_lowercase();
            word.chars().all(|character| known.contains(&character))
                && !self.blocked.iter().any(|blocked| lower.starts_with(blocked))
                && seen.insert(word)
        };
        self.words = words.into_iter().filter(usable).take(WORD_LIMIT).map(String::from).collect();
        if self.words.is_empty() { Err("it has no words that are made of the language's characters") } else { Ok(()) }
    }
}
