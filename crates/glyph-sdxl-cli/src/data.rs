use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use clap::{Args, ValueEnum};
use glyph_sdxl::data::{DataSettings, Generator, Kind, Shard};
use glyph_sdxl::{Size, save_png};
use serde_json::json;

use crate::{Usage, device, output, terminal};

#[derive(Clone, ValueEnum)]
enum Images {
    /// Text on black, for aligning the glyph encoder
    Glyphs,
    /// Text over a captioned background, for training the diffusion model
    Designs,
}

#[derive(Args)]
pub struct Data {
    /// What to make
    images: Images,
    /// A folder for the dataset, or a .png for a contact sheet of its first pictures
    #[arg(short, long, value_name = "DIR|FILE.png")]
    out: PathBuf,
    /// Samples in the whole dataset
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=999_999_999))]
    count: u64,
    /// Chooses the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write only this part, so that several machines can share the work
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
    /// Hard negatives after each sample; the paper has 15
    #[arg(long, value_name = "N", default_value_t = 0)]
    negatives: usize,
    /// In pixels [default: 224x224 for glyphs, 1024x1024 for designs]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Codes, `mixed` or languages' .toml files, each perhaps with :SHARE [default: the paper's mixture]
    #[arg(long, value_name = "zh,en", value_delimiter = ',', help_heading = "Sources")]
    languages: Vec<String>,
    /// A font file or folder; repeat it for more [default: the bundled fonts]
    #[arg(long, value_name = "PATH", help_heading = "Sources")]
    fonts: Vec<PathBuf>,
    /// The data folder of the Python package wordfreq [default: each language's own words]
    #[arg(long, value_name = "DIR", help_heading = "Sources")]
    wordfreq: Option<PathBuf>,
    /// English design files whose texts are replaced [default: generated layouts]
    #[arg(long, value_name = "DIR", help_heading = "Sources")]
    layouts: Option<PathBuf>,
    /// Captioned pictures, as an imagefolder or WebDataset [default: generated backgrounds]
    #[arg(long, value_name = "PATH", help_heading = "Sources")]
    backgrounds: Option<PathBuf>,
    #[command(flatten)]
    threads: device::ThreadFlag,
}

impl Data {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let Self {
            images,
            out,
            count,
            seed,
            shard,
            negatives,
            size,
            languages,
            fonts,
            wordfreq,
            layouts,
            backgrounds,
            threads,
        } = self;
        threads.start()?;
        let kind = match images {
            Images::Glyphs => Kind::Glyphs,
            Images::Designs => Kind::Designs,
        };
        let generator = Generator::new(&DataSettings {
            kind,
            seed,
            size,
            languages,
            fonts,
            wordfreq,
            layouts,
            backgrounds,
            lengths: None,
        })?;
        let languages = generator.languages().map(|(code, words, fonts)| format!("{code} {words}/{fonts}"));
        terminal::note(format_args!("words/fonts: {}", languages.collect::<Vec<_>>().join(", ")));
        let samples = shard.samples(count);
        if samples.is_empty() {
            bail!(Usage("this shard has no sample; raise --count".into()));
        }
        let report = if output::is_png(&out) {
            save_png(&generator.contact_sheet(samples, negatives)?, &out)?;
            json!({"file": out.to_string_lossy()})
        } else {
            let (interrupter, bar) = (terminal::interrupter()?, terminal::progress_bar("samples"));
            bar.set_length(samples.end - samples.start);
            generator.write(&out, (count, shard), negatives, |done| {
                bar.set_position(done);
                if interrupter.should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            json!({"folder": out.to_string_lossy(), "samples": samples.end - samples.start})
        };
        terminal::result(if json { report.to_string() } else { out.display().to_string() })?;
        Ok(ExitCode::SUCCESS)
    }
}
