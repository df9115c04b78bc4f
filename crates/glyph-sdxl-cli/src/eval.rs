use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use clap::{Args, Subcommand};
use glyph_sdxl::benchmark::{Benchmark, Case, REPORTS, Report, Subject};
use glyph_sdxl::{Error, Language, Options, Reader, Size, Verifier, decode_text, write_whole};
use serde_json::json;

use crate::model::PipelineFlags;
use crate::sampling::SamplingFlags;
use crate::terminal;
use crate::verify::VerifyFlags;

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only one")]
pub enum Eval {
    /// Score 1,000 posters in ten languages, or go on with an unfinished run
    Spelling(Spelling),
    /// Compare generated pictures with real ones: Fréchet distance, Inception Score, alignment and BLEU
    Images(crate::images::Images),
    /// Write the benchmark's designs, for another system to draw
    Designs {
        /// A folder for ID.json
        #[arg(short, long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        cases: CaseFlags,
    },
}

#[derive(Args)]
pub struct Spelling {
    /// A folder for the images, the readings, report.json and report.html
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Score another system's ID.png or ID.jpg, in place of a model
    #[arg(long, value_name = "DIR", conflicts_with_all = ["ModelFlags", "SamplingFlags", "vae", "lora", "verify", "size"])]
    images: Option<PathBuf>,
    /// In pixels [default: 512x512 for the embedded model, 1024x1024 for SDXL]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    #[command(flatten)]
    cases: CaseFlags,
    #[command(flatten)]
    verify: VerifyFlags,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    pipeline: PipelineFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Cases")]
pub struct CaseFlags {
    /// Only these [default: all ten]
    #[arg(long, value_name = "zh,en", value_delimiter = ',')]
    languages: Vec<Language>,
    /// Only the first N of each language and length
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Other texts than the benchmark's: {"images": [{"language": "fr", "texts": ["…"]}]}
    #[arg(long, value_name = "FILE.json")]
    texts: Option<PathBuf>,
}

impl CaseFlags {
    fn cases(&self) -> anyhow::Result<Vec<Case>> {
        let read = |path: &PathBuf| {
            anyhow::Ok(Case::from_json(&decode_text(&std::fs::read(path)?).map_err(|it| anyhow!(it))?)?)
        };
        let mut cases = match &self.texts {
            Some(path) => read(path).with_context(|| path.display().to_string())?,
            None => Case::benchmark(),
        };
        let mut counts = HashMap::new();
        cases.retain(|case| {
            let count =
                counts.entry((case.language.code(), case.bucket())).and_modify(|count| *count += 1).or_insert(1);
            (self.languages.is_empty() || self.languages.contains(&case.language))
                && self.limit.is_none_or(|limit| *count <= limit)
        });
        Ok(cases)
    }
}

impl Eval {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let (out, cases) = match self {
            Self::Spelling(spelling) => return spelling.run(json),
            Self::Images(images) => return images.run(json),
            Self::Designs { out, cases } => (out, cases.cases()?),
        };
        let file = |case: &Case| (out.join(format!("{}.json", case.id)), format!("{}\n", json!(case.design)));
        let files: Vec<_> = cases.iter().map(file).collect();
        if let Some((path, _)) =
            files.iter().find(|(path, text)| std::fs::read(path).is_ok_and(|old| old != text.as_bytes()))
        {
            bail!("{} is another design, and would be replaced", path.display());
        }
        for (path, text) in &files {
            write_whole(path, text.as_bytes()).with_context(|| path.display().to_string())?;
        }
        let report = json!({"folder": out.to_string_lossy(), "designs": cases.len()});
        terminal::result(if json { report.to_string() } else { out.display().to_string() })?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Spelling {
    fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        self.pipeline.device.threads.start()?;
        let (cases, options) =
            (self.cases.cases()?, self.sampling.over(Options { size: self.size, ..Options::default() }));
        let verifier = match self.verify.verifier()? {
            Some(verifier) => verifier,
            None => Verifier::new(Reader::tesseract()?, 1)?,
        };
        let pipeline;
        let subject = match &self.images {
            Some(folder) => Subject::Images(folder),
            None => {
                pipeline = self.pipeline.load(None)?;
                Subject::Model(&pipeline, &options)
            }
        };
        let (bar, interrupter) = (terminal::progress_bar("posters"), terminal::interrupter()?);
        bar.set_length(cases.len() as u64);
        let report = Benchmark { cases: &cases, subject, verifier: &verifier, folder: &self.out }.run(|_| {
            bar.inc(1);
            if interrupter.should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        bar.finish_and_clear();
        let report = match report {
            // Ctrl-C ends Tesseract too.
            Err(Error::Cancelled | Error::Ocr(_)) if interrupter.should_stop() => {
                bail!("stopped; the same command goes on from there")
            }
            report => report?,
        };
        terminal::result(if json { json!(report).to_string() } else { describe(&report) })?;
        terminal::note(format_args!("the worst posters are in {}", self.out.join(REPORTS[1]).display()));
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(report: &Report) -> String {
    let table = report.table();
    let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:>0$}", width(column)));
        cells.collect::<Vec<_>>().join("  ")
    };
    table.iter().map(line).chain([String::new()]).chain(report.notes()).collect::<Vec<_>>().join("\n")
}
