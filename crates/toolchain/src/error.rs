//! This crate's errors.

use miette::Diagnostic;
use spokeshave_host::HostError;
use spokeshave_recipe::Problem;

pub(crate) type Result<T, E = ToolchainError> = std::result::Result<T, E>;

/// Why a tool or a package could not be found, locked or installed.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum ToolchainError {
    /// The machine lacks something.
    #[error("{what}")]
    #[diagnostic(code(machine::missing))]
    Missing {
        what: String,
        #[help]
        cure: String,
    },
    /// The packages are not what the cell needs.
    #[error("{what}")]
    #[diagnostic(code(check::packages))]
    Mismatch {
        what: String,
        #[help]
        cure: String,
    },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Host(#[from] HostError),
}

impl ToolchainError {
    pub fn missing(what: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Missing { what: what.into(), cure: cure.into() }
    }

    pub fn mismatch(what: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Mismatch { what: what.into(), cure: cure.into() }
    }
}

impl From<std::io::Error> for ToolchainError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(error.into())
    }
}
