//! An NVIDIA GPU's replacement for each operation in [`crate::portable`], where no gradient is wanted. cuBLASLt
//! multiplies, and a few kernels do the rest in one pass each. None of it is tuned at run time.

#![allow(unsafe_code)]

mod attention;
mod convolution;
mod kernels;
mod norms;
mod operation;
mod product;

use std::sync::{PoisonError, RwLock};

use burn::Tensor;
use burn::tensor::Device;
use cudarc::driver::result::device;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
};
use glyph_kernels::Activation;

pub use attention::{attend, mask_table};
pub use convolution::convolve;
use kernels::{Grid, Source, arguments, lanes};
pub use norms::{group_norm, row_norm};
use operation::{Operand, operation};
use product::Product;

/// The devices on which all this works.
static ADMITTED: RwLock<Vec<Device>> = RwLock::new(Vec::new());

fn capability(index: usize) -> Option<[i32; 2]> {
    let device = device::get(index as i32).ok()?;
    // SAFETY: the driver has just named this device.
    let read = |attribute| unsafe { device::get_attribute(device, attribute) }.ok();
    Some([read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?])
}

pub fn memory(index: usize) -> Option<u64> {
    // SAFETY: the driver has just named this device.
    device::get(index as i32).and_then(|device| unsafe { device::total_mem(device) }).ok().map(|bytes| bytes as u64)
}

/// Takes on a device, if it is Ampere or later and the toolkit's two libraries can be found.
pub fn admit(index: usize, device: &Device) {
    let portable = std::env::var_os("GLYPH_ISA").is_some_and(|name| name == "portable");
    // SAFETY: loading NVIDIA's libraries has no effect but that.
    let libraries = || unsafe { cudarc::cublaslt::sys::is_culib_present() && cudarc::nvrtc::sys::is_culib_present() };
    if !serves(device) && !portable && capability(index) >= Some([8, 0]) && libraries() {
        ADMITTED.write().unwrap_or_else(PoisonError::into_inner).push(device.clone());
    }
}

pub fn serves(device: &Device) -> bool {
    ADMITTED.read().unwrap_or_else(PoisonError::into_inner).contains(device)
}

/// Whether all of them are plain tensors on such a device.
pub fn holds<'a, const D: usize>(tensors: impl IntoIterator<Item = &'a Tensor<D>>) -> bool {
    tensors.into_iter().all(|tensor| !tensor.is_autodiff() && serves(&tensor.device()))
}

/// `function(x) ⊙ factor`
pub fn activate<const D: usize>(function: Activation, x: Tensor<D>, factor: Option<Tensor<D>>) -> Tensor<D> {
    let (shape, dtype, length) = (x.dims(), x.dtype(), x.shape().num_elements());
    assert!(factor.iter().all(|factor| factor.dims() == shape), "a factor has the shape of what it multiplies");
    let (count, function) = (length / lanes(dtype, length), function as usize);
    operation([Operand::of(x), factor.and_then(Operand::of)], shape, [], move |queue, out, [x, factor], []| {
        let grid = Grid::covering(count);
        queue.launch((Source::Pointwise, "activate"), length, grid, arguments![out, x, factor, count, function])
    })
}

/// `x · weightᵀ + bias + residual`
pub fn linear(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<1>>, residual: Option<Tensor<2>>) -> Tensor<2> {
    let ([rows, inputs], outputs) = (x.dims(), weight.dims()[0]);
    let operands = [Operand::of(x), Operand::of(weight), bias.and_then(Operand::of), residual.and_then(Operand::of)];
    operation(operands, [rows, outputs], [product::WORKSPACE], move |queue, out, operands, [workspace]| {
        queue.multiply(Product::linear(rows, [outputs, inputs]), out, operands, workspace)
    })
}
