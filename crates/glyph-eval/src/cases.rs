//! The benchmark's designs. Their texts and captions are model-written, and their layouts and colours come from a hash.

use std::ops::Range;

use glyph_design::{Color, Design, DesignError, Estimate, Language, Measure, TextBox};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

/// The lengths of a poster's text in characters, spaces included.
pub const BUCKETS: [&str; 4] = ["≤20", "21–50", "51–100", "≥101"];

macro_rules! texts {
    ($($code:literal)*) => { [$(include_str!(concat!("../benchmark/", $code, ".txt"))),*] };
}

/// In the order of the languages. A line is a caption and its boxes' texts, with ` | ` between them.
const TEXTS: [&str; 10] = texts!("en" "fr" "es" "de" "pt" "it" "ru" "zh" "ja" "ko");
/// Backgrounds, and text colours that read well on all of them.
const SCHEMES: [([&str; 8], [&str; 6]); 2] = [
    (
        ["navy", "blue", "teal", "green", "red", "purple", "brown", "black"],
        ["white", "ivory", "lightyellow", "lightcyan", "mistyrose", "yellow"],
    ),
    (
        ["light blue", "mint", "yellow", "gold", "orange", "pink", "cream", "white"],
        ["black", "navy", "maroon", "darkgreen", "indigo", "darkslategray"],
    ),
];
/// The heights that text keeps between, and its least size: 18 pixels of 512.
const BAND: Range<f64> = 0.15..0.77;
const LEAST_SIZE: f64 = 0.035;
const GAP: f64 = 0.016;

/// One poster to draw and read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Case {
    /// Such as `fr-007`. Its files are named by it.
    pub id: String,
    /// What it is counted under.
    pub language: Language,
    /// It names no font and no size, so any model can draw it.
    pub design: Design,
}

impl Case {
    /// The 1,000 of the benchmark.
    pub fn benchmark() -> Vec<Self> {
        let of = |(language, lines): (Language, &'static str)| {
            lines.lines().zip(1..).map(move |(line, number)| {
                let parts: Vec<_> = line.split(" | ").collect();
                Self::new(language, number, parts[0], &parts[1..])
            })
        };
        Language::ALL.into_iter().zip(TEXTS).flat_map(of).collect()
    }

    /// Other texts, laid out in the same way: `{"images": [{"language": "fr", "texts": ["…"]}]}`.
    pub fn from_json(text: &str) -> Result<Vec<Self>, DesignError> {
        #[derive(Deserialize)]
        struct File {
            images: Vec<Image>,
        }
        #[derive(Deserialize)]
        struct Image {
            language: String,
            texts: Vec<String>,
        }
        let file: File = serde_json::from_str(text).map_err(|error| DesignError::Syntax(error.to_string()))?;
        let mut counts = [0; Language::ALL.len()];
        let case = |Image { language, texts }: &Image| {
            let language: Language = language.parse()?;
            counts[language as usize] += 1;
            let texts: Vec<_> = texts.iter().map(String::as_str).collect();
            if texts.is_empty() {
                return Err(DesignError::NoText { number: 1 });
            }
            Ok(Self::new(language, counts[language as usize], "A plain poster", &texts))
        };
        file.images.iter().map(case).collect()
    }

    /// Its place in [`BUCKETS`].
    pub fn bucket(&self) -> usize {
        let characters: usize = self.design.boxes.iter().map(|it| it.text.chars().count()).sum();
        [20, 50, 100].partition_point(|&most| most < characters)
    }

    fn new(language: Language, number: usize, caption: &str, texts: &[&str]) -> Self {
        let (id, mut draws) = (format!("{language}-{number:03}"), 0);
        // A hash, unlike a library's generator, will never change.
        let mut between = |low: f64, high: f64| {
            draws += 1;
            low + (high - low) * (xxh3_64(format!("{id} {draws}").as_bytes()) >> 11) as f64 / (1_u64 << 53) as f64
        };
        let (grounds, inks) = SCHEMES[between(0.0, 2.0) as usize];
        let ground = grounds[between(0.0, grounds.len() as f64) as usize];
        let mut design = Design::new(format!("{caption}, on a {ground} background")).seed(between(0.0, 1e6) as u64);
        design.language = Some(language);
        for (text, rect) in texts.iter().zip(lay_out(texts, &mut between)) {
            let mut text_box = TextBox::new(*text).at(rect.map(|fraction| (fraction * 1e3).round() / 1e3));
            text_box.color = inks[between(0.0, inks.len() as f64) as usize].parse::<Color>().ok();
            design = design.text(text_box);
        }
        Self { id, language, design }
    }
}

/// Stacks boxes of various widths and text sizes, the first as a title, and shrinks them until they fit.
fn lay_out(texts: &[&str], between: &mut impl FnMut(f64, f64) -> f64) -> Vec<[f64; 4]> {
    let wish = |index| (if index == 0 { between(0.06, 0.16) } else { between(0.04, 0.07) }, between(0.74, 0.9));
    let wishes: Vec<_> = (0..texts.len()).map(wish).collect();
    let heights = |shrink: f64| {
        let height = |(text, &(size, width)): (&&str, &(f64, f64))| {
            let size = LEAST_SIZE.max(size * shrink);
            let ems = |line: &str| f64::from(line.chars().map(|it| Estimate.advance(it)).sum::<f32>());
            // Bold letters are wider than the estimate, and wrapping wastes some of each line.
            1.2 * size * text.lines().map(|line| (1.2 * ems(line) * size / width).ceil().max(1.0)).sum::<f64>()
        };
        texts.iter().zip(&wishes).map(height).collect::<Vec<_>>()
    };
    let spare = |heights: &[f64]| BAND.end - BAND.start - heights.iter().map(|height| height + GAP).sum::<f64>();
    let fitting = (0..40).map(|step| heights(0.96_f64.powi(step))).find(|heights| spare(heights) >= 0.0);
    let heights = fitting.unwrap_or_else(|| heights(0.0));
    let mut top = (BAND.start + spare(&heights) * between(0.3, 0.7)).max(0.0);
    let place = |(height, (_, width)): (f64, (f64, f64))| {
        top += height + GAP;
        [(1.0 - width) * between(0.3, 0.7), top - height - GAP / 2.0, width, height]
    };
    heights.into_iter().zip(wishes).map(place).collect()
}
