//! The `glyph-sdxl` program: arguments, progress bars and exit codes.

mod check;
mod data;
mod designs;
mod device;
mod edit;
mod eval;
mod fonts;
mod generate;
mod model;
mod output;
mod sampling;
mod terminal;
mod train;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Large activations come and go all the time, and the system's allocator would map and clear each one afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Posters whose text is spelled right.
#[derive(Parser)]
#[command(name = "glyph-sdxl", version)]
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
    Generate(generate::Generate),
    /// Change one box of a poster, or write a design into any picture
    Edit(edit::Edit),
    /// Say whether designs fit and the model can draw them, without loading weights
    Check(check::Check),
    /// List the model's fonts
    Fonts(fonts::Fonts),
    /// Measure how well a model, or another system, spells
    #[command(subcommand)]
    Eval(eval::Eval),
    /// Make a dataset to train on, or a contact sheet of it
    Data(data::Data),
    /// Train a model from a recipe, or resume
    Train(train::Train),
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
    let outcome = match command {
        Command::Generate(generate) => generate.run(json),
        Command::Edit(edit) => edit.run(json),
        Command::Eval(eval) => eval.run(json),
        Command::Check(check) => check.run(json),
        Command::Fonts(fonts) => fonts.run(json),
        Command::Data(data) => data.run(json),
        Command::Train(train) => train.run(json),
    };
    outcome.unwrap_or_else(|error| {
        terminal::error(&error);
        let usage = error.is::<Usage>()
            || matches!(error.downcast_ref(), Some(glyph_sdxl::Error::Options(_)))
            || matches!(error.downcast_ref(), Some(glyph_sdxl::data::DataError::Settings(_)));
        ExitCode::from(if usage { 2 } else { 1 })
    })
}
