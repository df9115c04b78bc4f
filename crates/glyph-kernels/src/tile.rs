//! The register tile: 6 rows of the left operand times a panel of 64 columns.

use bytemuck::{Pod, Zeroable};

use crate::{Format, Isa, isa::Level};

pub(crate) const ROWS: usize = 6;
pub(crate) const PANEL: usize = 64;

/// One word for each column of a panel: a step of the right operand, or a row of sums.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u32; PANEL]);

// SAFETY: 256 bytes of integers, with no padding.
unsafe impl Zeroable for Line {}
unsafe impl Pod for Line {}

impl Line {
    pub const ZERO: Self = Self([0; PANEL]);

    #[inline(always)]
    pub fn floats(&mut self) -> &mut [f32; PANEL] {
        bytemuck::cast_mut(self)
    }
}

/// The operands of one tile.
pub(crate) struct Tile<'a> {
    pub left: &'a [u32],
    /// Where each row starts in `left`.
    pub starts: [usize; ROWS],
    /// The distance between a row's words.
    pub step: usize,
    pub right: &'a [Line],
    /// Row `r` of the result is `sums[r * stride]`.
    pub sums: &'a mut [Line],
    pub stride: usize,
    /// Whether to add to the sums or replace them.
    pub accumulate: bool,
    /// Weights to bring into cache meanwhile. They come from main memory, and would otherwise stall their first tile.
    pub upcoming: &'a [Line],
}

impl Tile<'_> {
    /// Multiplies. Both operands are in `format`, which `isa` must have as an arithmetic.
    #[inline]
    pub fn run(self, isa: Isa, format: Format) {
        let reach = self.right.len().saturating_sub(1) * self.step;
        assert!(self.starts.iter().all(|start| start + reach < self.left.len()));
        assert!((ROWS - 1) * self.stride < self.sums.len());
        // SAFETY: the bounds are checked above, and `isa` vouches for the instructions.
        unsafe {
            match (isa.level(), format) {
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512Bf16, Format::Bf16) => x86::bf16(self),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512Bf16 | Level::Avx512Vnni, Format::Int8) => x86::int8(self),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx512Bf16 | Level::Avx512Vnni | Level::Avx512, Format::F32) => x86::avx512(self),
                #[cfg(target_arch = "x86_64")]
                (Level::Avx2, Format::F32) => x86::avx2(self),
                (Level::Portable, Format::F32) => self.multiply::<[f32; 4], 4>(plain_multiply_add, |_| ()),
                _ => unreachable!("{isa:?} cannot multiply in {format:?}"),
            }
        }
    }

    /// The loop behind every instruction set: `ROWS × N` vectors of type `V` stay in registers.
    #[inline(always)]
    unsafe fn multiply<V: Pod, const N: usize>(
        self,
        multiply_add: impl Fn(V, u32, V) -> V,
        prefetch: impl Fn(*const u8),
    ) {
        let rows = self.starts.map(|start| unsafe { self.left.as_ptr().add(start) });
        let passes = size_of::<Line>() / size_of::<[V; N]>();
        let pace = size_of_val(self.upcoming).div_ceil(passes * self.right.len().max(1));
        let mut upcoming = self.upcoming.as_ptr().cast::<u8>();
        for pass in 0..passes {
            let sums_of = |row: usize| row * self.stride * passes + pass;
            let stored = self.sums.as_mut_ptr().cast::<[V; N]>();
            let mut sums = [[V::zeroed(); N]; ROWS];
            if self.accumulate {
                for (row, sums) in sums.iter_mut().enumerate() {
                    *sums = unsafe { stored.add(sums_of(row)).read() };
                }
            }
            for (depth, line) in self.right.iter().enumerate() {
                let right = unsafe { std::ptr::from_ref(line).cast::<[V; N]>().add(pass).read() };
                prefetch(upcoming);
                upcoming = upcoming.wrapping_add(pace);
                for row in 0..ROWS {
                    let left = unsafe { rows[row].add(depth * self.step).read() };
                    for column in 0..N {
                        sums[row][column] = multiply_add(sums[row][column], left, right[column]);
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                unsafe { stored.add(sums_of(row)).write(sums) };
            }
        }
    }
}

#[inline(always)]
fn plain_multiply_add(sums: [f32; 4], left: u32, right: [f32; 4]) -> [f32; 4] {
    let left = f32::from_bits(left);
    // Every 64-bit Arm fuses the two operations; elsewhere `mul_add` may be a library call.
    std::array::from_fn(|lane| {
        if cfg!(target_arch = "aarch64") {
            left.mul_add(right[lane], sums[lane])
        } else {
            left * right[lane] + sums[lane]
        }
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::{arch::x86_64::*, mem::transmute};

    use super::Tile;

    #[inline(always)]
    fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    #[target_feature(enable = "avx2,fma")]
    pub unsafe fn avx2(tile: Tile) {
        let step = |sums, left, right| _mm256_fmadd_ps(_mm256_set1_ps(f32::from_bits(left)), right, sums);
        unsafe { tile.multiply::<__m256, 2>(step, prefetch) }
    }

    #[target_feature(enable = "avx512f")]
    pub unsafe fn avx512(tile: Tile) {
        let step = |sums, left, right| _mm512_fmadd_ps(_mm512_set1_ps(f32::from_bits(left)), right, sums);
        unsafe { tile.multiply::<__m512, 4>(step, prefetch) }
    }

    #[target_feature(enable = "avx512f,avx512bf16")]
    pub unsafe fn bf16(tile: Tile) {
        // SAFETY: both types are 64 plain bytes.
        let pairs = |words| unsafe { transmute::<__m512, __m512bh>(words) };
        let step =
            |sums, left, right| _mm512_dpbf16_ps(sums, pairs(_mm512_set1_ps(f32::from_bits(left))), pairs(right));
        unsafe { tile.multiply::<__m512, 4>(step, prefetch) }
    }

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub unsafe fn int8(tile: Tile) {
        let step = |sums, left: u32, right| _mm512_dpbusd_epi32(sums, _mm512_set1_epi32(left as i32), right);
        unsafe { tile.multiply::<__m512i, 4>(step, prefetch) }
    }
}
