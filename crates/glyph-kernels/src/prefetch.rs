//! Hints that bring memory into the second-level cache.

/// The line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// `count` values from `start`. The processor does not foresee runs this short by itself.
#[inline(always)]
pub(crate) fn prefetch_run<T>(start: *const T, count: usize) {
    for offset in (0..count * size_of::<T>()).step_by(64) {
        prefetch(start.cast::<u8>().wrapping_add(offset));
    }
}
