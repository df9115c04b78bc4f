//! From readings to the benchmark's figures.

use glyph_data::Unit;
use glyph_design::Language;
use serde::{Deserialize, Serialize};

use crate::{BUCKETS, Score, mistakes};

const FORMAT: &str = "glyph-sdxl spelling 1";

/// What the judge made of one box.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoxReading {
    /// The design's text.
    pub wanted: String,
    /// From the image.
    pub read: String,
    /// From the same text, typeset.
    pub typeset: String,
}

/// What a poster took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// Seconds to draw it once,
    pub drawing: f64,
    /// and then to read it back and repair it.
    pub repairing: f64,
    /// Runs of the sampler after the first.
    pub redraws: usize,
}

/// One case, drawn and read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The case's.
    pub id: String,
    /// Its language's code.
    pub language: String,
    /// Its place among the [`BUCKETS`].
    pub bucket: usize,
    /// Changes if its image's file does.
    pub image: String,
    /// Why it has no image. It then scores 0.
    pub failure: Option<String>,
    /// In the design's order.
    pub boxes: Vec<BoxReading>,
    /// Zero for an image from elsewhere.
    pub cost: Cost,
}

impl Outcome {
    fn score(&self, reading: fn(&BoxReading) -> &str) -> Score {
        let unit = if ["zh", "ja", "ko"].contains(&self.language.as_str()) { Unit::Character } else { Unit::Word };
        let all = |part: fn(&BoxReading) -> &str| self.boxes.iter().map(part).collect::<Vec<_>>().join("\n");
        Score::new(&all(|it| &it.wanted), &all(reading), unit)
    }

    /// The image's.
    pub fn drawn(&self) -> Score {
        self.score(|it| &it.read)
    }

    fn is_exact(&self, reading: fn(&BoxReading) -> &str) -> bool {
        self.boxes.iter().all(|it| mistakes(&it.wanted, reading(it)) == 0)
    }
}

/// The figures of some posters. Each share is in per cent, and is a mean over posters.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many there are.
    pub posters: usize,
    /// Of the words or characters read, those that were wanted.
    pub precision: f64,
    /// Its 95% confidence interval.
    pub interval: [f64; 2],
    /// Of those wanted, those that were read.
    pub recall: f64,
    /// Their harmonic mean.
    pub f1: f64,
    /// Posters whose precision and recall are both 100.
    pub whole: f64,
    /// The judge's precision on the typeset text,
    pub ceiling: f64,
    /// and its recall.
    pub ceiling_recall: f64,
    /// How many posters it reads exactly when they are typeset, with their order, digits and symbols.
    pub legible: usize,
    /// Of those, the ones that it reads exactly as they were drawn.
    pub exact: Option<f64>,
}

/// Wilson's interval, for as many independent trials as would make the mean vary as it does over these posters.
fn interval(shares: &[f64]) -> [f64; 2] {
    const Z: f64 = 1.96;
    let count = shares.len() as f64;
    let mean = shares.iter().sum::<f64>() / count;
    let variance = shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let trials = if variance > 1e-12 { count * mean * (1.0 - mean) / variance } else { count };
    let half = Z * (mean * (1.0 - mean) / trials + (Z / trials / 2.0).powi(2)).sqrt();
    [-half, half].map(|side| 100.0 * ((mean + Z * Z / trials / 2.0 + side) / (1.0 + Z * Z / trials)).clamp(0.0, 1.0))
}

impl Summary {
    /// Nothing if there are no posters.
    fn of<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Option<Self> {
        let outcomes: Vec<_> = outcomes.collect();
        let drawn: Vec<_> = outcomes.iter().map(|it| it.drawn()).collect();
        let typeset: Vec<_> = outcomes.iter().map(|it| it.score(|it| &it.typeset)).collect();
        let mean = |scores: &[Score], share: fn(Score) -> f64| {
            100.0 * scores.iter().copied().map(share).sum::<f64>() / scores.len() as f64
        };
        let legible: Vec<_> = outcomes.iter().filter(|it| it.is_exact(|it| &it.typeset)).collect();
        let exact = legible.iter().filter(|it| it.is_exact(|it| &it.read)).count();
        (!outcomes.is_empty()).then(|| Self {
            posters: outcomes.len(),
            precision: mean(&drawn, Score::precision),
            interval: interval(&drawn.iter().map(|it| it.precision()).collect::<Vec<_>>()),
            recall: mean(&drawn, Score::recall),
            f1: mean(&drawn, Score::f1),
            whole: mean(&drawn, |score| f64::from(score.f1() == 1.0)),
            ceiling: mean(&typeset, Score::precision),
            ceiling_recall: mean(&typeset, Score::recall),
            legible: legible.len(),
            exact: (!legible.is_empty()).then(|| 100.0 * exact as f64 / legible.len() as f64),
        })
    }
}

