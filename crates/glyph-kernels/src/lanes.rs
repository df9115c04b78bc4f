//! A vector of floats, which the compiler maps to whatever registers [`Isa::vectorise`](crate::Isa) allows it.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

pub(crate) const LANES: usize = 16;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Lanes(pub [f32; LANES]);

// SAFETY: it is an array of floats.
unsafe impl Zeroable for Lanes {}
unsafe impl Pod for Lanes {}

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Sums as a tile leaves them.
    #[inline(always)]
    pub fn from_words(words: [u32; LANES], integers: bool) -> Self {
        let bits = Self(bytemuck::cast(words));
        if integers { bits.zip(bits, |word, _| word.to_bits() as i32 as f32) } else { bits }
    }

    #[inline(always)]
    pub fn zip(mut self, other: Self, join: impl Fn(f32, f32) -> f32) -> Self {
        for lane in 0..LANES {
            self.0[lane] = join(self.0[lane], other.0[lane]);
        }
        self
    }

    /// `self + factor · other`
    #[inline(always)]
    pub fn plus(self, factor: f32, other: Self) -> Self {
        self.zip(other, |a, b| b.mul_add(factor, a))
    }

    /// Joins all the lanes, by halves.
    #[inline(always)]
    pub fn fold(self, join: impl Fn(f32, f32) -> f32) -> f32 {
        // Hiding the lanes keeps the optimiser from splitting the loop that made them to suit the halving.
        let lanes = std::hint::black_box(self.0);
        let eight: [f32; 8] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 8]));
        let four: [f32; 4] = std::array::from_fn(|lane| join(eight[lane], eight[lane + 4]));
        join(join(four[0], four[2]), join(four[1], four[3]))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.fold(|a, b| a + b)
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f32::$method)
            }
        }
    )*};
}

lane_by_lane!(Add::add, Sub::sub, Mul::mul);

impl Mul<f32> for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self * Self([factor; LANES])
    }
}

/// Four perfect shuffles, which the compiler turns into vector permutations. It moves bits, and does no arithmetic.
#[inline(always)]
pub(crate) fn transpose(square: &mut [Lanes; LANES]) {
    const HALF: usize = LANES / 2;
    for _ in 0..LANES.ilog2() {
        let rows = *square;
        for row in 0..HALF {
            let pair: &mut [f32; 2 * LANES] = bytemuck::cast_mut(&mut square.as_chunks_mut::<2>().0[row]);
            for lane in 0..LANES {
                pair[2 * lane] = rows[row].0[lane];
                pair[2 * lane + 1] = rows[row + HALF].0[lane];
            }
        }
    }
}
