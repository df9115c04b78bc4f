//! Tuned CPU kernels on slices of `f32`, with channels last.
//!
//! Every product (linear layers, convolutions, attention, their gradients) runs on one register tile, whose
//! instructions are chosen at run time by [`Isa`]. Work is split over rayon's threads in pieces of fixed size, so a
//! result does not depend on the number of threads.
//!
//! Shapes are the caller's contract: a slice of the wrong length panics.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "counted loops over arrays are what the compiler vectorises best")]

mod activation;
mod adam;
mod attention;
mod convolution;
mod cross_entropy;
mod dense;
mod element;
mod format;
mod group_norm;
mod isa;
mod lanes;
mod math;
mod output;
mod packed;
mod peak;
mod prefetch;
mod product;
mod rectified;
mod row_norm;
mod tile;

pub use activation::Activation;
pub use adam::{AdamStep, squared_length};
pub use attention::{Attention, AttentionGradients, Region};
pub use convolution::{Convolution, Resample};
pub use cross_entropy::{cross_entropy, cross_entropy_gradient};
pub use dense::Dense;
pub use element::Element;
pub use format::Format;
pub use group_norm::ChannelAffine;
pub use isa::Isa;
pub use packed::WeightRows;
pub use peak::peak;
pub use rectified::{Pooling, Rectified, Window};
pub use row_norm::{RowNorm, column_sums};
