//! Tests across crates, in one program so that they are linked once.

mod alignment;
mod benchmark;
mod editing;
mod embedded;
mod fixtures;
mod golden_cases;
mod golden_frontend;
mod golden_pictures;
mod golden_spo;
#[cfg(not(feature = "cpu"))]
mod gpu;
mod loading;
mod preference;
mod replay;
mod sdxl_designs;
mod sdxl_training;
mod small_training;
mod spelling;
mod spo;
mod training;
mod verifying;
