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
    devices(DeviceType::Cuda).into_iter().nth(index).inspect(|device| crate::cuda::admit(index, device))
}

/// The most powerful adapter. One that is emulated on the processor counts only if `emulated` is allowed.
#[cfg(feature = "wgpu-untuned")]
pub fn wgpu(emulated: bool) -> Option<Device> {
    use burn::tensor::DeviceKind::{Cpu, DefaultDevice};
    let usable = devices(DeviceType::Wgpu).into_iter().any(|device| emulated || device != Device::wgpu(Cpu));
    usable.then(|| Device::wgpu(DefaultDevice))
}
