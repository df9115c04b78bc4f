//! Training, behind the `train` feature.
//!
//! ```no_run
//! use glyph_sdxl::train::{self, Interrupter, Run, Team};
//! use glyph_sdxl::{Compute, DeviceChoice, Precision};
//!
//! let compute = Compute::new(DeviceChoice::best(), Precision::Bf16)?;
//! let task = train::diffusion("recipe.toml".as_ref(), &compute)?;
//! let run = Run { folder: "run".as_ref(), compute: &compute, team: &Team::default(), interrupter: &Interrupter::new() };
//! run.train(&*task, |report| println!("{}: {}", report.step, report.loss))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::path::Path;

pub use glyph_align::{AlignRecipe, Alignment};
pub use glyph_diffusion::{SdxlRecipe, SdxlTraining};
pub use glyph_nano::{FusionRecipe, FusionTraining, NanoRecipe, NanoTraining};
pub use glyph_pixel::{PixelRecipe, PixelTraining};
pub use glyph_spo::{
    Judge, PreferenceModel, PreferenceRecipe, PreferenceSource, PreferenceTraining, Rule, SpoRecipe, SpoTraining,
};
pub use glyph_train::{
    Forecast, Interrupter, MODEL, Report, Run, Schedule, Task, Team, TrainError, Validation, read_recipe,
};

use crate::Compute;

/// The first stage, from a recipe's file.
pub fn align(recipe: &Path, compute: &Compute) -> Result<Box<dyn Task>, TrainError> {
    Ok(Box::new(Alignment::new(read_recipe(recipe)?, compute)?))
}

/// The second stage, for the model that a recipe's file names.
pub fn diffusion(recipe: &Path, compute: &Compute) -> Result<Box<dyn Task>, TrainError> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Architecture {
        Nano,
        Fusion,
        Sdxl,
    }
    #[derive(serde::Deserialize)]
    struct Heading {
        model: Architecture,
    }
    impl glyph_train::Anchored for Heading {
        fn anchor(&mut self, _: &Path) {}
    }
    Ok(match read_recipe::<Heading>(recipe)?.model {
        Architecture::Nano => Box::new(NanoTraining::new(read_recipe(recipe)?, compute)?),
        Architecture::Fusion => Box::new(FusionTraining::new(read_recipe(recipe)?, compute)?),
        Architecture::Sdxl => Box::new(SdxlTraining::new(read_recipe(recipe)?, compute)?),
    })
}

/// A step-aware preference model, from a recipe's file.
pub fn preference(recipe: &Path, compute: &Compute) -> Result<Box<dyn Task>, TrainError> {
    Ok(Box::new(PreferenceTraining::new(read_recipe(recipe)?, compute)?))
}

/// SPO, from a recipe's file. [`SpoTraining::with_judge`] takes a judge of your own.
pub fn spo(recipe: &Path, compute: &Compute) -> Result<Box<dyn Task>, TrainError> {
    Ok(Box::new(SpoTraining::new(read_recipe(recipe)?, compute)?))
}

/// The pixel Transformer with its refiner and its matcher, from a recipe's file.
pub fn pixel(recipe: &Path, compute: &Compute) -> Result<Box<dyn Task>, TrainError> {
    Ok(Box::new(PixelTraining::new(read_recipe(recipe)?, compute)?))
}
