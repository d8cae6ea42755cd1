//! Adds wheels to a clone of a stored environment, and takes packages out of it.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Enclosure, Invocation};

use super::{
    interpreter::Interpreter,
    pins::requirement_for,
    uv::{self, Uv},
};
use crate::error::Result;

/// uv for one clone. It runs in the sandbox, because it starts the clone's Python, which runs the packages' `.pth` files.
///
/// Keep it for all changes of that clone: uv remembers what the Python answered, which is half of the time of a change.
pub struct Installer {
    enclosure: Enclosure,
    uv: Invocation,
    env: Utf8PathBuf,
}

impl Installer {
    /// `env` is a clone of an environment of `python`.
    pub fn new(uv: &Uv, env: &Utf8Path, python: &Interpreter) -> Result<Self> {
        let mut enclosure = uv.host().enclosure()?;
        python.show_to(&mut enclosure);
        enclosure.allow_writes(env)?;
        Ok(Self { uv: uv.enclosed(&mut enclosure)?, enclosure, env: env.to_owned() })
    }

    /// Installs wheel files, and nothing that they require.
    pub fn install(&mut self, wheels: &[Utf8PathBuf]) -> Result<()> {
        if wheels.is_empty() {
            return Ok(());
        }
        for wheel in wheels {
            self.enclosure.show(wheel);
        }
        let command = self.pip("install").args(["--no-deps", "--no-index", "--reinstall", "--link-mode", "copy"]);
        let command = self.enclosure.wrap(command.args(wheels.iter().map(|wheel| requirement_for(wheel))));
        uv::run(&command, "install the wheel", "check it with `spokeshave verify`").map(drop)
    }

    pub fn uninstall(&self, names: &[&str]) -> Result<()> {
        let command = self.enclosure.wrap(self.pip("uninstall").args(names));
        uv::run(&command, "remove the build's packages", "check the disk, and build again").map(drop)
    }

    fn pip(&self, action: &str) -> Invocation {
        self.uv.clone().args(["pip", action, "--python", self.env.as_str()])
    }
}
