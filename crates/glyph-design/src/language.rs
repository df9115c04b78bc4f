use std::fmt;
use std::str::FromStr;

use unicode_script::{Script, UnicodeScript};

use crate::DesignError;

/// The ten languages of Glyph-SDXL-v2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// `en`
    English,
    /// `fr`
    French,
    /// `es`
    Spanish,
    /// `de`
    German,
    /// `pt`
    Portuguese,
    /// `it`
    Italian,
    /// `ru`
    Russian,
    /// `zh`
    Chinese,
    /// `ja`
    Japanese,
    /// `ko`
    Korean,
}

use Language::*;

impl Language {
    /// All of them, the seven with alphabets first.
    pub const ALL: [Self; 10] =
        [English, French, Spanish, German, Portuguese, Italian, Russian, Chinese, Japanese, Korean];

    /// Its two-letter code.
    pub fn code(self) -> &'static str {
        ["en", "fr", "es", "de", "pt", "it", "ru", "zh", "ja", "ko"][self as usize]
    }

    /// Its name in English, and its own.
    pub fn names(self) -> [&'static str; 2] {
        [
            ["English", "English"],
            ["French", "Français"],
            ["Spanish", "Español"],
            ["German", "Deutsch"],
            ["Portuguese", "Português"],
            ["Italian", "Italiano"],
            ["Russian", "Русский"],
            ["Chinese", "中文"],
            ["Japanese", "日本語"],
            ["Korean", "한국어"],
        ][self as usize]
    }

    /// The language that a text's script suggests. Latin letters suggest English, and Han without kana Chinese.
    pub fn of_script(text: &str) -> Self {
        let scripts = [
            (Script::Hangul, Korean),
            (Script::Hiragana, Japanese),
            (Script::Katakana, Japanese),
            (Script::Han, Chinese),
            (Script::Cyrillic, Russian),
        ];
        let used = scripts.into_iter().find(|(script, _)| text.chars().any(|character| character.script() == *script));
        used.map_or(English, |(_, language)| language)
    }
}

impl FromStr for Language {
    type Err = DesignError;

    /// A region, as in `pt-BR`, is allowed and ignored.
    fn from_str(text: &str) -> Result<Self, DesignError> {
        let code = text.trim().split(['-', '_']).next().unwrap_or_default();
        let language = Self::ALL.into_iter().find(|language| language.code().eq_ignore_ascii_case(code));
        language.ok_or_else(|| DesignError::Language(text.into()))
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.code())
    }
}
