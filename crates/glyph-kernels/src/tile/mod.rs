//! The register tile: 6 rows of the left operand times a panel of 64 columns.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, Zeroable};

use crate::{Format, Isa, isa::Level, prefetch::prefetch};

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
    /// How many of its columns are wanted. The sums of the others may be left as they are.
    pub columns: usize,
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
        assert_eq!(isa.arithmetic(format), format);
        assert!((ROWS - 1) * self.stride < self.sums.len());
        // SAFETY: the bounds are checked above, and `isa` vouches for the instructions.
        unsafe {
            match (isa.level(), format) {
                #[cfg(target_arch = "x86_64")]
                (Level::Portable, _) => self.multiply::<[f32; 4], 2>(plain_multiply_add),
                #[cfg(target_arch = "x86_64")]
                (level, _) => x86::run(self, level, format),
                #[cfg(target_arch = "aarch64")]
                (Level::NeonDot, Format::Int8) => neon::int8(self),
                #[cfg(target_arch = "aarch64")]
                _ => neon::f32(self),
                #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
                _ => self.multiply::<[f32; 4], 2>(plain_multiply_add),
            }
        }
    }

    /// The loop behind every instruction set: `ROWS × N` vectors of type `V` stay in registers.
    #[inline(always)]
    unsafe fn multiply<V: Pod, const N: usize>(self, multiply_add: impl Fn(V, u32, V) -> V) {
        let rows = self.starts.map(|start| unsafe { self.left.as_ptr().add(start) });
        let passes = size_of::<Line>() / size_of::<[V; N]>();
        let pace = size_of_val(self.upcoming).div_ceil(passes * self.right.len().max(1));
        let mut upcoming = self.upcoming.as_ptr().cast::<u8>();
        for pass in 0..(self.columns * passes).div_ceil(PANEL).min(passes) {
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

#[cfg(not(target_arch = "aarch64"))]
#[inline(always)]
fn plain_multiply_add(sums: [f32; 4], left: u32, right: [f32; 4]) -> [f32; 4] {
    std::array::from_fn(|lane| f32::from_bits(left) * right[lane] + sums[lane])
}
