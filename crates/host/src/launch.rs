//! How this process was started, for a program that needs no store.

use std::io;

use camino::Utf8PathBuf;

use crate::{Env, raw_text};

/// This process's arguments, environment and folder, as [`raw_text`], so that no byte of them is lost.
pub struct Launch {
    /// Without the program's own name.
    pub args: Vec<String>,
    pub env: Env,
    pub cwd: Utf8PathBuf,
}

impl Launch {
    pub fn capture() -> io::Result<Self> {
        let mut env = Env::native();
        std::env::vars_os().for_each(|(name, value)| env.set(raw_text::from_os(&name), raw_text::from_os(&value)));
        Ok(Self {
            args: std::env::args_os().skip(1).map(|arg| raw_text::from_os(&arg)).collect(),
            cwd: raw_text::from_os(std::env::current_dir()?.as_os_str()).into(),
            env,
        })
    }
}
