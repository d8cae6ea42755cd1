use miette::Diagnostic;
use spokeshave_host::HostError;
use spokeshave_recipe::Problem;
use spokeshave_wheel::WheelError;

pub(crate) type Result<T, E = IndexError> = std::result::Result<T, E>;

/// Why publishing, selecting or installing failed.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum IndexError {
    #[error("{what}")]
    #[diagnostic(code(index::failed))]
    Failed {
        what: String,
        #[help]
        cure: String,
    },
    /// The machine or a server lacks something, or refuses.
    #[error("{what}")]
    #[diagnostic(code(machine::index))]
    Unavailable {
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
    #[error(transparent)]
    #[diagnostic(transparent)]
    Wheel(#[from] WheelError),
}

impl IndexError {
    pub(crate) fn failed(what: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Failed { what: what.into(), cure: cure.into() }
    }

    pub(crate) fn unavailable(what: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Unavailable { what: what.into(), cure: cure.into() }
    }
}

impl From<std::io::Error> for IndexError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(error.into())
    }
}
