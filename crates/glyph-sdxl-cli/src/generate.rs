use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use glyph_sdxl::{Checker, Design, Noise, Pipeline, Poster, Translation, Verifier, Warning, save_png};
use serde_json::json;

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
    /// For each of those, its language's tag if it has one, and its warnings.
    labels: Vec<(Option<String>, Vec<String>)>,
}

impl Generate {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        self.pipeline.device.threads.start()?;
        let (checker, verifier) = (self.pipeline.builder().checker()?, self.verify.verifier()?);
        let noise = self.noise.as_ref().map(Noise::open).transpose()?;
        let prepare = |path| self.prepare(path, &checker, &noise, verifier.as_ref());
        let jobs: Vec<_> = self.designs.paths().into_iter().map(prepare).collect::<Result<_, _>>()?;
        let names = jobs.iter().flat_map(|job| job.labels.iter().map(|(tag, _)| (job.path, tag.as_deref())));
        let paths = output::destinations(&self.out, &names.collect::<Vec<_>>())?;

        // A new file is saved at once. One that would replace another waits until the whole run has succeeded.
        let (mut replacements, mut reports, mut status) = (Vec::new(), Vec::new(), ExitCode::SUCCESS);
        let mut remaining = paths.iter();
        for jobs in jobs.chunk_by(|a, b| a.source.precision == b.source.precision) {
            let pipeline = self.pipeline.load(jobs[0].source.precision)?;
            for Job { path, source, .. } in jobs {
                about(
                    *path,
                    source.record.iter().try_for_each(|record| pipeline.made(record, &source.options).map(drop)),
                )?;
            }
            for job in jobs {
                let bar = terminal::progress_bar("steps");
                let mut posters = self.posters(&pipeline, job, &bar);
                for ((_, warnings), path) in job.labels.iter().zip(&mut remaining) {
                    bar.set_message(path.display().to_string());
                    let mut poster = posters.next().expect("there is one for each design")?;
                    let late = poster.warnings.iter().filter(|it| **it == Warning::DrawnAfresh).cloned();
                    let warnings = [warnings.clone(), warn(job.path, &late.collect::<Vec<_>>())].concat();
                    let (size, seed) = (poster.image.dimensions(), poster.record.design().seed);
                    let mut report =
                        json!({"file": path.to_string_lossy(), "size": size, "seed": seed, "warnings": warnings});
                    if let Some(verifier) = &verifier {
                        poster = pipeline.verify(poster, verifier, terminal::show_steps(&bar))?;
                        bar.suspend(|| verify::report(path, &poster.readings));
                        report["boxes"] = json!(poster.readings);
                        status = if poster.is_confirmed() { status } else { verify::UNCONFIRMED.into() };
                    }
                    reports.push(report);
                    if path.exists() { replacements.push((poster, path)) } else { self.save(&poster, path)? }
                }
            }
        }
        replacements.into_iter().try_for_each(|(poster, path)| self.save(&poster, path))?;
        match json {
            true => terminal::result(json!(reports))?,
            false => paths.iter().try_for_each(|path| terminal::result(path.display()))?,
        }
        Ok(status)
    }

    fn prepare<'a>(
        &self,
        path: Option<&'a Path>,
        checker: &Checker,
        noise: &Option<Noise>,
        verifier: Option<&Verifier>,
    ) -> anyhow::Result<Job<'a>> {
        let mut source = self.designs.read(path, checker, self.pipeline.is_given())?;
        source.options = self.sampling.over(source.options);
        source.options.noise = noise.clone();
        let (mut designs, mut labels) = (Vec::new(), Vec::new());
        let mut add = |design: Design, tag: Option<String>, name: Option<&Path>, warnings: &[Warning]| {
            let more = about(name, checker.check(&design, &source.options))?;
            verifier.iter().try_for_each(|verifier| verifier.check(&design))?;
            labels.push((tag, warn(name, &[warnings, &more].concat())));
            designs.push(design);
            anyhow::Ok(())
        };
        if let Some(table) = &self.translations {
            warn(path, &source.warnings);
            for translation in Translation::open(table, &source.design).with_context(|| table.display().to_string())? {
                let name = PathBuf::from(format!("{}, {}", table.display(), translation.tag));
                let design = about(Some(&name), checker.adapt(&source.design, &translation, &source.options))?;
                add(design, Some(translation.tag), Some(&name), &translation.warnings)?;
            }
        } else {
            add(source.design.clone(), None, path, &source.warnings)?;
        }
        Ok(Job { path, source, designs, labels })
    }

    fn posters<'a>(
        &self,
        pipeline: &'a Pipeline,
        Job { source: Source { design, record, options, .. }, designs, .. }: &'a Job,
        bar: &'a indicatif::ProgressBar,
    ) -> Box<dyn Iterator<Item = Result<Poster, glyph_sdxl::Error>> + 'a> {
        let observe = terminal::show_steps(bar);
        match record {
            _ if self.translations.is_some() => Box::new(pipeline.generate_translations(designs, options, observe)),
            Some(record) => Box::new(std::iter::once_with(|| pipeline.repeat(record, options, observe))),
            None => Box::new(std::iter::once_with(|| pipeline.generate_with(design, options, observe))),
        }
    }

    fn save(&self, poster: &Poster, path: &Path) -> Result<(), glyph_sdxl::Error> {
        if self.no_metadata { save_png(&poster.image, path) } else { poster.save(path) }
    }
}
