//! Matrix products by cuBLASLt. It counts by columns, so it is asked for the transpose of each result.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::ptr::from_ref;

use burn::tensor::DType;
use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::{
    self as Attribute, CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_MATMUL_DESC_TRANSA,
};
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t as Preference;
use cudarc::cublaslt::sys::{self, cudaDataType};

use super::operation::{Address, Failure, Queue};

/// The scratch memory that NVIDIA advises for Hopper, in bytes.
pub const WORKSPACE: usize = 32 << 20;

/// `[rows, inputs] · [outputs, inputs]ᵀ`, summed in `f32`. Operands in `f32` keep all their bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Product {
    pub rows: usize,
    pub outputs: usize,
    pub inputs: usize,
    /// From each row to the next, in the left operand, the right one and the result.
    pub pitches: [usize; 3],
    /// If not, the right operand is `[inputs, outputs]`.
    pub transposed: bool,
    /// Whether the result stays in `f32`.
    pub wide: bool,
}

impl Product {
    pub fn linear(rows: usize, [outputs, inputs]: [usize; 2]) -> Self {
        Self { rows, outputs, inputs, pitches: [inputs, inputs, outputs], transposed: true, wide: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Case {
    product: Product,
    dtype: DType,
    biased: bool,
    /// Of every address, in bytes.
    alignment: u32,
}

struct Plan {
    description: sys::cublasLtMatmulDesc_t,
    /// Of the right operand, the left one and the result.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    algorithm: sys::cublasLtMatmulAlgo_t,
}

thread_local! {
    /// By device. Both last as long as the process.
    static PLANS: RefCell<HashMap<usize, (sys::cublasLtHandle_t, HashMap<Case, Plan>)>> = RefCell::default();
}

/// `T` is the type that cuBLASLt documents for the attribute.
unsafe fn set<T>(description: sys::cublasLtMatmulDesc_t, attribute: Attribute, value: T) -> Result<(), Failure> {
    Ok(unsafe { lt::set_matmul_desc_attribute(description, attribute, from_ref(&value).cast(), size_of::<T>()) }?)
}

impl Plan {
    /// It takes the library's first choice. Timing several would let one seed give different pictures.
    unsafe fn new(handle: sys::cublasLtHandle_t, case: Case, bias: Address) -> Result<Self, Failure> {
        let Product { rows, outputs, inputs, pitches, transposed, wide } = case.product;
        let element = match case.dtype {
            DType::F16 => cudaDataType::CUDA_R_16F,
            DType::BF16 => cudaDataType::CUDA_R_16BF,
            _ => cudaDataType::CUDA_R_32F,
        };
        let layout = |element, [rows, columns]: [usize; 2], pitch: usize| {
            lt::create_matrix_layout(element, columns as u64, rows as u64, pitch as i64)
        };
        let right = layout(element, if transposed { [outputs, inputs] } else { [inputs, outputs] }, pitches[1])?;
        let left = layout(element, [rows, inputs], pitches[0])?;
        let result = layout(if wide { cudaDataType::CUDA_R_32F } else { element }, [rows, outputs], pitches[2])?;
        let description =
            lt::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, cudaDataType::CUDA_R_32F)?;
        let preference = lt::create_matmul_pref()?;
        unsafe {
            set(description, CUBLASLT_MATMUL_DESC_TRANSA, i32::from(transposed))?;
            if case.biased {
                set(description, CUBLASLT_MATMUL_DESC_EPILOGUE, sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS)?;
                set(description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias)?;
            }
            let prefer = |attribute, value: *const c_void, size| {
                lt::set_matmul_pref_attribute(preference, attribute, value, size)
            };
            prefer(Preference::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, from_ref(&WORKSPACE).cast(), 8)?;
            for attribute in [
                Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                Preference::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
            ] {
                prefer(attribute, from_ref(&case.alignment).cast(), 4)?;
            }
            let found = lt::get_matmul_algo_heuristic(handle, description, right, left, result, result, preference);
            lt::destroy_matmul_pref(preference)?;
            Ok(Self { description, layouts: [right, left, result], algorithm: found?.algo })
        }
    }
}

impl Queue {
    /// `out = left · right + bias + residual`. The last two may be absent.
    pub fn multiply(
        &self,
        product: Product,
        out: Address,
        [left, right, bias, residual]: [Address; 4],
        workspace: Address,
    ) -> Result<(), Failure> {
        let alignment = 1 << (out | left | right | bias | residual | 128).trailing_zeros();
        let case = Case { product, dtype: self.dtype, biased: bias != 0, alignment };
        let (addend, [one, share]) = if residual == 0 { (out, [1_f32, 0.0]) } else { (residual, [1.0, 1.0]) };
        // SAFETY: the product's sizes are those of the operation's buffers.
        PLANS.with_borrow_mut(|devices| unsafe {
            let (handle, plans) = match devices.entry(self.device) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert((lt::create_handle()?, HashMap::new())),
            };
            let Plan { description, layouts, algorithm } = match plans.entry(case) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Plan::new(*handle, case, bias)?),
            };
            set(*description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias)?;
            Ok(lt::matmul(
                *handle,
                *description,
                from_ref(&one).cast(),
                from_ref(&share).cast(),
                right as _,
                layouts[0],
                left as _,
                layouts[1],
                addend as _,
                layouts[2],
                out as _,
                layouts[2],
                algorithm,
                workspace as _,
                WORKSPACE,
                self.stream.cast(),
            )?)
        })
    }
}
