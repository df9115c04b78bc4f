//! Number formats. Operands are arrays of 32-bit words, each holding one, two or four neighbours along the depth of the
//! product, because that is what the dot-product instructions take.

use bytemuck::cast_slice_mut;
use half::{f16, slice::HalfFloatSliceExt};

use crate::{
    Isa,
    math::{max_of, sum_of},
};

/// Depths are padded with zeros to a multiple of this, so that they fill whole words in every format.
pub(crate) const DEPTH_MULTIPLE: usize = 4;

/// How weights are stored. See [`Isa::arithmetic`] for how they are multiplied; sums are always 32 bits wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Single precision.
    F32,
    /// 8 bits of precision, with the range of `f32`.
    Bf16,
    /// 11 bits of precision.
    F16,
    /// Signed bytes with one scale for each output.
    Int8,
}

impl Format {
    pub(crate) const fn per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::Int8 => 4,
        }
    }
}

/// What turns the integers of an `Int8` operand back into values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantisation {
    pub scale: f32,
    /// For inputs, the integer that stands for zero. For weights, the sum of the integers, which it multiplies.
    pub offset: i32,
}

impl Quantisation {
    pub const NONE: Self = Self { scale: 1.0, offset: 0 };
}

/// Encodes the weights of one output.
pub(crate) fn encode_weights(isa: Isa, format: Format, values: &[f32], words: &mut [u32]) -> Quantisation {
    if format != Format::Int8 {
        return encode_inputs(isa, format, values, words);
    }
    isa.vectorise(
        #[inline(always)]
        || {
            let scale = (max_of(values, f32::abs) / 127.0).max(f32::MIN_POSITIVE);
            let (inverse, mut sum) = (1.0 / scale, 0);
            for (byte, value) in cast_slice_mut::<_, i8>(words).iter_mut().zip(values) {
                *byte = low_byte(value * inverse) as i8;
                sum += i32::from(*byte);
            }
            Quantisation { scale: scale + poison(values), offset: sum }
        },
    )
}

/// Encodes activations. As `Int8` they are unsigned, with one scale and zero point for all of `values`.
pub(crate) fn encode_inputs(isa: Isa, format: Format, values: &[f32], words: &mut [u32]) -> Quantisation {
    assert_eq!(values.len(), words.len() * format.per_word());
    match format {
        Format::F32 => cast_slice_mut(words).copy_from_slice(values),
        Format::F16 => cast_slice_mut::<_, f16>(words).convert_from_f32_slice(values),
        Format::Bf16 => encode_bf16(isa, values, cast_slice_mut(words)),
        Format::Int8 => return encode_unsigned(isa, values, cast_slice_mut(words)),
    }
    Quantisation::NONE
}

fn encode_unsigned(isa: Isa, values: &[f32], bytes: &mut [u8]) -> Quantisation {
    isa.vectorise(
        #[inline(always)]
        || {
            let (below, above) = (max_of(values, |value| -value).max(0.0), max_of(values, |value| value).max(0.0));
            // 254 steps leave room for rounding the zero point up.
            let scale = ((below + above) / 254.0).max(f32::MIN_POSITIVE);
            let (inverse, zero) = (1.0 / scale, (below / scale).ceil());
            for (byte, value) in bytes.iter_mut().zip(values) {
                *byte = low_byte(value.mul_add(inverse, zero));
            }
            Quantisation { scale: scale + poison(values), offset: zero as i32 }
        },
    )
}

/// Zero, or NaN if a value is not finite: integers would otherwise hide the fault.
#[inline(always)]
fn poison(values: &[f32]) -> f32 {
    sum_of(values, |value| value * 0.0)
}

/// The nearest integer modulo 256, without the saturation that keeps `as` from being vectorised.
#[inline(always)]
fn low_byte(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}

/// Rounds to the nearest bf16, ties to even.
#[inline(always)]
pub(crate) fn bf16_bits(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { 0x7fc0 } else { (bits + 0x7fff + (bits >> 16 & 1)) >> 16 }
}

fn encode_bf16(isa: Isa, values: &[f32], halves: &mut [u16]) {
    #[cfg(target_arch = "x86_64")]
    let (values, halves) = if isa.arithmetic(Format::Bf16) == Format::Bf16 {
        let ((blocks, rest), (half_blocks, half_rest)) = (values.as_chunks(), halves.as_chunks_mut());
        // SAFETY: the processor multiplies in bf16, so it has these instructions.
        unsafe { encode_bf16_blocks(blocks, half_blocks) };
        (rest, half_rest)
    } else {
        (values, halves)
    };
    isa.vectorise(
        #[inline(always)]
        || halves.iter_mut().zip(values).for_each(|(half, &value)| *half = bf16_bits(value) as u16),
    );
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bf16")]
fn encode_bf16_blocks(values: &[[f32; 32]], halves: &mut [[u16; 32]]) {
    use std::arch::x86_64::*;
    for (values, halves) in values.iter().zip(halves) {
        // SAFETY: each load reads half of the block, and both types of the transmutation are 64 plain bytes.
        unsafe {
            let (low, high) = (_mm512_loadu_ps(values.as_ptr()), _mm512_loadu_ps(values.as_ptr().add(16)));
            *halves = std::mem::transmute::<__m512bh, [u16; 32]>(_mm512_cvtne2ps_pbh(high, low));
        }
    }
}

/// Value number `index` of a word of weights, unscaled.
#[inline(always)]
pub(crate) fn decode(format: Format, word: u32, index: usize) -> f32 {
    match format {
        Format::F32 => f32::from_bits(word),
        Format::Bf16 => f32::from_bits(word >> (16 * index) << 16),
        Format::F16 => {
            // Sign-extend, move the fields into place, and let a product by 2¹¹² correct the exponent's bias.
            let bits = ((word >> (16 * index) << 16) as i32 >> 3) as u32 & 0x8fff_e000;
            let finite = bits & 0x0f80_0000 != 0x0f80_0000;
            if finite { f32::from_bits(bits) * f32::from_bits(0x7780_0000) } else { f32::NAN }
        }
        Format::Int8 => f32::from((word >> (8 * index)) as i8),
    }
}
