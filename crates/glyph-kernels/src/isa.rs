//! Which vector instructions to use, decided at run time.

use std::sync::OnceLock;

use crate::Format;

/// Each level includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) enum Level {
    Portable,
    Avx2,
    Avx512,
    Avx512Vnni,
    Avx512Bf16,
}

/// An instruction set that this processor can run. Holding one is the proof that makes the kernels safe to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

impl Isa {
    /// Every instruction set that this processor can run, slowest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
            #[cfg(target_arch = "x86_64")]
            (
                Level::Avx512,
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl"),
            ),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512Vnni, is_x86_feature_detected!("avx512vnni")),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512Bf16, is_x86_feature_detected!("avx512bf16")),
        ];
        levels.into_iter().take_while(|&(_, present)| present).map(|(level, _)| Self(level)).collect()
    }

    /// The fastest available set, or the available one whose [name](Self::name) is in the variable `GLYPH_ISA`.
    pub fn best() -> Self {
        static BEST: OnceLock<Isa> = OnceLock::new();
        *BEST.get_or_init(|| {
            let (available, wanted) = (Self::available(), std::env::var("GLYPH_ISA").unwrap_or_default());
            *available.iter().find(|isa| isa.name() == wanted).unwrap_or(&available[available.len() - 1])
        })
    }

    /// A short name, such as `avx2`. `portable` is plain Rust, which the compiler turns into NEON on Arm.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
            Level::Avx512Vnni => "avx512-vnni",
            Level::Avx512Bf16 => "avx512-bf16",
        }
    }

    /// The format in which weights stored as `stored` are multiplied: their own if the processor can, otherwise `f32`.
    pub fn arithmetic(self, stored: Format) -> Format {
        match stored {
            Format::Bf16 if self.0 >= Level::Avx512Bf16 => stored,
            Format::Int8 if self.0 >= Level::Avx512Vnni => stored,
            _ => Format::F32,
        }
    }

    pub(crate) fn level(self) -> Level {
        self.0
    }

    /// Compiles `body` once for each vector width and runs the right one. The closure, and all that it calls in its
    /// loops, must be `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn vectorise<R>(self, body: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
            fn avx512<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            #[target_feature(enable = "avx2,fma")]
            fn avx2<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: an `Isa` is only made for features that were detected.
            match self.0 {
                Level::Portable => {}
                Level::Avx2 => return unsafe { avx2(body) },
                _ => return unsafe { avx512(body) },
            }
        }
        body()
    }
}
