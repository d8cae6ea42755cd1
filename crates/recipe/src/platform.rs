//! The operating system and Python version of a cell.

use std::{fmt, str::FromStr};

use camino::{Utf8Path, Utf8PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Os {
    Linux,
    Windows,
}

impl Os {
    pub const ALL: [Self; 2] = [Self::Linux, Self::Windows];
    /// The system that this program was compiled for.
    pub const NATIVE: Self = if cfg!(windows) { Self::Windows } else { Self::Linux };

    /// Adds `/`-separated parts to a path of this system, whichever system the program runs on.
    pub fn join(self, top: &Utf8Path, relative: &str) -> Utf8PathBuf {
        match self {
            Self::Linux => format!("{top}/{relative}").into(),
            Self::Windows => format!("{top}\\{}", relative.replace('/', "\\")).into(),
        }
    }

    /// The file name of a program.
    pub fn exe(self, name: &str) -> String {
        match self {
            Self::Linux => name.to_owned(),
            Self::Windows => format!("{name}.exe"),
        }
    }
}

impl FromStr for Os {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "linux" => Ok(Self::Linux),
            "windows" => Ok(Self::Windows),
            _ => Err(format!("unknown system `{text}`; {}", crate::nearest(text, ["linux", "windows"]))),
        }
    }
}

impl fmt::Display for Os {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Linux => "linux",
            Self::Windows => "windows",
        })
    }
}

/// A CPython 3 release series.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PythonVersion {
    pub minor: u8,
}

impl PythonVersion {
    const OLDEST_MINOR: u8 = 8;

    /// As in wheel tags: `cp312`.
    pub fn tag(self) -> String {
        format!("cp3{}", self.minor)
    }
}

impl FromStr for PythonVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let minor = ["3.", "cp3", "py3", "3"].iter().find_map(|start| lower.strip_prefix(start));
        match minor.and_then(|minor| minor.parse().ok()) {
            Some(minor) if minor >= Self::OLDEST_MINOR => Ok(Self { minor }),
            _ => {
                Err(format!("`{text}` is not a supported Python series; write 3.8 or later in two parts, as \"3.12\""))
            }
        }
    }
}

impl fmt::Display for PythonVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "3.{}", self.minor)
    }
}

crate::text_value::serde_as_text!(Os, "\"linux\" or \"windows\"", { "enum": ["linux", "windows"] });
crate::text_value::serde_as_text!(PythonVersion, "\"3.10\"", { "type": "string", "examples": ["3.12"] });
