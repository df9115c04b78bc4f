//! What reads a picture's text.

use glyph_design::Language;
use image::RgbImage;

/// Nothing could be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OcrError {
    /// The program is not there, or is too old.
    #[error(
        "reading text back needs Tesseract 5; install it with `apt-get install tesseract-ocr` or `brew install tesseract`"
    )]
    NoTesseract,
    /// It lacks this language pack.
    #[error(
        "Tesseract lacks the pack {0}; install it with `apt-get install tesseract-ocr-{package}` or `brew install tesseract-lang`",
        package = .0.replace('_', "-")
    )]
    NoPack(String),
    /// It ran and failed.
    #[error("the judge failed: {0}")]
    Failed(String),
}

impl From<std::io::Error> for OcrError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// An OCR engine. It is told the languages, and never the text that is expected.
pub trait Judge: Send + Sync {
    /// Its name and version, for reports.
    fn name(&self) -> String;

    /// Fails if it could not read a language, so that nothing is drawn in vain.
    fn check(&self, language: Language) -> Result<(), OcrError>;

    /// Reads one line, which is cut out close to its ink. The first language is the main one.
    fn read(&self, line: &RgbImage, languages: &[Language]) -> Result<String, OcrError>;
}
