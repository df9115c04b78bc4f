//! The `glyph-sdxl` program: arguments, progress bars and exit codes.

mod check;
mod data;
mod designs;
mod device;
mod edit;
mod eval;
mod fonts;
mod generate;
mod images;
mod model;
mod output;
mod pixel;
mod sampling;
mod terminal;
mod train;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Large activations come and go all the time, and the system's allocator would map and clear each one afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Posters whose text is spelled right.
#[derive(Parser)]
#[command(
    name = "glyph-sdxl",
    version,
    after_help = "Examples:
  glyph-sdxl generate --prompt \"gold stars on navy\" --text \"Good night\" -o poster.png
  glyph-sdxl edit poster.png --box 1 --text \"Bonne nuit\" -o french.png
  glyph-sdxl help generate"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only one")]
enum Command {
    /// Draw posters from design files or --text, or repeat one from its PNG
    #[command(after_help = "Examples:
  glyph-sdxl generate --prompt \"gold stars on navy\" --text \"Good night\" -o poster.png
  glyph-sdxl generate designs/*.json -o posters
  glyph-sdxl generate design.json --model sdxl.safetensors --glyph Glyph-SDXL-v2 -o poster.png
  glyph-sdxl generate design.json --model sdxl.safetensors --glyph Glyph-SDXL-v2 -o poster.png \\
      --lora sdxl_lightning_4step_lora.safetensors --sampler euler-trailing --steps 4 --guidance 1")]
    Generate(generate::Generate),
    /// Change one box of a poster, or write a design into any picture
    #[command(after_help = "Examples:
  glyph-sdxl edit poster.png --box 2 --text \"Bonne nuit\" -o french.png
  glyph-sdxl edit photo.jpg --design design.json -o lettered.png")]
    Edit(edit::Edit),
    /// Say whether designs fit and the model can draw them, without loading weights
    #[command(after_help = "Example:
  glyph-sdxl check designs/*.json --glyph Glyph-SDXL-v2")]
    Check(check::Check),
    /// List the model's fonts
    #[command(after_help = "Example:
  glyph-sdxl fonts --glyph Glyph-SDXL-v2")]
    Fonts(fonts::Fonts),
    /// Measure how well a model spells, or how like real pictures some are
    #[command(subcommand)]
    #[command(after_help = "Examples:
  glyph-sdxl eval spelling --languages en,fr -o runs/spelling
  glyph-sdxl eval images generated real")]
    Eval(eval::Eval),
    /// Make a dataset to train on, or a contact sheet of it
    #[command(after_help = "Examples:
  glyph-sdxl data glyphs --count 1000 -o glyphs
  glyph-sdxl data designs --languages zh,en -o sheet.png")]
    Data(data::Data),
    /// Train a model from a recipe, or resume
    #[command(after_help = "Example:
  glyph-sdxl train diffusion recipe.toml -o runs/mine")]
    Train(train::Train),
    /// Draw a caption pixel by pixel, with a model that `train pixel` wrote
    #[command(after_help = "Example:
  glyph-sdxl pixel \"a man riding a wave\" --model runs/pixel -o wave.png")]
    Pixel(pixel::Pixel),
    /// Print a shell's completions
    #[command(after_help = "Example:
  source <(glyph-sdxl completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Arguments that clap cannot tell are wrong.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    terminal::show_downloads();
    let outcome = match command {
        Command::Generate(generate) => generate.run(json),
        Command::Edit(edit) => edit.run(json),
        Command::Eval(eval) => eval.run(json),
        Command::Check(check) => check.run(json),
        Command::Fonts(fonts) => fonts.run(json),
        Command::Data(data) => data.run(json),
        Command::Train(train) => train.run(json),
        Command::Pixel(pixel) => pixel.run(json),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "glyph-sdxl", &mut script);
            terminal::result(String::from_utf8_lossy(&script).trim_end()).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| fail(&error))
}

/// Prints an error, and gives its exit status.
fn fail(error: &anyhow::Error) -> ExitCode {
    terminal::error(error);
    let usage = error.is::<Usage>()
        || matches!(error.downcast_ref(), Some(glyph_sdxl::Error::Options(_)))
        || matches!(error.downcast_ref(), Some(glyph_sdxl::pixel::PixelError::Request(_)))
        || matches!(error.downcast_ref(), Some(glyph_sdxl::data::DataError::Settings(_)));
    ExitCode::from(if usage { 2 } else { 1 })
}
