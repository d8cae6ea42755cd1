//! The GPU SDKs: CUDA, and ROCm from wheels or from the machine.

pub(crate) mod conda_cuda;
pub(crate) mod cuda;
mod distribution_rocm;
pub(crate) mod driver_stub;
pub(crate) mod rocm_system;
pub(crate) mod rocm_wheels;
pub(crate) mod runtime;
mod view;
