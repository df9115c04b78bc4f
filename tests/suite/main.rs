//! Tests across crates, in one program so that they are linked once.

mod alignment;
mod benchmark;
mod editing;
mod embedded;
mod fixtures;
mod fuzzing;
mod golden_cases;
mod golden_frontend;
mod golden_pictures;
mod golden_spo;
#[cfg(not(feature = "cpu"))]
mod gpu;
mod loading;
mod loras;
mod memory;
mod model_forms;
mod pixel;
mod pixel_metrics;
mod pixel_training;
mod preference;
mod replay;
mod samplers;
mod sdxl_designs;
mod sdxl_training;
mod small_training;
mod spelling;
mod spo;
mod training;
mod verifying;
mod wrong_files;
