//! Python environments, compilers and GPU SDKs.
//!
//! Start at [`Toolbox`], which locks and installs packages. [`ProbedToolchain`] is what a machine offers one cell, and
//! [`BuildEnv`] is that toolchain set up in a build folder.

mod banner;
mod build_env;
mod compiler;
mod error;
mod gpu;
mod listing;
mod machine;
mod probe_cache;
mod probed;
mod python;
mod recorded;
mod sdk;
mod store_key;
mod survey;
mod tool_view;
mod toolbox;
mod windows;

pub use build_env::BuildEnv;
pub use compiler::conda::CondaPrefixes;
pub use error::ToolchainError;
pub use gpu::{Gpu, gpus};
pub use machine::MachineState;
pub use probed::ProbedToolchain;
pub use python::{
    environment::{Environment, Environments},
    headers::is_header,
    index::{index_settings_files, index_settings_files_of_python},
    installer::Installer,
    interpreter::Interpreter,
    interpreters::Interpreters,
    package_files::OnDownload,
    request::Request,
    resolver::Resolver,
    torch::TorchBuild,
    uv::Uv,
};
pub use sdk::{
    driver_stub::DRIVER as CUDA_DRIVER,
    runtime::{runtime_folders, show_runtime, write_driver_stub},
};
pub use survey::missing_tools;
pub use tool_view::{plain_variables, show_program};
pub use toolbox::Toolbox;
