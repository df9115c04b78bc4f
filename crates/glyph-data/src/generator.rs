//! Glyph images and design images. Sample `i` depends only on the settings and `i`.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use glyph_augment::Variation;
use glyph_design::{Color, DesignError, Rect, Size, TableColor};
use image::RgbImage;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::backgrounds::Backgrounds;
use crate::layouts::{Layouts, Slot, allowances, snug};
use crate::mixture::{MIXED, Mixture, Script};
use crate::wording::{Length, word_of, write};
use crate::{Annotation, DataError, Font, Lettering, Sample, Style};

/// The texts and fonts that are tried for one box.
const ATTEMPTS: usize = 100;

/// What is behind the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Black, for aligning the glyph encoder.
    #[default]
    Glyphs,
    /// A picture with a caption, for training the diffusion model.
    Designs,
}

impl Kind {
    pub(crate) fn usual_size(self) -> Size {
        if self == Self::Glyphs { Size::new(224, 224) } else { Size::new(1024, 1024) }
    }
}

/// What samples are made of. The defaults need no files.
#[derive(Clone, Debug, Default)]
pub struct DataSettings {
    /// Glyph images or design images.
    pub kind: Kind,
    /// Chooses the samples.
    pub seed: u64,
    /// From 28 to 2048 a side; by default 224×224 for glyph images, and 1024×1024 for designs.
    pub size: Option<Size>,
    /// In place of layouts, one word of so few to so many characters, in a box that it fills.
    pub lengths: Option<[usize; 2]>,
    /// Codes, `mixed`, or languages' files, each perhaps followed by `:SHARE`. By default the paper's mixture.
    pub languages: Vec<String>,
    /// Font files and folders, in place of the bundled fonts.
    pub fonts: Vec<PathBuf>,
    /// The `data` folder of the Python package wordfreq, in place of the languages' own words.
    pub wordfreq: Option<PathBuf>,
    /// A folder of English design files, in place of generated layouts.
    pub layouts: Option<PathBuf>,
    /// A dataset of captioned pictures, in place of generated backgrounds.
    pub backgrounds: Option<PathBuf>,
}

/// An endless set of samples. Several threads may draw from it.
pub struct Generator {
    seed: u64,
    size: Size,
    pub(crate) mixture: Mixture,
    pub(crate) layouts: Layouts,
    pub(crate) backgrounds: Backgrounds,
}

#[derive(Clone)]
struct FilledBox<'a> {
    rect: Rect,
    script: &'a Script,
    text: String,
    font: &'a Font,
    /// Of that text in that font.
    lettering: Rc<Lettering>,
    color: Color,
    /// The most bytes in a negative.
    allowance: usize,
}

impl Generator {
    /// The most negatives of one sample.
    pub const NEGATIVE_LIMIT: usize = 63;

    /// Reads and checks every file that the settings name, except for the pixels of backgrounds.
    pub fn new(settings: &DataSettings) -> Result<Self, DataError> {
        let size = Self::check_size(settings.size.unwrap_or(settings.kind.usual_size()));
        let size = size.map_err(|error| DataError::Settings(error.to_string()))?;
        let backgrounds = match (settings.kind, &settings.backgrounds) {
            (Kind::Glyphs, None) => Backgrounds::Black,
            (Kind::Glyphs, Some(_)) => return Err(DataError::Settings("glyph images have no backgrounds".into())),
            (Kind::Designs, None) => Backgrounds::scenes(),
            (Kind::Designs, Some(path)) => Backgrounds::pictures(path)?,
        };
        let layouts = match (&settings.layouts, settings.lengths) {
            (None, None) => Layouts::Generated,
            (Some(path), None) => Layouts::open(path, size)?,
            (None, Some([least, most])) if 1 <= least && least <= most && most <= 32 => Layouts::OneWord([least, most]),
            _ => {
                return Err(DataError::Settings(
                    "`lengths` must rise, from 1 to 32, and goes without `layouts`".into(),
                ));
            }
        };
        Ok(Self { seed: settings.seed, size, mixture: Mixture::new(settings)?, layouts, backgrounds })
    }

    pub(crate) fn check_size(size: Size) -> Result<Size, DesignError> {
        size.within(28..=2048)
    }

    /// Sample `index`, followed by hard negatives in which every box has another spelling, or font, or colour.
    pub fn group(&self, index: u64, negatives: usize) -> Result<Vec<Sample>, DataError> {
        if negatives > Self::NEGATIVE_LIMIT {
            return Err(DataError::Settings(format!("a sample has at most {} negatives", Self::NEGATIVE_LIMIT)));
        }
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(index);
        let (script, slots) = (self.mixture.draw(&mut random), self.layouts.draw(self.size, &mut random));
        let (background, caption) = self.backgrounds.draw(self.size, &mut random)?;
        let fill = |(slot, allowance)| self.fill(script, slot, allowance, &background, &mut random);
        let boxes: Vec<_> = slots.iter().zip(allowances(&slots)).map(fill).collect::<Result<_, _>>()?;

        // Where one kind of change has too few variants, another takes its place.
        let kinds = [Variation::draw(&mut random), Variation::Text, Variation::Color, Variation::Font];
        let varied = kinds.into_iter().find_map(|variation| {
            boxes
                .iter()
                .map(|it| self.vary(it, variation, negatives, &background, &mut random))
                .collect::<Option<Vec<_>>>()
        });
        let varied = varied.ok_or_else(|| {
            DataError::Settings(format!(
                "sample {index}: there are not {negatives} different negatives of it; ask for fewer"
            ))
        })?;
        let lang = script.map_or(MIXED, |script| &script.language.code);
        let negative = |number: usize| varied.iter().map(|variants| variants[number].clone()).collect();
        let versions = [boxes].into_iter().chain((0..negatives).map(negative));
        let mut group: Vec<_> = versions.map(|boxes| self.render(boxes, background.clone(), &caption, lang)).collect();
        group[1..].iter_mut().for_each(|sample| sample.annotation.is_negative = true);
        Ok(group)
    }

