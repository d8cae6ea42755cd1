use miette::Diagnostic;
use spokeshave_host::HostError;
use spokeshave_recipe::Problem;
use spokeshave_source::SourceError;
use spokeshave_toolchain::ToolchainError;
use spokeshave_verify::{Refusal, VerifyError};
use spokeshave_wheel::WheelError;

pub(crate) type Result<T, E = BuildError> = std::result::Result<T, E>;

/// Any error of the pipeline. Its diagnostic code decides the exit code.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum BuildError {
    #[error("{what}")]
    #[diagnostic(code(build::failed))]
    Failed {
        what: String,
        #[help]
        cure: String,
    },
    #[error("the deadline came before the cell was built")]
    #[diagnostic(code(deferred::deadline), help("run the same command again; it goes on from the finished objects"))]
    Deferred,
    #[error(transparent)]
    #[diagnostic(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Host(#[from] HostError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Toolchain(#[from] ToolchainError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Wheel(#[from] WheelError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Signature(#[from] spokeshave_provenance::SignatureError),
    /// One failure, such as a wrong digest, that stops several cells.
    #[error("{0}")]
    #[diagnostic(forward(0))]
    Shared(SharedError),
}

/// An error that several cells report.
#[derive(Debug, Clone)]
pub struct SharedError(std::sync::Arc<BuildError>);

impl BuildError {
    pub(crate) fn failed(what: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Failed { what: what.into(), cure: cure.into() }
    }

    /// The machine lacks something.
    pub fn missing(what: impl Into<String>, cure: impl Into<String>) -> Self {
        ToolchainError::missing(what, cure).into()
    }

    pub(crate) fn share(self) -> SharedError {
        SharedError(self.into())
    }
}

impl std::ops::Deref for SharedError {
    type Target = BuildError;

    fn deref(&self) -> &BuildError {
        &self.0
    }
}

impl std::fmt::Display for SharedError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// An error's next step, or nothing.
pub(crate) fn help_of(error: &dyn Diagnostic) -> String {
    error.help().map(|help| help.to_string()).unwrap_or_default()
}

impl From<Refusal> for BuildError {
    fn from(Refusal { what, cure, .. }: Refusal) -> Self {
        Self::Failed { what, cure }
    }
}

impl From<VerifyError> for BuildError {
    fn from(error: VerifyError) -> Self {
        match error {
            VerifyError::OtherWheel { .. } => Self::failed(error.to_string(), help_of(&error)),
            VerifyError::Input(problem) => problem.into(),
            VerifyError::Host(error) => error.into(),
            VerifyError::Wheel(error) => error.into(),
            VerifyError::Signature(error) => error.into(),
        }
    }
}

impl From<&SharedError> for BuildError {
    fn from(error: &SharedError) -> Self {
        match &*error.0 {
            // `check` reports a problem's file and line, so it keeps its own variant.
            Self::Input(problem) => problem.clone().into(),
            _ => Self::Shared(error.clone()),
        }
    }
}

impl From<std::io::Error> for BuildError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(error.into())
    }
}
