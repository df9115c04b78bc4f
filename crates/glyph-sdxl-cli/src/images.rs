//! `eval images`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use glyph_sdxl::Picture;
use glyph_sdxl::pixel::metrics::{Comparison, Examiner, Scores};
use glyph_sdxl::pixel::{InceptionFile, PixelModel};
use serde_json::json;

use crate::device::DeviceFlags;
use crate::{output, terminal};

#[derive(Args)]
#[command(mut_arg("dtype", |dtype| dtype.help("f32, as the standard tools have it, or bf16, which is faster [default: f32]")))]
pub struct Images {
    /// A folder of generated pictures, with or without captions
    generated: PathBuf,
    /// A folder of real ones, or COCO's file of captions
    real: PathBuf,
    /// InceptionV3's weights. For standard FID, give pytorch-fid's pt_inception-2015-12-05-6726825d.pth
    #[arg(long, value_name = "FILE|NAME", default_value = InceptionFile::USUAL)]
    inception: PathBuf,
    /// A run of `train pixel`, whose matcher then judges alignment
    #[arg(long, value_name = "DIR|FILE")]
    matcher: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceFlags,
}

/// One of our posters knows its caption.
fn caption_of(path: &Path) -> Option<String> {
    let record = Picture::open(Some(path).filter(|path| output::is_png(path))?).ok()?.record().ok()?;
    Some(record.design().caption.clone()).filter(|caption| !caption.trim().is_empty())
}

impl Images {
    pub fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let compute = self.device.open()?;
        let matcher = self.matcher.map(|path| PixelModel::open(path, &compute)).transpose()?;
        let (inception, bar) =
            (InceptionFile::open(&self.inception)?.load(&compute)?, terminal::progress_bar("pictures"));
        let observe = |all: usize| {
            bar.set_length(all as u64);
            bar.inc(1);
        };
        let examiner =
            Examiner { inception: &inception, matcher: matcher.as_ref(), caption_of: &caption_of, observe: &observe };
        let comparison = examiner.compare(&self.generated, &self.real);
        bar.finish_and_clear();
        let comparison = comparison?;
        let unreadable = comparison.generated.unreadable.iter().chain(&comparison.real.unreadable);
        unreadable.for_each(|fault| terminal::note(format_args!("warning: left out {fault}")));
        terminal::result(if json { json!(comparison).to_string() } else { describe(&comparison) })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(Comparison { network, standard, frechet, baseline, bleu, generated, real, .. }: &Comparison) -> String {
    let both = |show: &dyn Fn(&Scores) -> String| format!("generated {}; real {}", show(generated), show(real));
    let [distance, score] = if *standard {
        ["FID", "IS"].map(String::from)
    } else {
        ["Fréchet distance", "Inception Score"].map(|it| format!("{it} by {network}"))
    };
    let baseline = baseline.map(|it| {
        format!("; {} real pictures against {} others give {:.2}", it.pictures[0], it.pictures[1], it.frechet)
    });
    let mut lines = vec![
        format!(
            "Pictures: {}",
            both(&|it| format!("{} ({} captioned, {} left out)", it.pictures, it.captioned, it.unreadable.len()))
        ),
        format!("{distance}: {frechet:.2}{}", baseline.unwrap_or_default()),
        format!("{score}: {}", both(&|it| format!("{:.2} ± {:.2}", it.inception_score[0], it.inception_score[1]))),
    ];
    if generated.alignment.or(real.alignment).is_some() {
        let show = |it: &Scores| {
            it.alignment.map_or("unknown".into(), |it| {
                format!("{:.1}% (chance {:.1}%)", 100.0 * it.accuracy, 100.0 * it.chance)
            })
        };
        lines.push(format!("Alignment: {}", both(&show)));
    }
    let bleu = bleu.map(|scores| scores.map(|score| format!("{score:.3}")).join(", "));
    lines.extend(bleu.map(|scores| format!("BLEU-1 to 4, with captions retrieved by {network}: {scores}")));
    lines.join("\n")
}
