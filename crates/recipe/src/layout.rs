//! The folders of a build. Their paths reach the wheel, so they are the same on every machine.

use camino::Utf8PathBuf;

use crate::platform::Os;

/// The places of a build's source, environment, SDK and output, below one root.
#[derive(Debug, Clone)]
pub struct Layout {
    pub os: Os,
    /// The root as the build sees it.
    pub inside: Utf8PathBuf,
    /// The same folder as this process sees it, which differs under a sandbox.
    pub outside: Utf8PathBuf,
}

impl Layout {
    pub const SOURCE: &str = "src";
    pub const ENV: &str = "env";
    pub const SDK: &str = "sdk";
    pub const SHIMS: &str = "bin";
    pub const PYTHON_HEADERS: &str = "include";
    /// The base interpreter: a clone on Windows and for conda-forge's, and else only a name in compiled files.
    pub const PYTHON: &str = "python";
    pub const OUTPUT: &str = "out";
    pub const HOME: &str = "home";
    pub const TEMP: &str = "tmp";
    /// spokeshave's own working files: the shim's objects and answers, and helper programs.
    pub const SCRATCH: &str = "obj";

    /// A path for the build, from `/`-separated parts below the root.
    pub fn inside(&self, relative: &str) -> Utf8PathBuf {
        self.os.join(&self.inside, relative)
    }

    pub fn outside(&self, relative: &str) -> Utf8PathBuf {
        relative.split('/').fold(self.outside.clone(), |path, part| path.join(part))
    }

    /// The environment's programs, relative to the environment.
    pub fn scripts(os: Os) -> &'static str {
        match os {
            Os::Linux => "bin",
            Os::Windows => "Scripts",
        }
    }

    /// The environment's packages, relative to it, at a path that names no Python version.
    pub fn site_packages(os: Os) -> &'static str {
        match os {
            Os::Linux => "lib/python/site-packages",
            Os::Windows => "Lib/site-packages",
        }
    }

    /// The interpreter of the environment in `folder`, for the build.
    pub fn python(&self, folder: &str) -> Utf8PathBuf {
        self.inside(&format!("{folder}/{}/{}", Self::scripts(self.os), self.os.exe("python")))
    }
}
