use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use glyph_sdxl::{Checker, Design, Error, Noise, Pipeline, Poster, Translation, Verifier, Warning, save_png};
use serde_json::{Value, json};

use crate::designs::{DesignFlags, Source, about, warn};
use crate::model::PipelineFlags;
use crate::sampling::SamplingFlags;
use crate::verify::{self, VerifyFlags};
use crate::{output, terminal};

#[derive(Args)]
pub struct Generate {
    /// A .png, or a folder for several posters
    #[arg(short, long)]
    out: PathBuf,
    #[command(flatten)]
    designs: DesignFlags,
    /// The design's texts in other languages: one poster for each, over the same background
    #[arg(long, value_name = "FILE.csv")]
    translations: Option<PathBuf>,
    /// Leave the design, the settings and the model's hash out of the PNG
    #[arg(long)]
    no_metadata: bool,
    #[command(flatten)]
    verify: VerifyFlags,
    #[command(flatten)]
    sampling: SamplingFlags,
    /// Start from this file's tensor `noise`, not from the seed
    #[arg(long, value_name = "FILE.safetensors", help_heading = "Sampling")]
    noise: Option<PathBuf>,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

/// A source, checked, and the posters that come of it: one, or one for each language.
struct Job<'a> {
    path: Option<&'a Path>,
    source: Source,
    designs: Vec<Design>,
    /// The place of each among the run's entries.
    entries: Vec<usize>,
}

/// One poster that was asked for.
struct Entry<'a> {
    source: Option<&'a Path>,
    tag: Option<String>,
    /// What `--json` says of it.
    report: Value,
}

/// A poster that fails is reported, and the others are still drawn.
#[derive(Default)]
struct Ledger<'a> {
    entries: Vec<Entry<'a>>,
    failure: Option<ExitCode>,
}

impl<'a> Ledger<'a> {
    /// The place of a new entry, unless `checked` has an error in place of its warnings.
    fn add(
        &mut self,
        source: Option<&'a Path>,
        tag: Option<String>,
        checked: anyhow::Result<Vec<String>>,
    ) -> Option<usize> {
        let place = self.entries.len();
        self.entries.push(Entry { source, tag, report: json!({"warnings": checked.as_ref().ok()}) });
        checked.map_err(|error| self.fail(place, &error)).ok().map(|_| place)
    }

    fn fail(&mut self, place: usize, error: &anyhow::Error) {
        let Entry { source, report, .. } = &mut self.entries[place];
        *report = json!({"design": source.map(Path::to_string_lossy), "error": format!("{error:#}")});
        self.failure = Some(crate::fail(error));
    }
}

impl Generate {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        self.pipeline.device.threads.start()?;
        let (checker, verifier) = (self.pipeline.builder().checker()?, self.verify.verifier()?);
        let (noise, mut ledger) = (self.noise.as_ref().map(Noise::open).transpose()?, Ledger::default());
        let prepare = |path| {
            let job = self.prepare(path, (&checker, verifier.as_ref()), &noise, &mut ledger);
            job.map_err(|error| ledger.add(path, None, Err(error))).ok().filter(|job| !job.designs.is_empty())
        };
        let mut jobs: Vec<_> = self.designs.paths().into_iter().filter_map(prepare).collect();
        let names: Vec<_> = ledger.entries.iter().map(|entry| (entry.source, entry.tag.as_deref())).collect();
        let inputs = self.pipeline.inputs().chain(self.noise.as_deref()).chain(self.translations.as_deref());
        let paths = if jobs.is_empty() { Vec::new() } else { output::destinations(&self.out, &names, inputs)? };

