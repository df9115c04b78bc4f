//! The design file: the authors' JSON, with everything but `texts` optional.

use std::collections::BTreeMap;
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};

use crate::encoding::read_text;
use crate::{Design, DesignError, Rect, Size, TextBox, Warning, nearest_names};

const VERSION: u32 = 1;
const KEYS: [&str; 8] = ["texts", "styles", "bbox", "bg_prompt", "size", "seed", "lang", "version"];
const STYLE_KEYS: [&str; 3] = ["color", "font-family", "lang"];

#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object with the key `texts`")]
struct File {
    version: Option<u32>,
    texts: Vec<String>,
    styles: Option<Vec<Option<Style>>>,
    bbox: Option<Vec<Option<Vec<f64>>>>,
    bg_prompt: Option<String>,
    size: Option<Vec<u32>>,
    seed: Option<u64>,
    lang: Option<String>,
    #[serde(flatten, skip_serializing)]
    unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(expecting = "a style, such as {\"color\": \"white\"}")]
struct Style {
    color: Option<String>,
    #[serde(rename = "font-family")]
    font: Option<String>,
    lang: Option<String>,
    #[serde(flatten, skip_serializing)]
    unknown: BTreeMap<String, IgnoredAny>,
}

impl Design {
    /// Reads a design file of up to 1 MiB, in UTF-8 or, with a byte order mark, UTF-16.
    pub fn open(path: impl AsRef<Path>) -> Result<(Self, Vec<Warning>), DesignError> {
        Self::from_json(&read_text(path.as_ref(), DesignError::Syntax)?)
    }

    /// Parses a design. Comments and trailing commas are allowed, and an unknown key is a warning.
    pub fn from_json(text: &str) -> Result<(Self, Vec<Warning>), DesignError> {
        // A missing comma could as well be a missing quote, so it is not guessed.
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let file: Option<File> = jsonc_parser::parse_to_serde_value(text, &options)
            .map_err(|error| DesignError::Syntax(error.to_string()))?;
        file.ok_or_else(|| DesignError::Syntax("it is empty".into()))?.into_design()
    }
}

/// As a design file.
impl Serialize for Design {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let style = |it: &TextBox| Style {
            color: it.color.map(|color| color.to_string()),
            font: it.font.clone(),
            lang: it.language.map(|language| language.to_string()),
            unknown: BTreeMap::new(),
        };
        let bbox = |it: &TextBox| it.rect.map(|Rect { left, top, width, height }| vec![left, top, width, height]);
        let file = File {
            version: Some(VERSION),
            texts: self.boxes.iter().map(|it| it.text.clone()).collect(),
            styles: Some(self.boxes.iter().map(style).map(Some).collect()),
            bbox: Some(self.boxes.iter().map(bbox).collect()),
            bg_prompt: Some(self.caption.clone()),
            size: self.size.map(|size| vec![size.width, size.height]),
            seed: Some(self.seed),
            lang: self.language.map(|language| language.to_string()),
            unknown: BTreeMap::new(),
        };
        file.serialize(serializer)
    }
}

impl File {
    fn into_design(self) -> Result<(Design, Vec<Warning>), DesignError> {
        if let Some(version) = self.version.filter(|&version| version != VERSION) {
            return Err(DesignError::Syntax(format!("it has version {version}, and this release reads {VERSION}")));
        }
        let (texts, styles) = (self.texts.len(), self.styles.unwrap_or_default());
        if styles.len() > texts {
            return Err(DesignError::Count { key: "styles", found: styles.len(), texts });
        }
        let rects = self.bbox.unwrap_or_else(|| vec![None; texts]);
        if rects.len() != texts {
            return Err(DesignError::Count { key: "bbox", found: rects.len(), texts });
        }
        let mut warnings: Vec<_> = unknown_keys(None, &self.unknown, &KEYS).collect();
        let (mut styles, mut boxes) = (styles.into_iter(), Vec::new());
        for ((text, rect), number) in self.texts.into_iter().zip(rects).zip(1..) {
            let style = styles.next().flatten().unwrap_or_default();
            warnings.extend(unknown_keys(Some(number), &style.unknown, &STYLE_KEYS));
            let in_this_box = |cause| DesignError::Style { number, cause: Box::new(cause) };
            let rect = rect.map(<[f64; 4]>::try_from).transpose().map_err(|_| DesignError::NotFour { number })?;
            boxes.push(TextBox {
                text,
                rect: rect.map(Rect::from),
                color: style.color.map(|color| color.parse()).transpose().map_err(in_this_box)?,
                font: style.font,
                language: style.lang.map(|language| language.parse()).transpose().map_err(in_this_box)?,
            });
        }
        let size = match self.size.as_deref() {
            None => None,
            Some(&[width, height]) => Some(Size::new(width, height)),
            Some(_) => return Err(DesignError::Syntax("`size` is not [width, height]".into())),
        };
        let language = self.lang.map(|language| language.parse()).transpose()?;
        let design =
            Design { caption: self.bg_prompt.unwrap_or_default(), boxes, size, seed: self.seed.unwrap_or(0), language };
        Ok((design, warnings))
    }
}

fn unknown_keys(
    number: Option<usize>,
    found: &BTreeMap<String, IgnoredAny>,
    known: &[&str],
) -> impl Iterator<Item = Warning> {
    let nearest = |key| nearest_names(key, known.iter().copied(), 1).concat();
    found.keys().map(move |key| Warning::UnknownKey { number, key: key.clone(), nearest: nearest(key) })
}
