//! Python environments, compilers and GPU SDKs. Each yields an environment and an identity.

mod activate;
mod banner;
mod conda;
mod cuda;
mod environment;
mod error;
mod gcc;
mod gpu;
mod index;
mod locked_files;
mod msvc;
mod python;
mod recorded;
mod remembered;
mod resolve;
mod rocm_system;
mod rocm_wheels;
mod runtime;
mod sdk_view;
mod torch;
mod uv;
mod windows;

pub use activate::{Active, Found};
pub use environment::{Environment, is_header};
pub use error::ToolchainError;
pub use gpu::{Gpu, gpus};
pub use python::Interpreter;
pub use resolve::Request;
pub use runtime::runtime_folders;
pub use spokeshave_recipe::{Layout, Tool, ToolKind};
pub use torch::TorchBuild;
pub use uv::Uv;

/// The time of every source, header and wheel member: 2020-01-01, well inside what ZIP and Windows can hold.
pub const EPOCH: u64 = 1_577_836_800;

type Result<T, E = ToolchainError> = std::result::Result<T, E>;
