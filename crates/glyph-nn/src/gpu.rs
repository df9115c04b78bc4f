//! Finding a GPU, and keeping its compiled kernels.

use burn::cubecl::config::cache::CacheConfig;
use burn::cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use burn::tensor::{Device, DeviceType};

/// Kernels take minutes to compile and tune. Left to itself burn keeps only the tuning, and under the current folder.
/// A program that has already configured CubeCL keeps its own settings.
fn cache_kernels() {
    let mut config = CubeClRuntimeConfig::from_current_dir().override_from_env();
    config.compilation.cache = true;
    if matches!(config.environment.path, CacheConfig::Target) {
        config.environment.path = CacheConfig::Global;
    }
    CubeClRuntimeConfig::try_set(config);
}

fn devices(kind: DeviceType) -> Vec<Device> {
    cache_kernels();
    Device::enumerate(kind).into_vec()
}

#[cfg(feature = "cuda")]
pub fn cuda(index: usize) -> Option<Device> {
    devices(DeviceType::Cuda).into_iter().nth(index)
}

/// All its bytes, used or not. burn reports only the largest buffer.
#[cfg(feature = "cuda")]
pub fn cuda_memory(index: usize) -> Option<u64> {
    use cudarc::driver::result::device;
    // SAFETY: the driver has just named this device.
    #[allow(unsafe_code)]
    let bytes = device::get(index as i32).and_then(|device| unsafe { device::total_mem(device) });
    bytes.ok().map(|bytes| bytes as u64)
}

/// The most powerful adapter. One that is emulated on the processor counts only if `emulated` is allowed.
#[cfg(feature = "wgpu-untuned")]
pub fn wgpu(emulated: bool) -> Option<Device> {
    use burn::tensor::DeviceKind::{Cpu, DefaultDevice};
    let usable = devices(DeviceType::Wgpu).into_iter().any(|device| emulated || device != Device::wgpu(Cpu));
    usable.then(|| Device::wgpu(DefaultDevice))
}
