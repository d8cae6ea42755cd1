use miette::Diagnostic;
use spokeshave_host::HostError;

pub(crate) type Result<T, E = ShimError> = std::result::Result<T, E>;

/// Why the shim could not run a compiler. A compiler that fails is no error: its exit code is passed on.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum ShimError {
    #[error("this build has no `{name}`")]
    #[diagnostic(code(machine::compiler), help("use a toolchain that has a compiler, or install it"))]
    NoCompiler { name: String },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Host(#[from] HostError),
}

impl From<std::io::Error> for ShimError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(error.into())
    }
}
