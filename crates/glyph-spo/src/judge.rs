use glyph_design::Design;
use glyph_train::TrainError;
use image::RgbImage;

/// What says which of a model's pictures are better.
pub trait Judge {
    /// A logit for each picture: one that is higher by 1 is preferred 73% of the time. The pictures are what the model
    /// expects the poster to be at `timestep`, which runs from 999, pure noise, down to 0, the finished poster.
    fn score(&self, pictures: &[RgbImage], design: &Design, timestep: usize) -> Result<Vec<f32>, TrainError>;

    /// Changes if its scores would. A run resumes only with the judge that it started with.
    fn fingerprint(&self) -> Result<serde_json::Value, TrainError>;
}

/// Its scores, once they are known to be usable.
pub(crate) fn consult(
    judge: &dyn Judge,
    pictures: &[RgbImage],
    design: &Design,
    timestep: usize,
) -> Result<Vec<f32>, TrainError> {
    let scores = judge.score(pictures, design, timestep)?;
    let fault = match scores.iter().find(|score| !score.is_finite()) {
        Some(score) => format!("the score {score}"),
        None if scores.len() != pictures.len() => format!("{} scores for {} pictures", scores.len(), pictures.len()),
        None => return Ok(scores),
    };
    Err(TrainError::Task(format!("the judge gave {fault}, at timestep {timestep} of {:?}", design.caption).into()))
}
