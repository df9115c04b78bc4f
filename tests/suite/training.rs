//! The training loop, on the embedded model's task.

use std::path::Path;

use glyph_nn::TensorFile;
use glyph_sdxl::train::{self, Interrupter, Recipe, TrainError};
use glyph_sdxl::{Design, Options, Pipeline, TextBox};
use glyph_tests::{exact, repository};

fn recipe(steps: usize) -> Recipe {
    let mut recipe: Recipe = train::read_recipe(&repository("examples/recipes/diffusion-smoke.toml")).unwrap();
    (recipe.batch, recipe.schedule.steps, recipe.schedule.warmup_steps) = (2, steps, 2);
    recipe
}

/// Returns each step's loss.
fn run(recipe: &Recipe, folder: &Path, stop_after: usize) -> Result<Vec<f32>, TrainError> {
    let (interrupter, mut losses) = (Interrupter::new(), Vec::new());
    train::diffusion(recipe, folder, &exact(), &interrupter, |report| {
        losses.push(report.loss);
        if report.step == stop_after {
            interrupter.stop(None);
        }
    })?;
    Ok(losses)
}

#[test]
fn the_loss_falls_and_the_model_draws() {
    let folder = tempfile::tempdir().unwrap();
    let losses = run(&recipe(40), folder.path(), 0).unwrap();
    assert!(losses[35..].iter().sum::<f32>() < 0.7 * losses[..5].iter().sum::<f32>(), "{losses:?}");
    let design = Design::new("waves").text(TextBox::new("Hi")).size(64, 64);
    let draw = |pipeline: Pipeline| pipeline.generate(&design, &Options::default()).unwrap().image;
    assert_ne!(draw(Pipeline::builder().model(folder.path()).load().unwrap()), draw(Pipeline::embedded().unwrap()));
}

#[test]
fn a_resumed_run_ends_exactly_like_an_unbroken_one() {
    let (whole, broken, recipe) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), recipe(5));
    let losses = run(&recipe, whole.path(), 0).unwrap();
    assert_eq!(run(&recipe, broken.path(), 2).unwrap(), losses[..2]);
    // A killed run has logged steps that its checkpoint lacks.
    let log = broken.path().join("metrics.csv");
    std::fs::write(&log, std::fs::read_to_string(&log).unwrap() + "3,9.9\n4,9").unwrap();
    assert_eq!(run(&recipe, broken.path(), 0).unwrap(), losses[2..]);

    let [a, b] =
        [&whole, &broken].map(|folder| TensorFile::open(&folder.path().join("checkpoint.safetensors")).unwrap());
    assert!(a.names().all(|name| a.values(name).unwrap() == b.values(name).unwrap()));
    let log = std::fs::read_to_string(&log).unwrap();
    assert_eq!(
        log.lines().map(|row| row.split(',').next().unwrap()).collect::<Vec<_>>(),
        ["step", "1", "2", "3", "4", "5"]
    );
}

#[test]
fn nothing_that_another_run_made_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("metrics.csv");
    std::fs::write(&log, "my own numbers\n").unwrap();
    assert!(run(&recipe(1), folder.path(), 0).unwrap_err().to_string().contains("metrics.csv"));
    assert_eq!(std::fs::read_to_string(&log).unwrap(), "my own numbers\n");
    std::fs::remove_file(log).unwrap();

    run(&recipe(1), folder.path(), 0).unwrap();
    assert!(run(&recipe(2), folder.path(), 0).unwrap_err().to_string().contains("another recipe"));
    std::fs::remove_file(folder.path().join("checkpoint.safetensors")).unwrap();
    assert!(run(&recipe(1), folder.path(), 0).unwrap_err().to_string().contains("would be replaced"));
}

#[test]
fn the_embedded_models_recipe_is_valid() {
    let recipe: Recipe = train::read_recipe(&repository("examples/recipes/nano.toml")).unwrap();
    assert_eq!(run(&recipe, tempfile::tempdir().unwrap().path(), 1).unwrap().len(), 1);
}
