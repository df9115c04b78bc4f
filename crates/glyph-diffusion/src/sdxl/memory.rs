//! Keeping within a budget of memory.

use glyph_nn::{Compute, Inventory};
use glyph_unet::Unet;

use crate::{SdxlError, SdxlFiles};

/// For the program, a GPU's driver and scratch, and what the UNet has made of a design.
const RESERVE: u64 = 700_000_000;
/// Holds all four text encoders and the VAE on a GPU, and still leaves room to decode.
const ROOM_TO_KEEP: u64 = 8_000_000_000;
/// Assumed of a GPU that does not say.
const MODEST_GPU: u64 = 8_000_000_000;

/// What a budget leaves beside the UNet, in bytes.
#[derive(Clone, Copy)]
pub struct Room(u64);

impl Room {
    /// Without a `budget`, the CPU has no limit, and a GPU nine tenths of its memory.
    pub fn new(budget: Option<u64>, files: &SdxlFiles, compute: &Compute) -> Result<Self, SdxlError> {
        let weights = Inventory::of(compute, |weights| Unet::new(weights, &files.unet.0)).count() as u64;
        let needed = weights * compute.weight_size() + RESERVE;
        match budget {
            Some(budget) => budget.checked_sub(needed).map(Self).ok_or(SdxlError::OverBudget { needed }),
            None if compute.on_cpu() => Ok(Self(u64::MAX)),
            None => Ok(Self(compute.memory().map_or(MODEST_GPU, |all| all / 10 * 9).saturating_sub(needed))),
        }
    }

    /// Where the networks that run once for each image are built.
    pub fn for_parts(self, compute: &Compute) -> Compute {
        if self.0 < ROOM_TO_KEEP { compute.streaming() } else { compute.clone() }
    }

    /// Whether there is room to decode an image whole, when one of its widest activations has so many `values`.
    pub fn decodes_whole(self, values: usize, compute: &Compute) -> bool {
        // A GPU also holds a normed copy, its patches, and the slack in its pools.
        let copies = if compute.on_cpu() { 3 } else { 5 };
        (copies * values * compute.compact_dtype().size()) as u64 <= self.0
    }
}
