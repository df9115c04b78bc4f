//! Tests across crates, in one program so that they are linked once.

mod embedded;
mod fixtures;
mod golden_cases;
mod golden_frontend;
mod golden_pictures;
#[cfg(not(feature = "cpu"))]
mod gpu;
mod loading;
mod replay;
mod sdxl_designs;
mod spelling;
mod training;
