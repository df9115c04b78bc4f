//! The types in which activations are stored between kernels.

use half::bf16;

use crate::format::bf16_bits;

/// `f32`, or `bf16` for images so large that their memory matters. Kernels compute in `f32` either way.
pub trait Element: bytemuck::Pod + Send + Sync {
    /// Exact.
    fn widen(self) -> f32;

    /// Rounds to the nearest.
    fn narrow(value: f32) -> Self;

    /// The values themselves, if they are `f32`.
    fn as_f32(values: &[Self]) -> Option<&[f32]> {
        (size_of::<Self>() == size_of::<f32>()).then(|| bytemuck::cast_slice(values))
    }
}

impl Element for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

impl Element for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        Self::from_bits(bf16_bits(value) as u16)
    }
}

#[inline(always)]
pub(crate) fn widen_into<E: Element>(values: &[E], wide: &mut [f32]) {
    wide.iter_mut().zip(values).for_each(|(wide, value)| *wide = value.widen());
}
