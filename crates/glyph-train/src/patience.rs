//! Early stopping. It goes by `validation.csv`, so a resumed run decides as an unbroken one would.

use std::path::Path;

use crate::folder::VALIDATION;
use crate::log::Log;
use crate::{Plan, TrainError};

/// How a run that has a patience stands.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// The step of the lowest loss so far.
    pub best: Option<usize>,
    /// Whether enough validations have followed that one.
    pub is_over: bool,
}

impl Standing {
    pub fn of(folder: &Path, plan: Plan) -> Result<Self, TrainError> {
        let Some(patience) = plan.validation.and_then(|it| it.patience) else { return Ok(Self::default()) };
        let text = Log::new(folder.join(VALIDATION)).text()?;
        let column = text.lines().take(1).flat_map(|header| header.split(',')).position(|name| name == "loss");
        let parse =
            |row: &str| Some((row.split(',').next()?.parse().ok()?, row.split(',').nth(column?)?.parse().ok()?));
        let losses: Vec<(usize, f32)> = text.lines().filter_map(parse).collect();
        let best = (0..losses.len()).min_by(|&a, &b| losses[a].1.total_cmp(&losses[b].1));
        Ok(Self {
            best: best.map(|index| losses[index].0),
            is_over: best.is_some_and(|index| index + patience < losses.len()),
        })
    }
}
