//! The spelling benchmark, on a model or on another system's images.

mod journal;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use glyph_design::Area;
pub use glyph_eval::{BUCKETS, BoxReading, Case, Cost, Outcome, Report, Row, Summary};
use glyph_nn::write_whole;
use serde_json::{Value, json};

use crate::record::{Settings, hash};
use crate::{Error, ModelKind, Options, Picture, Pipeline, RgbImage, Size, Verifier, unobserved};
use journal::Journal;

/// The report, as data and as a page, in the run's folder.
pub const REPORTS: [&str; 2] = ["report.json", "report.html"];
const IMAGES: &str = "images";

/// What is scored.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A model draws each case, and repairs it if the verifier allows more than one attempt.
    Model(&'a Pipeline, &'a Options),
    /// A folder has a PNG or a JPEG for each case, named by its id.
    Images(&'a Path),
}

/// One run.
pub struct Benchmark<'a> {
    /// Such as [`Case::benchmark`].
    pub cases: &'a [Case],
    /// What is scored.
    pub subject: Subject<'a>,
    /// Its judge reads everything.
    pub verifier: &'a Verifier,
    /// For the images, the readings and the reports. A run goes on from what is there.
    pub folder: &'a Path,
}

impl Benchmark<'_> {
    /// Scores every case and writes the reports. `observe` is called as each case is done, and may cancel.
    pub fn run(&self, observe: impl Fn(&Outcome) -> ControlFlow<()> + Sync) -> Result<Report, Error> {
        self.check()?;
        let (system, settings) = self.describe()?;
        let judge = self.verifier.reader.name();
        let journal = Journal::claim(self.folder, json!({"judge": judge, "subject": settings}))?;
        // One SDXL image takes all the cores, and much of the memory.
        let is_large = matches!(self.subject, Subject::Model(pipeline, _) if pipeline.kind() == ModelKind::Sdxl);
        let (workers, next) = (if is_large { 1 } else { rayon::current_num_threads() }, AtomicUsize::new(0));
        let work = || {
            let cases = std::iter::from_fn(|| self.cases.get(next.fetch_add(1, Ordering::Relaxed)));
            let score = |case| {
                let outcome = self.resume(case, &journal)?;
                if observe(&outcome).is_break() { Err(Error::Cancelled) } else { Ok(outcome) }
            };
            cases
                .map(score)
                .collect::<Result<Vec<_>, _>>()
                .inspect_err(|_| next.store(self.cases.len(), Ordering::Relaxed))
        };
        let parts = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            let join = |it: std::thread::ScopedJoinHandle<_>| {
                it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect::<Result<Vec<Vec<_>>, _>>()
        })?;
        let mut outcomes = parts.concat();
        outcomes.sort_by(|a, b| a.id.cmp(&b.id));

        let report = Report::new(system, judge, outcomes);
        let page = report
            .page(|it| Picture::open(self.image(&it.id)).ok().filter(|_| it.failure.is_none()).map(|it| it.to_rgb()));
        for (name, text) in REPORTS.into_iter().zip([format!("{:#}", json!(report)), page]) {
            write_whole(&self.folder.join(name), text.as_bytes()).map_err(Error::io(self.folder))?;
        }
        Ok(report)
    }

    fn check(&self) -> Result<(), Error> {
        if self.cases.is_empty() {
            return Err(Error::Options("there are no cases to score".into()));
        }
        self.cases.iter().try_for_each(|case| self.verifier.check(&case.design))?;
        match self.subject {
            Subject::Model(_, options) => options.check(),
            Subject::Images(folder) => {
                let missing: Vec<_> = self.cases.iter().filter(|case| !self.image(&case.id).is_file()).collect();
                let (count, all) = (missing.len(), self.cases.len());
                let lacks = |case: &&Case| format!("it lacks {count} of the {all} images, such as {}.png", case.id);
                missing.first().map_or(Ok(()), |case| Err(Error::file(folder, lacks(case))))
            }
        }
    }

    /// A name for the report, and all that its figures depend on.
    fn describe(&self) -> Result<(String, Value), Error> {
        Ok(match self.subject {
            Subject::Images(folder) => {
                (folder.file_name().unwrap_or_default().to_string_lossy().into(), json!("images"))
            }
            Subject::Model(pipeline, options) => {
                let (model, dtype, attempts) =
                    (pipeline.id()?, pipeline.compute().precision().to_string(), self.verifier.attempts);
                let settings = json!({"model": model, "dtype": dtype, "attempts": attempts, "seed": options.seed,
                    "size": options.size.map(|size| size.to_string()), "settings": Settings::of(options, model.kind)});
                (format!("{model} in {dtype}{}", if attempts > 1 { ", with repair" } else { "" }), settings)
            }
        })
    }

    fn image(&self, id: &str) -> PathBuf {
        let Subject::Images(folder) = self.subject else { return self.folder.join(IMAGES).join(format!("{id}.png")) };
        let paths =
            ["png", "jpg", "jpeg", "PNG", "JPG", "JPEG"].map(|extension| folder.join(format!("{id}.{extension}")));
        paths.iter().find(|path| path.is_file()).unwrap_or(&paths[0]).clone()
    }

    /// An earlier reading holds as long as neither the design nor the image has changed.
    fn resume(&self, case: &Case, journal: &Journal) -> Result<Outcome, Error> {
        let digest = || {
            let image = std::fs::read(self.image(&case.id)).unwrap_or_default();
            hash(&[json!(case.design).to_string().as_bytes(), &image].concat())
        };
        if let Some(outcome) = journal.earlier(&case.id).filter(|outcome| outcome.image == digest()) {
            return Ok(outcome.clone());
        }
        let mut outcome = self.score(case)?;
        outcome.image = digest();
        journal.append(&outcome).map(|()| outcome)
    }

    fn score(&self, case: &Case) -> Result<Outcome, Error> {
        let (image, cost, failure) = match self.draw(case) {
            Ok((image, cost)) => (image, cost, None),
            Err(Error::Design(error @ crate::DesignError::SizeRange { .. })) => return Err(error.into()),
            Err(Error::Design(error)) => (RgbImage::new(512, 512), Cost::default(), Some(error.to_string())),
            Err(error) => return Err(error),
        };
        let (size, reader, mut boxes) = (Size::from(image.dimensions()), &self.verifier.reader, Vec::new());
        for placed in case.design.place(size, &mut Vec::new())? {
            let (read, typeset) =
                (reader.read(&image, Area::of(placed.rect, size), &placed)?, reader.read_typeset(&placed, size)?);
            boxes.push(BoxReading { wanted: placed.text, read, typeset });
        }
        let (id, language) = (case.id.clone(), case.language.to_string());
        Ok(Outcome { id, language, bucket: case.bucket(), image: String::new(), failure, boxes, cost })
    }

    fn draw(&self, case: &Case) -> Result<(RgbImage, Cost), Error> {
        let (path, start) = (self.image(&case.id), Instant::now());
        let Subject::Model(pipeline, options) = self.subject else {
            return Ok((Picture::open(path)?.to_rgb(), Cost::default()));
        };
        let mut poster = pipeline.generate(&case.design, options)?;
        let mut cost = Cost { drawing: start.elapsed().as_secs_f64(), ..Cost::default() };
        if self.verifier.attempts > 1 {
            poster = pipeline.verify(poster, self.verifier, unobserved)?;
            (cost.repairing, cost.redraws) = (start.elapsed().as_secs_f64() - cost.drawing, poster.redraws);
        }
        poster.save(path).map(|()| (poster.image, cost))
    }
}
