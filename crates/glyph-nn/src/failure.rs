//! What a device's failures mean to a user.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{DeviceChoice, Precision};

/// A device could not be had, or failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ComputeError {
    /// The text names no device.
    #[error("unknown device {0:?}; choose cpu, cuda, cuda:N or wgpu")]
    UnknownDevice(String),
    /// The text names no precision.
    #[error("unknown dtype {0:?}; choose f32, bf16, f16 or int8")]
    UnknownPrecision(String),
    /// The back end's feature is off.
    #[error("this build has no {0} back end; rebuild with `--features {0}`")]
    NotCompiled(&'static str),
    /// The back end is there, but not the hardware or its driver.
    #[error("no {0} device was found; check its driver")]
    Absent(DeviceChoice),
    /// The device cannot compute in that precision.
    #[error("{0} cannot compute in {1}")]
    Unsupported(DeviceChoice, Precision),
    /// The device's memory ran out.
    #[error(
        "the device has too little memory; close what else uses it, or try --memory, a smaller size, f16, or the CPU"
    )]
    OutOfMemory,
    /// The device reported another error.
    #[error("the device failed: {0}")]
    Failed(String),
}

impl ComputeError {
    /// burn passes CubeCL's errors on as text, with backtraces.
    pub(crate) fn from_report(report: impl ToString) -> Self {
        let report = report.to_string();
        let lower = report.to_lowercase();
        if ["out of device memory", "out-of-memory", "out of memory", "can't allocate"]
            .iter()
            .any(|it| lower.contains(it))
        {
            return Self::OutOfMemory;
        }
        let lines = report.lines().map(str::trim).take_while(|line| !line.starts_with("Backtrace"));
        Self::Failed(lines.filter(|line| !line.is_empty()).take(6).collect::<Vec<_>>().join(" "))
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::from_report(text.unwrap_or_default())
    }
}

/// Runs `work`. Where burn panics for want of device memory, as it does while tuning, that becomes an error.
pub fn catch_out_of_memory<T, E: From<ComputeError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match ComputeError::from_panic(&*payload) {
        ComputeError::OutOfMemory => Err(ComputeError::OutOfMemory.into()),
        _ => resume_unwind(payload),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_panic_for_memory_becomes_an_error() {
        let panicking = |text: &str| catch_out_of_memory::<(), ComputeError>(|| panic!("tuning failed: {text}"));
        assert!(matches!(panicking("out of device memory allocating 8 bytes"), Err(ComputeError::OutOfMemory)));
        assert!(catch_unwind(|| panicking("a fault of another kind")).is_err());
    }

    #[test]
    fn a_report_is_one_line_without_its_backtrace() {
        let error = ComputeError::from_report("A launch failed\nCaused by:\n  no compiler\nBacktrace\n 0: main");
        assert_eq!(error.to_string(), "the device failed: A launch failed Caused by: no compiler");
    }
}