        // A PNG is repeated in its own precision, and the model is loaded once for each.
        let precision = |job: &Job| self.pipeline.device.dtype.or(job.source.precision);
        jobs.sort_by_key(|job| precision(job).map(|it| it as u8));
        let (mut status, mut loaded) = (ExitCode::SUCCESS, None::<Pipeline>);
        for job in &jobs {
            let suits = |pipeline: &Pipeline| precision(job).is_none_or(|it| it == pipeline.compute().precision());
            let pipeline = loaded.take().filter(suits).map_or_else(|| self.pipeline.load(precision(job)), Ok)?;
            let (pipeline, bar) = (&*loaded.insert(pipeline), terminal::progress_bar("steps"));
            let mut posters = self.posters(pipeline, job, &bar);
            for &place in &job.entries {
                let (path, report) = (&paths[place], &mut ledger.entries[place].report);
                bar.set_message(path.display().to_string());
                let poster = posters.next().expect("there is one for each design");
                let finished = poster.and_then(|mut poster| {
                    let late = poster.warnings.iter().filter(|it| **it == Warning::DrawnAfresh).cloned();
                    let mut warnings = report["warnings"].as_array().cloned().unwrap_or_default();
                    warnings.extend(warn(job.path, &late.collect::<Vec<_>>()).into_iter().map(Value::from));
                    let (size, seed) = (poster.image.dimensions(), poster.record.design().seed);
                    *report = json!({"file": path.to_string_lossy(), "size": size, "seed": seed, "warnings": warnings});
                    if let Some(verifier) = &verifier {
                        poster = pipeline.verify(poster, verifier, terminal::show_steps(&bar))?;
                        bar.suspend(|| verify::report(path, &poster.readings));
                        report["boxes"] = json!(poster.readings);
                        status = if poster.is_confirmed() { status } else { verify::UNCONFIRMED.into() };
                    }
                    if self.no_metadata { save_png(&poster.image, path) } else { poster.save(path) }
                });
                match about(job.path, finished) {
                    Ok(()) if json => {}
                    Ok(()) => bar.suspend(|| terminal::result(path.display()))?,
                    Err(error) => bar.suspend(|| ledger.fail(place, &error)),
                }
            }
        }
        if json {
            terminal::result(ledger.entries.into_iter().map(|entry| entry.report).collect::<Value>())?;
        }
        Ok(ledger.failure.unwrap_or(status))
    }

    fn prepare<'a>(
        &self,
        path: Option<&'a Path>,
        (checker, verifier): (&Checker, Option<&Verifier>),
        noise: &Option<Noise>,
        ledger: &mut Ledger<'a>,
    ) -> anyhow::Result<Job<'a>> {
        let mut source = self.designs.read(path, checker, self.pipeline.is_given())?;
        source.options = self.sampling.over(source.options);
        source.options.noise = noise.clone();
        let (mut designs, mut entries) = (Vec::new(), Vec::new());
        let mut add =
            |design: Result<Design, Error>, tag: Option<String>, name: Option<&Path>, warnings: &[Warning]| {
                let checked = design.and_then(|design| {
                    let more = checker.check(&design, &source.options)?;
                    verifier.iter().try_for_each(|verifier| verifier.check(&design))?;
                    designs.push(design);
                    Ok(warn(name, &[warnings, &more].concat()))
                });
                entries.extend(ledger.add(path, tag, about(name, checked)));
            };
        if let Some(table) = &self.translations {
            warn(path, &source.warnings);
            for translation in Translation::open(table, &source.design).with_context(|| table.display().to_string())? {
                let name = PathBuf::from(format!("{}, {}", table.display(), translation.tag));
                let design = checker.adapt(&source.design, &translation, &source.options);
                add(design, Some(translation.tag), Some(&name), &translation.warnings);
            }
        } else {
            add(Ok(source.design.clone()), None, path, &source.warnings);
        }
        Ok(Job { path, source, designs, entries })
    }

    fn posters<'a>(
        &self,
        pipeline: &'a Pipeline,
        Job { source: Source { design, record, options, .. }, designs, .. }: &'a Job,
        bar: &'a indicatif::ProgressBar,
    ) -> Box<dyn Iterator<Item = Result<Poster, Error>> + 'a> {
        let observe = terminal::show_steps(bar);
        match record {
            Some(record) if matches!(pipeline.made(record, options), Err(Error::OtherModel(_))) => {
                Box::new(std::iter::repeat_with(|| Err(Error::OtherModel(record.model().clone()))))
            }
            _ if self.translations.is_some() => Box::new(pipeline.generate_translations(designs, options, observe)),
            Some(record) => Box::new(std::iter::once_with(|| pipeline.repeat(record, options, observe))),
            None => Box::new(std::iter::once_with(|| pipeline.generate_with(design, options, observe))),
        }
    }
}