    /// Sample `index`.
    pub fn sample(&self, index: u64) -> Result<Sample, DataError> {
        Ok(self.group(index, 0)?.remove(0))
    }

    fn fill<'a>(
        &'a self,
        script: Option<&'a Script>,
        slot: &Slot,
        allowance: usize,
        background: &RgbImage,
        random: &mut impl Rng,
    ) -> Result<FilledBox<'a>, DataError> {
        let any = |random: &mut _| self.mixture.scripts.choose(random).expect("a mixture has a language");
        let (mixed, script) = (script.is_none(), script.unwrap_or_else(|| any(random)));
        // A negative needs room to grow.
        let length = Length { graphemes: slot.graphemes, bytes: allowance - allowance.min(36) / 3 };
        let readable = self.backgrounds.readable_colors(background, slot.rect);
        let own = slot.color.map(|color| TableColor::nearest(color).color()).filter(|color| readable.contains(color));
        let color = own.unwrap_or_else(|| *readable.choose(random).expect("the best colour is always kept"));
        let one_word = matches!(self.layouts, Layouts::OneWord(_));
        let attempt = |attempt: usize| {
            // An English design needs no translation into English, if a font has its characters.
            let english = slot.text.clone().filter(|text| script.language.code == "en" && text.len() <= length.bytes);
            let text = english.filter(|_| attempt < ATTEMPTS / 2).unwrap_or_else(|| {
                if one_word {
                    return word_of(&script.language, slot.graphemes, random);
                }
                let second = if mixed && random.random_bool(0.3) { any(random) } else { script };
                write(&[&script.language, &script.language, &second.language], length, random)
            });
            let font = script.fonts.choose(random)?;
            let lettering = Lettering::new(font, &text)?;
            let rect = if one_word { snug(slot.rect, &lettering, self.size, random) } else { slot.rect };
            Some(FilledBox { rect, script, text, font, lettering: lettering.into(), color, allowance })
        };
        (0..ATTEMPTS).find_map(attempt).ok_or_else(|| {
            DataError::Fonts(format!("the fonts for {} lack its characters, or draw them blank", script.language.code))
        })
    }

    /// `count` different variants of a box.
    fn vary<'a>(
        &self,
        original: &FilledBox<'a>,
        variation: Variation,
        count: usize,
        background: &RgbImage,
        random: &mut impl Rng,
    ) -> Option<Vec<FilledBox<'a>>> {
        let FilledBox { script, text, font, .. } = original;
        let variants: Vec<_> = match variation {
            _ if count == 0 => Vec::new(),
            Variation::Text => {
                let mut drawable = Vec::new();
                let usable = |text: &str| {
                    let lettering = (text.len() <= original.allowance).then(|| Lettering::new(font, text)).flatten();
                    lettering
                        .map(|it| drawable.push(FilledBox { text: text.into(), lettering: it.into(), ..*original }))
                        .is_some()
                };
                script.negatives(text, count, usable, random)?;
                drawable
            }
            Variation::Font => {
                let mut fonts: Vec<_> = script.fonts.iter().filter(|other| other.name() != font.name()).collect();
                fonts.shuffle(random);
                let in_font = |font: &'a Arc<Font>| {
                    Some(FilledBox { font, lettering: Lettering::new(font, text)?.into(), ..original.clone() })
                };
                fonts.into_iter().filter_map(in_font).take(count).collect()
            }
            Variation::Color => {
                let (mut colors, mut taken) =
                    (self.backgrounds.readable_colors(background, original.rect), vec![original.color]);
                colors.shuffle(random);
                for color in colors {
                    if taken.len() <= count && taken.iter().all(|other| other.differs_visibly(color)) {
                        taken.push(color);
                    }
                }
                taken[1..].iter().map(|&color| FilledBox { color, ..original.clone() }).collect()
            }
        };
        (variants.len() == count).then_some(variants)
    }

    fn render(&self, boxes: Vec<FilledBox>, mut image: RgbImage, caption: &str, lang: &str) -> Sample {
        let mut annotation = Annotation { caption: caption.into(), lang: lang.into(), ..Annotation::default() };
        for FilledBox { rect, script, text, font, lettering, color, .. } in boxes {
            lettering.draw(&mut image, rect.pixels(self.size), color);
            let (color, font, lang) = (color.to_string(), font.name().into(), script.language.code.clone());
            annotation.texts.push(text);
            annotation.styles.push(Style { color, font, lang });
            annotation.bbox.push([rect.left, rect.top, rect.width, rect.height]);
        }
        Sample { image, annotation }
    }
}
