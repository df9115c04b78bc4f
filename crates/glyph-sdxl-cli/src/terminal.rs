//! Results go to standard output; everything else goes to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use glyph_sdxl::train::Interrupter;
use glyph_sdxl::{Download, Progress};
use indicatif::{ProgressBar, ProgressStyle};

/// A reader that has gone away, as `head` does, is no failure.
pub fn result(text: impl Display) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// One line, whatever a file or its name brought into it.
pub fn note(text: impl Display) {
    let line = text.to_string().replace(char::is_control, " ");
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub fn error(error: &anyhow::Error) {
    note(format_args!("error: {error:#}"));
}

/// It shows only on a terminal.
pub fn progress_bar(unit: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {{pos}}/{{len}} {unit}, {{eta}} left"))
        .expect("the template is valid");
    ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

/// Names each file that is downloaded, and moves a bar for it.
pub fn show_downloads() {
    let current = Mutex::new(None);
    glyph_sdxl::watch_downloads(move |Download { model, file, bytes, total, .. }| {
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        let name = format!("{file} from {model}");
        if current.as_ref().is_none_or(|(known, _)| *known != name) {
            note(format_args!("downloading {name}"));
            let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left");
            *current = Some((name, progress_bar("bytes").with_style(style.expect("the template is valid"))));
        }
        if let Some((_, bar)) = &*current {
            bar.set_length(total.unwrap_or(bytes));
            if total == Some(bytes) { bar.finish_and_clear() } else { bar.set_position(bytes) }
        }
    });
}

/// Is set by Ctrl-C, so that work can stop at a safe place. A second Ctrl-C does not wait for one.
pub fn interrupter() -> anyhow::Result<Interrupter> {
    let interrupter = Interrupter::new();
    let on_signal = interrupter.clone();
    ctrlc::set_handler(move || if on_signal.should_stop() { std::process::exit(1) } else { on_signal.stop(None) })?;
    Ok(interrupter)
}

/// A pipeline's callback that moves a bar.
pub fn show_steps(bar: &ProgressBar) -> impl FnMut(&Progress) -> ControlFlow<()> {
    |progress| {
        bar.set_length(progress.steps as u64);
        bar.set_position(progress.step as u64);
        ControlFlow::Continue(())
    }
}
