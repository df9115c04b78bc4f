//! Which vector instructions to use, decided at run time.

use std::sync::OnceLock;

use crate::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "each architecture has only some")]
pub(crate) enum Level {
    Portable,
    NeonDot,
    Avx2,
    AvxVnni,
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
        #[cfg(target_arch = "x86_64")]
        let extensions = {
            use is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            let avx512 = avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
            [
                (Level::Avx2, avx2),
                (Level::AvxVnni, avx2 && has!("avxvnni")),
                (Level::Avx512, avx512),
                (Level::Avx512Vnni, avx512 && has!("avx512vnni")),
                (Level::Avx512Bf16, avx512 && has!("avx512vnni") && has!("avx512bf16")),
            ]
        };
        #[cfg(target_arch = "aarch64")]
        let extensions = [(Level::NeonDot, std::arch::is_aarch64_feature_detected!("dotprod"))];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let extensions = [];
        let levels = [(Level::Portable, true)].into_iter().chain(extensions);
        levels.filter(|&(_, present)| present).map(|(level, _)| Self(level)).collect()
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
            Level::NeonDot => "neon-dot",
            Level::Avx2 => "avx2",
            Level::AvxVnni => "avx-vnni",
            Level::Avx512 => "avx512",
            Level::Avx512Vnni => "avx512-vnni",
            Level::Avx512Bf16 => "avx512-bf16",
        }
    }

    /// The format in which weights stored as `stored` are multiplied: their own if the processor can, otherwise the
    /// narrowest that holds them.
    pub fn arithmetic(self, stored: Format) -> Format {
        use Level::*;
        match (stored, self.0) {
            (Format::Bf16, Avx512Bf16) | (Format::Int8, NeonDot | AvxVnni | Avx512Vnni | Avx512Bf16) => stored,
            (Format::Int8 | Format::Int16, Avx2 | AvxVnni | Avx512 | Avx512Vnni | Avx512Bf16) => Format::Int16,
            _ => Format::F32,
        }
    }

    /// The fastest format for weights of two bytes that is at least as precise as `Bf16`.
    pub fn two_byte_format(self) -> Format {
        let native = [Format::Bf16, Format::Int16].into_iter().find(|&format| self.arithmetic(format) == format);
        native.unwrap_or(Format::Bf16)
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
                Level::Portable | Level::NeonDot => {}
                Level::Avx2 | Level::AvxVnni => return unsafe { avx2(body) },
                Level::Avx512 | Level::Avx512Vnni | Level::Avx512Bf16 => return unsafe { avx512(body) },
            }
        }
        body()
    }
}
