//! The tile in NEON.

use std::arch::{aarch64::*, asm};

use super::Tile;

pub unsafe fn f32(tile: Tile) {
    unsafe { tile.multiply::<float32x4_t, 4>(|sums, left, right| vfmaq_n_f32(sums, right, f32::from_bits(left))) }
}

#[target_feature(enable = "dotprod")]
pub unsafe fn int8(tile: Tile) {
    // The intrinsic for `sdot` is not stable.
    let step = |mut sums: uint32x4_t, left, right: uint32x4_t| {
        unsafe {
            asm!(
                "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                inout(vreg) sums, in(vreg) vdupq_n_u32(left), in(vreg) right,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    };
    unsafe { tile.multiply::<uint32x4_t, 4>(step) }
}
