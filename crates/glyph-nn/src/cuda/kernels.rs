//! Compiling and launching the kernels in the `.cu` files beside this one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::CString;

use burn::tensor::DType;
use cudarc::driver::result::{launch_kernel, module};
use cudarc::driver::sys::CUmodule;
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

use super::operation::{Address, Failure, Queue};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Attention,
    Flash,
    Norms,
    Pointwise,
}

/// How many elements a thread moves at once, in rows of this `width`: 16 bytes of them, if those divide it.
pub fn lanes(dtype: DType, width: usize) -> usize {
    Some(16 / dtype.size()).filter(|&lanes| width.is_multiple_of(lanes)).unwrap_or(1)
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [usize; 3],
    pub threads: [usize; 2],
    pub shared_bytes: usize,
}

impl Grid {
    pub fn new(blocks: [usize; 3], threads: [usize; 2]) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }

    /// At least so many threads.
    pub fn covering(count: usize) -> Self {
        Self::new([count.div_ceil(256), 1, 1], [256, 1])
    }
}

/// Each has eight bytes, of which a narrower parameter reads the first.
pub trait Argument {
    fn bits(self) -> u64;
}

impl Argument for Address {
    fn bits(self) -> u64 {
        self
    }
}

impl Argument for usize {
    fn bits(self) -> u64 {
        self as u64
    }
}

impl Argument for f32 {
    fn bits(self) -> u64 {
        self.to_bits().into()
    }
}

macro_rules! arguments {
    ($($value:expr),*) => { &[$($crate::cuda::kernels::Argument::bits($value)),*] };
}
pub(super) use arguments;

thread_local! {
    /// By device, source, type and lanes.
    static MODULES: RefCell<HashMap<(usize, Source, DType, usize), CUmodule>> = RefCell::default();
}

impl Source {
    /// The driver turns PTX into machine code for any later GPU, and keeps that in its cache.
    fn compile(self, Queue { device, dtype, .. }: &Queue, lanes: usize) -> Result<CUmodule, Failure> {
        let text = match self {
            Self::Attention => include_str!("attention.cu"),
            Self::Flash => include_str!("flash.cu"),
            Self::Norms => include_str!("norms.cu"),
            Self::Pointwise => include_str!("pointwise.cu"),
        };
        let options = CompileOptions {
            arch: Some(if super::capability(*device) == Some([9, 0]) { "compute_90a" } else { "compute_80" }),
            options: vec![format!("-D{dtype:?}"), format!("-DLANES={lanes}")],
            ..Default::default()
        };
        let ptx = CString::new(compile_ptx_with_opts([include_str!("element.cuh"), text].concat(), options)?.to_src())?;
        // SAFETY: it is PTX, and ends in a zero.
        Ok(unsafe { module::load_data(ptx.as_ptr().cast()) }?)
    }
}

impl Queue {
    /// The kernel gets the [`lanes`] of `width`. Its arguments must keep it within the operation's buffers.
    pub fn launch(
        &self,
        (source, name): (Source, &str),
        width: usize,
        Grid { blocks, threads, shared_bytes }: Grid,
        arguments: &[u64],
    ) -> Result<(), Failure> {
        let lanes = lanes(self.dtype, width);
        let loaded =
            MODULES.with_borrow_mut(|modules| match modules.entry((self.device, source, self.dtype, lanes)) {
                Entry::Occupied(known) => Ok(*known.get()),
                Entry::Vacant(new) => source.compile(self, lanes).map(|module| *new.insert(module)),
            })?;
        let (blocks, threads) = (blocks.map(|it| it as u32).into(), (threads[0] as u32, threads[1] as u32, 1));
        let mut pointers: Vec<_> = arguments.iter().map(|it| std::ptr::from_ref(it).cast_mut().cast()).collect();
        // SAFETY: modules are never unloaded, and the driver copies the arguments before it returns.
        unsafe {
            let function = module::get_function(loaded, CString::new(name)?)?;
            Ok(launch_kernel(function, blocks, threads, shared_bytes as u32, self.stream, &mut pointers)?)
        }
    }
}