/// A row of the paper's Table 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// A code, or `all`.
    pub language: &'static str,
    /// One for each of the [`BUCKETS`] that has posters.
    pub buckets: [Option<Summary>; BUCKETS.len()],
    /// All of them together.
    pub all: Summary,
}

/// A whole run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    format: &'static str,
    /// What drew the images.
    pub system: String,
    /// What read them.
    pub judge: String,
    /// Each language that has posters, and then all of them.
    pub rows: Vec<Row>,
    /// The sum over the posters.
    pub cost: Cost,
    /// Every poster.
    pub outcomes: Vec<Outcome>,
}

impl Report {
    /// Adds the outcomes up.
    pub fn new(system: String, judge: String, outcomes: Vec<Outcome>) -> Self {
        let row = |language: &'static str| {
            let own = || outcomes.iter().filter(|it| language == "all" || it.language == language);
            let buckets = std::array::from_fn(|bucket| Summary::of(own().filter(|it| it.bucket == bucket)));
            Some(Row { language, buckets, all: Summary::of(own())? })
        };
        let rows = Language::ALL.map(Language::code).into_iter().chain(["all"]).filter_map(row).collect();
        let cost = outcomes.iter().fold(Cost::default(), |sum, Outcome { cost, .. }| Cost {
            drawing: sum.drawing + cost.drawing,
            repairing: sum.repairing + cost.repairing,
            redraws: sum.redraws + cost.redraws,
        });
        Self { format: FORMAT, system, judge, rows, cost, outcomes }
    }

    /// The table as text, headings first.
    pub fn table(&self) -> Vec<Vec<String>> {
        let others = ["Precision", "95% interval", "Ceiling", "Recall", "F1", "Whole", "Exact"];
        let headings = [""].into_iter().chain(BUCKETS).chain(others).map(String::from).collect();
        let row = |Row { language, buckets, all }: &Row| {
            let cell = |it: &Option<Summary>| {
                it.as_ref().map_or("–".into(), |it| format!("{:.1} ({:.1})", it.precision, it.ceiling))
            };
            let figures = [all.ceiling, all.recall, all.f1, all.whole].map(|share| format!("{share:.1}"));
            let precision = [format!("{:.1}", all.precision), format!("{:.1}–{:.1}", all.interval[0], all.interval[1])];
            let exact = all.exact.map_or("–".into(), |share| format!("{share:.1} of {}", all.legible));
            [language.to_string()]
                .into_iter()
                .chain(buckets.iter().map(cell))
                .chain(precision)
                .chain(figures)
                .chain([exact])
                .collect()
        };
        [headings].into_iter().chain(self.rows.iter().map(row)).collect()
    }

    /// What must be said beside the table.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = vec![
            "Per cent, averaged over posters: by word, or by character in zh, ja and ko. The four lengths give precision, \
             with the judge's ceiling on typeset text in brackets."
                .into(),
            "Whole: no word missing or wrong. Exact: order, digits and symbols right too, of the posters that the judge \
             reads exactly when typeset."
                .into(),
            "Not comparable with the paper's Table 1: the judge and the prompts differ, and the embedded model is told \
             where each character goes. Text outside the boxes is not seen."
                .into(),
        ];
        let (Cost { drawing, repairing, redraws }, posters) = (self.cost, self.outcomes.len() as f64);
        if repairing > 0.0 {
            let (ratio, redraws) = ((drawing + repairing) / drawing, redraws as f64 / posters);
            notes.push(format!("With repair, a poster took {ratio:.2} times as long, and {redraws:.2} redraws. The same judge picked and graded."));
        }
        let failures = self.outcomes.iter().filter(|it| it.failure.is_some()).count();
        notes.extend(
            (failures > 0).then(|| format!("{failures} of the {posters} designs could not be drawn, and score 0.")),
        );
        notes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_perfect_score_still_has_an_interval() {
        // Wilson's for 25 of 25.
        let [low, high] = interval(&[1.0; 25]);
        assert!((low - 86.68).abs() < 0.01 && high > 99.999, "{low} {high}");
    }

    #[test]
    fn posters_are_averaged_and_left_out_text_costs_recall() {
        let outcome = |read: &str| Outcome {
            id: String::new(),
            language: "en".into(),
            bucket: 0,
            image: String::new(),
            failure: None,
            boxes: vec![BoxReading { wanted: "a b c d".into(), read: read.into(), typeset: "a b c d".into() }],
            cost: Cost::default(),
        };
        let report = Report::new(String::new(), String::new(), ["a b c d", "d c b a", "a b", ""].map(outcome).into());
        let all = &report.rows[1].all;
        assert_eq!([all.precision, all.recall, all.whole, all.ceiling], [75.0, 62.5, 50.0, 100.0]);
        assert_eq!((all.legible, all.exact), (4, Some(25.0)));
    }
}
