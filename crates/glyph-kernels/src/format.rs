//! Number formats. Operands are arrays of 32-bit words, each holding one, two or four neighbours along the depth of the
//! product, because that is what the dot-product instructions take.

use bytemuck::cast_slice_mut;
use half::{f16, slice::HalfFloatSliceExt};

use crate::{
    Isa,
    math::{dot, max_of, sum_of},
};

/// Depths are padded with zeros to a multiple of this, so that they fill whole words in every format.
pub(crate) const DEPTH_MULTIPLE: usize = 4;

/// The lengths of `Int16` vectors, whose product is just under 2³¹.
const INPUT_LENGTH: f32 = 32_760.0;
const WEIGHT_LENGTH: f32 = 65_520.0;

/// How weights are stored. See [`Isa::arithmetic`] for how they are multiplied; sums are always 32 bits wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Single precision.
    F32,
    /// 8 bits of precision, with the range of `f32`.
    Bf16,
    /// 11 bits of precision.
    F16,
    /// 16-bit integers with one scale for each output, and one for each row of inputs. The scales give both vectors a
    /// fixed length, so that by the Cauchy–Schwarz inequality their dot product cannot overflow 32 bits.
    Int16,
    /// Signed bytes with one scale for each output.
    Int8,
}

impl Format {
    pub(crate) const fn per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::Bf16 | Self::F16 | Self::Int16 => 2,
            Self::Int8 => 4,
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::Int16 | Self::Int8)
    }
}

/// What turns the integers of an operand back into values.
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
    if !format.is_integer() {
        return encode_inputs(isa, format, values, words);
    }
    isa.vectorise(
        #[inline(always)]
        || {
            let largest = max_of(values, f32::abs);
            if format == Format::Int16 {
                let scale = scale_to(WEIGHT_LENGTH, dot(values, values), values.len());
                return encode_shorts(
                    values,
                    words,
                    if largest > scale * 32_767.0 { largest / 32_767.0 } else { scale },
                );
            }
            let scale = (largest / 127.0).max(f32::MIN_POSITIVE);
            let (inverse, mut sum) = (1.0 / scale, 0);
            for (byte, value) in cast_slice_mut::<_, i8>(words).iter_mut().zip(values) {
                *byte = low_bits(value * inverse) as i8;
                sum += i32::from(*byte);
            }
            Quantisation { scale: scale + poison(values), offset: sum }
        },
    )
}

/// Encodes one row of activations.
#[inline]
pub(crate) fn encode_inputs(isa: Isa, format: Format, values: &[f32], words: &mut [u32]) -> Quantisation {
    encode_pixels(isa, format, values, [1, values.len()], words)
}

/// Encodes activations with one scale for all. A product will read any `taps` of their pixels, each `channels` long.
pub(crate) fn encode_pixels(
    isa: Isa,
    format: Format,
    values: &[f32],
    [taps, channels]: [usize; 2],
    words: &mut [u32],
) -> Quantisation {
    assert_eq!(values.len(), words.len() * format.per_word());
    match format {
        Format::F32 => cast_slice_mut(words).copy_from_slice(values),
        Format::F16 => cast_slice_mut::<_, f16>(words).convert_from_f32_slice(values),
        Format::Bf16 => encode_bf16(isa, values, cast_slice_mut(words)),
        Format::Int16 => {
            return isa.vectorise(
                #[inline(always)]
                || {
                    let mut longest = 0.0_f32;
                    for pixel in values.chunks_exact(channels) {
                        let square = dot(pixel, pixel);
                        longest = if square > longest || square.is_nan() { square } else { longest };
                    }
                    encode_shorts(values, words, input_scale(taps as f32 * longest, taps * channels))
                },
            );
        }
        Format::Int8 => return encode_bytes(isa, values, cast_slice_mut(words)),
    }
    Quantisation::NONE
}

/// The scale of `count` inputs in `Int16`, from the sum of their squares. It is not finite if they are not.
#[inline(always)]
pub(crate) fn input_scale(squares: f32, count: usize) -> f32 {
    scale_to(INPUT_LENGTH, squares, count)
}

#[inline(always)]
fn scale_to(length: f32, squares: f32, count: usize) -> f32 {
    // Rounding can lengthen the vector by a half along each axis.
    squares.sqrt() / (length - 0.5 * (count as f32).sqrt()) + f32::MIN_POSITIVE
}

#[inline(always)]
pub(crate) fn encode_shorts(values: &[f32], words: &mut [u32], scale: f32) -> Quantisation {
    let inverse = 1.0 / scale;
    for (short, value) in cast_slice_mut::<_, u16>(words).iter_mut().zip(values) {
        *short = low_bits(value * inverse) as u16;
    }
    Quantisation { scale, offset: 0 }
}

/// x86 multiplies unsigned bytes by the signed weights, and Arm signed ones.
fn encode_bytes(isa: Isa, values: &[f32], bytes: &mut [u8]) -> Quantisation {
    const LOWEST: f32 = if cfg!(target_arch = "aarch64") { -128.0 } else { 0.0 };
    isa.vectorise(
        #[inline(always)]
        || {
            let (below, above) = (max_of(values, |value| -value).max(0.0), max_of(values, |value| value).max(0.0));
            // 254 steps leave room for rounding the zero point up.
            let scale = ((below + above) / 254.0).max(f32::MIN_POSITIVE);
            let (inverse, zero) = (1.0 / scale, (below / scale).ceil() + LOWEST);
            for (byte, value) in bytes.iter_mut().zip(values) {
                *byte = low_bits(value.mul_add(inverse, zero)) as u8;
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

/// The nearest integer in the low 22 bits, without the saturation that keeps `as` from being vectorised.
#[inline(always)]
fn low_bits(value: f32) -> u32 {
    (value + 12_582_912.0).to_bits()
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
        Format::Int16 => f32::from((word >> (16 * index)) as i16),
        Format::Int8 => f32::from((word >> (8 * index)) as i8),
    }
}
