//! Layers. Each names its tensors as PyTorch checkpoints do.

mod activation;
mod attention;
mod convolution;
mod cross_block;
mod cross_entropy;
mod embedding;
mod linear;
mod norm;
mod rectified;
mod resnet;
mod sinusoids;

pub use activation::activate;
pub use attention::{Attention, AttentionLayer, Context};
pub use convolution::Conv3x3;
pub use cross_block::CrossBlock;
pub use cross_entropy::cross_entropy;
pub use embedding::Embedding;
pub use linear::Linear;
pub use norm::{GroupNorm, Norm};
pub use rectified::{RectifiedConv, pool};
pub use resnet::Resnet;
pub use sinusoids::Sinusoids;
