use std::io;

use camino::Utf8PathBuf;
use miette::Diagnostic;
use thiserror::Error;

/// Why a wheel could not be read or normalised.
#[derive(Debug, Error, Diagnostic)]
pub enum WheelError {
    #[error("`{name}` is not a wheel's file name: {reason}")]
    #[diagnostic(code(input::wheel_name), help("a wheel is named `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`"))]
    FileName { name: String, reason: &'static str },

    #[error("`{}` is not a valid {what}", .value.escape_debug())]
    #[diagnostic(code(input::wheel_option), help("{help}"))]
    Option { what: &'static str, value: String, help: &'static str },

    #[error("cannot open `{wheel}`")]
    #[diagnostic(code(input::wheel_path), help("check the path and its permissions"))]
    Open { wheel: Utf8PathBuf, source: io::Error },

    #[error("`{wheel}` is not a readable ZIP archive")]
    #[diagnostic(code(check::zip), help("the file may be cut short or damaged; download or build it again"))]
    Archive { wheel: Utf8PathBuf, source: io::Error },

    #[error("cannot read `{member}` in `{wheel}`")]
    #[diagnostic(code(check::member_data), help("the file may be damaged; download or build it again"))]
    Read { wheel: Utf8PathBuf, member: String, source: io::Error },

    #[error("member `{}` of `{wheel}` {problem}", visible(.member))]
    #[diagnostic(
        code(check::member),
        help(
            "a wheel holds regular files, each once, at relative paths; patch the package so that it packs only those"
        )
    )]
    Member { wheel: Utf8PathBuf, member: String, problem: &'static str },

    #[error("`{wheel}` has no `{member}`")]
    #[diagnostic(code(check::missing_member), help("check that the package's build backend wrote a complete wheel"))]
    Missing { wheel: Utf8PathBuf, member: String },

    #[error("`{wheel}` has {count} `.dist-info` folders")]
    #[diagnostic(
        code(check::dist_info),
        help("installers need exactly one at the top level; patch the package so that it packs only its own")
    )]
    DistInfo { wheel: Utf8PathBuf, count: usize },

    #[error("`{member}` in `{wheel}` is {size} bytes, over the limit of {limit} for a metadata file")]
    #[diagnostic(code(check::member_size), help("check what the package's build backend wrote into it"))]
    TooLarge { wheel: Utf8PathBuf, member: String, size: u64, limit: u64 },

    #[error("`{member}` in `{wheel}` is not UTF-8")]
    #[diagnostic(code(check::encoding), help("build with a newer backend, or patch the text that it comes from"))]
    Encoding { wheel: Utf8PathBuf, member: String },

    #[error("`{wheel}` unpacks to {unpacked} bytes, {problem}")]
    #[diagnostic(code(check::bomb), help("no real wheel does; docs/verifying.md has the limits"))]
    Bomb { wheel: Utf8PathBuf, unpacked: u64, problem: String },

    #[error("cannot read the module `{member}` in `{wheel}`")]
    #[diagnostic(
        code(check::module),
        help("the file is damaged, or in a format newer than this release; do not trust it to run")
    )]
    Module { wheel: Utf8PathBuf, member: String, source: io::Error },

    #[error("cannot write a temporary copy of a module")]
    #[diagnostic(code(machine::scratch), help("point `TMPDIR` (on Windows, `TMP`) at a folder with room for it"))]
    Scratch { source: io::Error },

    #[error("cannot shorten the run path `{run_path}` of `{member}` in place: other names may share its bytes")]
    #[diagnostic(code(check::run_path), help("patch the package to link without the absolute `-rpath`"))]
    RunPath { member: String, run_path: String },

    #[error("cannot write a wheel in `{folder}`")]
    #[diagnostic(code(io::write_wheel), help("check the folder's permissions and free space"))]
    Write { folder: Utf8PathBuf, source: io::Error },
}

/// Escapes control characters, so that a member's name cannot send commands to the terminal.
fn visible(name: &str) -> String {
    name.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

/// For a reader that meets data which breaks its format.
pub(crate) fn invalid(reason: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, reason.into())
}
