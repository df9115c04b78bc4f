//! Reading a poster back, and repairing the boxes that are wrong.

use std::ops::ControlFlow;

use glyph_eval::mistakes;
use serde::Serialize;

use crate::record::{REDRAW_LIMIT, Redraw};
use crate::redraw::next_seed;
use crate::{Design, Error, Pipeline, Poster, Progress, Reader, RgbImage, Size};

/// What reading a box showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The judge read exactly its text.
    Correct,
    /// It did not, in any attempt.
    Wrong,
    /// It did not, and misreads the typeset text too, so the box was not drawn again.
    Unverifiable,
}

/// One box, read back.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// The design's text.
    pub wanted: String,
    /// What the judge read in the attempt that was kept.
    pub read: String,
    /// How often it was drawn, the first time included.
    pub attempts: usize,
    /// Order, digits and symbols count.
    pub verdict: Verdict,
}

/// A judge, and how often a box may be drawn to satisfy it.
pub struct Verifier {
    pub(crate) reader: Reader,
    pub(crate) attempts: usize,
}

impl Verifier {
    /// The usual number of attempts.
    pub const ATTEMPTS: usize = 4;

    /// The installed Tesseract, and the usual attempts.
    pub fn tesseract() -> Result<Self, Error> {
        Self::new(Reader::tesseract()?, Self::ATTEMPTS)
    }

    /// `attempts` is from 1, which only reads, to 20.
    pub fn new(reader: Reader, attempts: usize) -> Result<Self, Error> {
        match attempts {
            1..=20 => Ok(Self { reader, attempts }),
            _ => Err(Error::Options("attempts must be from 1 to 20".into())),
        }
    }

    /// Fails if the judge lacks one of a design's languages. Ask before a long run.
    pub fn check(&self, design: &Design) -> Result<(), Error> {
        Ok(self.reader.check(&design.place(Size::new(1024, 1024), &mut Vec::new())?)?)
    }
}

impl Pipeline {
    /// Reads each box of a poster that this model drew, draws the wrong ones again with new noise, and keeps the best
    /// attempt at each. The result's [`readings`](Poster::readings) say how that went.
    pub fn verify(
        &self,
        poster: Poster,
        Verifier { reader, attempts }: &Verifier,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Poster, Error> {
        let Poster { mut image, mut record, warnings, .. } = poster;
        self.made(&record, &record.options())?;
        if Size::from(image.dimensions()) != record.size() {
            return Err(Error::Record("the poster is no longer of its design's size".into()));
        }
        let (placed, boxes) = (record.design.place(record.size(), &mut Vec::new())?, self.boxes(&record)?);
        let read = |image: &RgbImage, index: usize| reader.read(image, boxes.areas[index], &placed[index]);
        let faults = |index: usize, read: &str| mistakes(&placed[index].text, read);

        let mut readings = Vec::new();
        for (index, placed) in placed.iter().enumerate() {
            let read = read(&image, index)?;
            let verdict = match faults(index, &read) {
                0 => Verdict::Correct,
                _ if faults(index, &reader.read_typeset(placed, boxes.canvas)?) > 0 => Verdict::Unverifiable,
                _ => Verdict::Wrong,
            };
            readings.push(Reading { wanted: placed.text.clone(), read, attempts: 1, verdict });
        }

        let (mut seed, mut redraws) = (record.redraws.last().map_or(record.design.seed, |redraw| redraw.seed), 0);
        let overlap = |a: usize, b: usize| boxes.areas[a].overlaps(boxes.areas[b]);
        while record.redraws.len() < REDRAW_LIMIT {
            // One run serves all the wrong boxes, unless they overlap: each must be free to be kept or not.
            let mut round: Vec<usize> = Vec::new();
            for (index, reading) in readings.iter().enumerate() {
                if reading.verdict == Verdict::Wrong
                    && reading.attempts < *attempts
                    && !round.iter().any(|&it| overlap(it, index))
                {
                    round.push(index);
                }
            }
            if round.is_empty() {
                break;
            }
            (seed, redraws) = (next_seed(seed), redraws + 1);
            let mut redraw = Redraw { seed, boxes: round.iter().map(|index| index + 1).collect(), kept: Vec::new() };
            let (new, _) = self.attempt((&image, &record), &boxes, &redraw, &mut observe)?;
            for index in round {
                readings[index].attempts += 1;
                let mut trial = image.clone();
                boxes.paste(index, &new, &mut trial);
                let touched = (0..placed.len()).filter(|&other| overlap(index, other));
                let reread: Vec<_> = touched.map(|it| Ok((it, read(&trial, it)?))).collect::<Result<_, Error>>()?;
                let before: usize = reread.iter().map(|&(it, _)| faults(it, &readings[it].read)).sum();
                if reread.iter().map(|(it, read)| faults(*it, read)).sum::<usize>() >= before {
                    continue;
                }
                image = trial;
                redraw.kept.push(index + 1);
                for (it, read) in reread {
                    readings[it].verdict = match (faults(it, &read), readings[it].verdict) {
                        (0, _) => Verdict::Correct,
                        (_, Verdict::Unverifiable) => Verdict::Unverifiable,
                        _ => Verdict::Wrong,
                    };
                    readings[it].read = read;
                }
            }
            record.redraws.extend((!redraw.kept.is_empty()).then_some(redraw));
        }
        Ok(Poster { readings, redraws, ..Poster::new(image, warnings, record) })
    }
}
