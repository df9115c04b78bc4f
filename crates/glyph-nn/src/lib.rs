//! Devices, weight files, LoRA, and the layers that every network of glyph-sdxl is made of.
//!
//! A network has one constructor, which asks [`Weights`] for each tensor by its name in the checkpoint. Running that
//! constructor against different sources lists the network's tensors, loads it from a file, or makes it trainable.
//!
//! Channels come last everywhere: images are `[images, height, width, channels]`, sequences `[tokens, channels]`.
//! Each operation has one portable definition in burn operations. On the CPU a kernel replaces it, forward and backward.

mod bicubic;
mod compute;
#[cfg(feature = "cpu")]
mod cpu;
mod deferred;
mod dropout;
mod failure;
#[cfg(any(feature = "cuda", feature = "wgpu-untuned"))]
mod gpu;
mod host;
mod hub;
mod layers;
mod model_folder;
mod portable;
mod regions;
mod replay;
mod update;
mod weights;
mod whole_file;

pub use bicubic::bicubic_weights;
pub use compute::{Compute, DeviceChoice, Precision};
pub use deferred::Deferred;
pub use dropout::{Dropout, Dropping};
pub use failure::{ComputeError, catch_out_of_memory};
pub use glyph_kernels::{Activation, AdamStep, Pooling, Region, Resample, Window};
pub use host::{gaussian_noise, to_host};
pub use hub::{Download, watch_downloads};
pub use layers::{
    Attention, AttentionLayer, Context, Conv3x3, CrossBlock, Embedding, GroupNorm, Linear, Norm, RectifiedConv, Resnet,
    Sinusoids, activate, cross_entropy, pool,
};
pub use model_folder::{ModelFolder, anchor_model, model_file};
pub use regions::Regions;
pub use replay::Replay;
pub use update::{adamw, norm_of};
pub use weights::{
    Entry, Frozen, Init, Inventory, Lora, Named, Parameters, Storage, TensorFile, Weights, WeightsError, save_tensors,
};
pub use whole_file::{UNFINISHED, write_whole};
