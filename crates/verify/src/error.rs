use miette::Diagnostic;
use spokeshave_host::HostError;
use spokeshave_provenance::SignatureError;
use spokeshave_recipe::Problem;
use spokeshave_wheel::WheelError;

pub(crate) type Result<T> = std::result::Result<T, VerifyError>;

/// Why a wheel could not be judged, or is not the one that it claims to be.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum VerifyError {
    #[error("the wheel is not the one that its provenance describes:\nstated {stated:?}\nactual \"{actual}\"")]
    #[diagnostic(code(check::provenance), help("fetch both files again; if they still disagree, trust neither"))]
    OtherWheel { stated: String, actual: spokeshave_digest::Sha256 },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Host(#[from] HostError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Wheel(#[from] WheelError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Signature(#[from] SignatureError),
}

impl From<std::io::Error> for VerifyError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(error.into())
    }
}
