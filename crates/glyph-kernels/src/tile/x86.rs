//! The tile in AVX2 and AVX-512.

use std::{arch::x86_64::*, mem::transmute};

use super::{PANEL, Tile};
use crate::{Format, isa::Level};

/// # Safety
/// The processor has `level`, which can multiply in `format`, and the tile's bounds have been checked.
#[inline]
pub unsafe fn run(tile: Tile, level: Level, format: Format) {
    let multiply = match (level, format) {
        (Level::Avx2, Format::Int16) => avx2_int16,
        (Level::AvxVnni, Format::Int16) => avx_vnni_int16,
        (Level::AvxVnni, Format::Int8) => avx_vnni_int8,
        (Level::Avx2 | Level::AvxVnni, _) => avx2_f32,
        (Level::Avx512, Format::Int16) => avx512_int16,
        (_, Format::Int16) => avx512_vnni_int16,
        (_, Format::Int8) => avx512_vnni_int8,
        (_, Format::Bf16) => avx512_bf16,
        (_, Format::F32 | Format::F16) => avx512_f32,
    };
    unsafe { multiply(tile) }
}

/// One function for each line: the vectors of a row of sums, and how a word of the left operand is added to them.
macro_rules! tiles {
    ($($name:ident($features:literal): [$vector:ty; $count:literal], $multiply_add:expr;)*) => {$(
        #[target_feature(enable = $features)]
        unsafe fn $name(tile: Tile) {
            match tile.columns <= PANEL / 2 {
                true => unsafe { tile.multiply::<$vector, 2>($multiply_add) },
                false => unsafe { tile.multiply::<$vector, $count>($multiply_add) },
            }
        }
    )*};
}

tiles! {
    avx2_f32("avx2,fma"): [__m256; 2],
        |sums, left, right| _mm256_fmadd_ps(_mm256_set1_ps(f32::from_bits(left)), right, sums);
    avx2_int16("avx2"): [__m256i; 2],
        |sums, left, right| _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_set1_epi32(left as i32), right));
    avx_vnni_int16("avx2,avxvnni"): [__m256i; 2],
        |sums, left, right| _mm256_dpwssd_avx_epi32(sums, _mm256_set1_epi32(left as i32), right);
    avx_vnni_int8("avx2,avxvnni"): [__m256i; 2],
        |sums, left, right| _mm256_dpbusd_avx_epi32(sums, _mm256_set1_epi32(left as i32), right);
    avx512_f32("avx512f"): [__m512; 4],
        |sums, left, right| _mm512_fmadd_ps(_mm512_set1_ps(f32::from_bits(left)), right, sums);
    avx512_int16("avx512f,avx512bw"): [__m512i; 4],
        |sums, left, right| _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_set1_epi32(left as i32), right));
    avx512_vnni_int16("avx512f,avx512vnni"): [__m512i; 4],
        |sums, left, right| _mm512_dpwssd_epi32(sums, _mm512_set1_epi32(left as i32), right);
    avx512_vnni_int8("avx512f,avx512vnni"): [__m512i; 4],
        |sums, left, right| _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(left as i32), right);
    avx512_bf16("avx512f,avx512bf16"): [__m512; 4], |sums, left, right| {
        let pairs = |words| transmute::<__m512, __m512bh>(words);
        _mm512_dpbf16_ps(sums, pairs(_mm512_set1_ps(f32::from_bits(left))), pairs(right))
    };
}
