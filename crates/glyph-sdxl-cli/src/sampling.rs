//! The flags that say how a design is drawn.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use glyph_sdxl::{Options, Sampler};

#[derive(Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingFlags {
    /// Chooses among the pictures that fit [default: the design's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Denoising steps [default: 1 for the embedded model, 50 for SDXL]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// How closely SDXL follows the design; 1 or less is no guidance [default: 5]
    #[arg(long, value_name = "G", allow_negative_numbers = true)]
    guidance: Option<f64>,
    /// What SDXL's background should not show
    #[arg(long, value_name = "TEXT")]
    negative: Option<String>,
    /// How the steps are taken [default: dpmpp-2m-karras]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Sampler::ALL.map(|(_, name)| name)).try_map(|name| name.parse::<Sampler>()))]
    sampler: Option<Sampler>,
}

impl SamplingFlags {
    /// The `usual` options, with whatever the flags say in their place.
    pub fn over(&self, usual: Options) -> Options {
        Options {
            seed: self.seed.or(usual.seed),
            steps: self.steps.or(usual.steps),
            guidance: self.guidance.or(usual.guidance),
            negative: self.negative.clone().or(usual.negative),
            sampler: self.sampler.unwrap_or(usual.sampler),
            ..usual
        }
    }
}
