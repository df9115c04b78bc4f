//! A judge, put to work on a design's boxes.

use std::sync::LazyLock;

use glyph_design::{Area, Language, PlacedBox, Size};
use image::RgbImage;
use unicode_script::{Script, UnicodeScript};

use crate::typesetter::typeset;
use crate::{Judge, OcrError, Tesseract, lines_in};

/// Reads boxes back. Several threads may use one at once.
pub struct Reader(Box<dyn Judge>);

impl Reader {
    /// With a judge of your own.
    pub fn new(judge: impl Judge + 'static) -> Self {
        Self(Box::new(judge))
    }

    /// With the installed Tesseract.
    pub fn tesseract() -> Result<Self, OcrError> {
        Tesseract::find().map(Self::new)
    }

    /// The judge's.
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// Fails if the judge lacks a language that these need.
    pub fn check(&self, boxes: &[PlacedBox]) -> Result<(), OcrError> {
        boxes.iter().flat_map(languages).try_for_each(|language| self.0.check(language))
    }

    /// What an area of a picture says, line by line. The box only chooses the languages.
    pub fn read(&self, picture: &RgbImage, area: Area, placed: &PlacedBox) -> Result<String, OcrError> {
        let languages = languages(placed);
        let square = matches!(languages[0], Language::Chinese | Language::Japanese | Language::Korean);
        let lines = lines_in(picture, area, square).into_iter().map(|line| self.0.read(&line, &languages));
        Ok(lines.collect::<Result<Vec<_>, _>>()?.join("\n"))
    }

    /// What the judge makes of the box when it is typeset, which is the best that can be expected of it. That is
    /// nothing if the bundled fonts lack a character.
    pub fn read_typeset(&self, placed: &PlacedBox, canvas: Size) -> Result<String, OcrError> {
        let read = |page: RgbImage| self.read(&page, Area::whole(page.dimensions().into()), placed);
        typeset(placed, canvas).map_or(Ok(String::new()), read)
    }
}

/// The box's language if that has its letters, and otherwise the first that does.
fn languages(placed: &PlacedBox) -> Vec<Language> {
    use Language::*;
    static LATIN: LazyLock<Vec<String>> = LazyLock::new(|| {
        let bundled = Language::ALL[..6].iter().filter_map(|it| glyph_data::Language::bundled(it.code()));
        bundled.map(|language| language.characters.concat()).collect()
    });
    let (stated, latin) = (placed.language, || placed.text.chars().filter(|it| it.script() == Script::Latin));
    match Language::of_script(&placed.text) {
        English if latin().next().is_none() => vec![stated],
        English => {
            let has_all = |it: &Language| {
                LATIN.get(*it as usize).is_some_and(|all| latin().all(|it| it.is_ascii() || all.contains(it)))
            };
            let fallback = if (stated as usize) < LATIN.len() { stated } else { English };
            vec![[stated].into_iter().chain(Language::ALL).find(has_all).unwrap_or(fallback)]
        }
        // Han without kana could be either.
        Chinese if stated == Japanese => vec![Japanese],
        script @ (Russian | Korean) if latin().next().is_some() => vec![script, English],
        script => vec![script],
    }
}
