//! Where a network runs, and how precisely.

use std::fmt;
use std::str::FromStr;

use burn::Tensor;
use burn::tensor::{DType, Device, Int, TensorData};

use crate::{ComputeError, to_host};

/// A device, as users name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// Every core of the processor.
    Cpu,
    /// The NVIDIA GPU with this index.
    Cuda(usize),
    /// A GPU through Vulkan, Metal or DirectX.
    Wgpu,
}

impl DeviceChoice {
    /// The best device that is compiled in and present.
    pub fn best() -> Self {
        #[cfg(feature = "cuda")]
        if Self::Cuda(0).is_present() {
            return Self::Cuda(0);
        }
        #[cfg(feature = "wgpu-untuned")]
        if crate::gpu::wgpu(cfg!(not(feature = "cpu"))).is_some() {
            return Self::Wgpu;
        }
        Self::Cpu
    }

    /// Whether it is compiled in and present.
    pub fn is_present(self) -> bool {
        self.open().is_ok()
    }

    fn open(self) -> Result<Device, ComputeError> {
        match self {
            #[cfg(feature = "cpu")]
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "cuda")]
            Self::Cuda(index) => crate::gpu::cuda(index).ok_or(ComputeError::Absent(self)),
            #[cfg(feature = "wgpu-untuned")]
            Self::Wgpu => crate::gpu::wgpu(true).ok_or(ComputeError::Absent(self)),
            #[allow(unreachable_patterns)]
            _ => Err(ComputeError::NotCompiled(self.back_end())),
        }
    }

    fn back_end(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda(_) => "cuda",
            Self::Wgpu => "wgpu",
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = ComputeError;

    fn from_str(text: &str) -> Result<Self, ComputeError> {
        match text {
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            "wgpu" => Some(Self::Wgpu),
            _ => text.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| ComputeError::UnknownDevice(text.into()))
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cuda(index) => write!(f, "cuda:{index}"),
            _ => f.write_str(self.back_end()),
        }
    }
}

/// The precision of weights and products. On the CPU nearly everything between products stays `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// The exact mode.
    F32,
    /// 16 bits, with the range of `f32`.
    Bf16,
    /// 16 bits, with more precision and less range.
    F16,
    /// 8-bit products and convolutions, on the CPU only.
    Int8,
}

impl FromStr for Precision {
    type Err = ComputeError;

    fn from_str(text: &str) -> Result<Self, ComputeError> {
        let named = [Self::F32, Self::Bf16, Self::F16, Self::Int8].into_iter().find(|it| it.to_string() == text);
        named.ok_or_else(|| ComputeError::UnknownPrecision(text.into()))
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An open device and a precision that it supports.
#[derive(Clone, Debug)]
pub struct Compute {
    choice: DeviceChoice,
    device: Device,
    precision: Precision,
    /// Whether the CPU packs a layer each time that it is used, and keeps no copy.
    pub(crate) streams: bool,
}

impl Compute {
    /// Opens a device.
    pub fn new(choice: DeviceChoice, precision: Precision) -> Result<Self, ComputeError> {
        let compute = Self { choice, device: choice.open()?, precision, streams: false };
        if compute.on_cpu() {
            return Ok(compute);
        }
        // One kernel shows whether the driver and its compiler work. burn panics if they cannot be started.
        let probe = std::panic::AssertUnwindSafe(|| to_host(compute.number(1.0).exp()));
        std::panic::catch_unwind(probe).unwrap_or_else(|payload| Err(ComputeError::from_panic(&*payload)))?;
        match precision != Precision::Int8 && compute.device.supports_dtype(compute.dtype()) {
            true => Ok(compute),
            false => Err(ComputeError::Unsupported(choice, precision)),
        }
    }

    /// The same device at `f32`, for the small parts that are sensitive to rounding.
    pub fn exact(&self) -> Self {
        Self { precision: Precision::F32, ..self.clone() }
    }

    /// The same device without 8-bit products, for parts that run once per image.
    pub fn unquantised(&self) -> Self {
        let precision = if self.precision == Precision::Int8 { Precision::Bf16 } else { self.precision };
        Self { precision, ..self.clone() }
    }

    /// The same device with the range of `f32` and no 8-bit products. On the CPU only weights are ever in f16.
    pub fn wide_ranged(&self) -> Self {
        if self.dtype() == DType::F16 { self.exact() } else { self.unquantised() }
    }

    /// The same device, for a network whose every weight is used just once: keeping a packed copy would only cost memory.
    pub fn streaming(&self) -> Self {
        Self { streams: true, ..self.clone() }
    }

    /// Whether it came from [`streaming`](Self::streaming).
    pub fn is_streaming(&self) -> bool {
        self.streams
    }

    /// burn's handle.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The precision of weights and products.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The device, as users name it.
    pub fn choice(&self) -> DeviceChoice {
        self.choice
    }

    /// Whether this is the processor.
    pub fn on_cpu(&self) -> bool {
        self.choice == DeviceChoice::Cpu
    }

    /// The bytes that a GPU has, if its driver says.
    pub fn memory(&self) -> Option<u64> {
        match self.choice {
            #[cfg(feature = "cuda")]
            DeviceChoice::Cuda(index) => crate::gpu::cuda_memory(index),
            _ => None,
        }
    }

    /// The bytes that one weight of a layer takes.
    pub fn weight_size(&self) -> u64 {
        match self.precision {
            Precision::F32 => 4,
            Precision::Bf16 | Precision::F16 => 2,
            Precision::Int8 => 1,
        }
    }

    /// Hands back the memory that a GPU holds for tensors that have gone.
    pub fn tidy(&self) {
        // A failure surfaces where its result is read.
        if self.finish().is_ok() {
            self.device.memory_cleanup();
        }
    }

    /// The type of activations.
    pub fn dtype(&self) -> DType {
        match self.precision {
            Precision::Bf16 if !self.on_cpu() => DType::BF16,
            Precision::F16 if !self.on_cpu() => DType::F16,
            _ => DType::F32,
        }
    }

    /// The type of activations in the largest images. Where products round to bf16 anyway, it halves their memory.
    pub fn compact_dtype(&self) -> DType {
        if self.precision == Precision::Bf16 { DType::BF16 } else { self.dtype() }
    }

    /// Uploads values as activations.
    pub fn tensor<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        Tensor::from_data(TensorData::new(values, shape), (&self.device, self.dtype()))
    }

    /// One `f32`, made on the device.
    pub fn number(&self, value: f64) -> Tensor<1> {
        Tensor::full([1], value, (&self.device, DType::F32))
    }

    /// Waits for all the work so far. A GPU's failures surface here.
    pub fn finish(&self) -> Result<(), ComputeError> {
        self.device.sync().map_err(ComputeError::from_report)
    }

    /// Two independent jobs. The CPU overlaps them, so that neither's threads wait for the end of each layer.
    pub fn both<T: Send>(&self, first: impl FnOnce() -> T + Send, second: impl FnOnce() -> T + Send) -> (T, T) {
        if self.on_cpu() { rayon::join(first, second) } else { (first(), second()) }
    }

    /// Uploads row numbers for `select`.
    pub fn indices(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<1, Int> {
        let rows: Vec<i32> = rows.into_iter().map(|row| row as i32).collect();
        let count = rows.len();
        Tensor::from_data(TensorData::new(rows, [count]), &self.device)
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.choice)?;
        if self.on_cpu() {
            write!(f, " ({}, {} threads)", glyph_kernels::Isa::best().name(), rayon::current_num_threads())?;
        }
        write!(f, " in {}", self.precision)
    }
}
