//! The compilers that the shim stands in front of.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

/// The command-line dialect of a program behind the shim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolKind {
    Gcc,
    Hipcc,
    Nvcc,
    Cl,
    ClangCl,
    /// MSVC's linker, or `lld-link`.
    Link,
}

impl ToolKind {
    /// Whether it takes `/options` and Microsoft's response files.
    pub fn is_microsoft_style(self) -> bool {
        matches!(self, Self::Cl | Self::ClangCl | Self::Link)
    }
}

/// One compiler or linker of a build.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tool {
    /// Where the shim stands in for it, relative to the build's root.
    pub at: String,
    pub kind: ToolKind,
    /// `None` when the toolchain or the machine has no such compiler.
    pub real: Option<Utf8PathBuf>,
}
