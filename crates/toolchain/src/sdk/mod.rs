//! The GPU SDKs: CUDA, and ROCm from wheels or from the machine.

pub(crate) mod cuda;
pub(crate) mod rocm_system;
pub(crate) mod rocm_wheels;
pub(crate) mod runtime;
mod view;
