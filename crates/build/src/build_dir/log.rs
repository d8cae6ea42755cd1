//! A cell's full log. It holds bytes, because compilers write in any code page.

use std::io::Write;

use camino::Utf8PathBuf;
use spokeshave_host::{Host, Invocation, redact};
use spokeshave_shim::protocol::CompileReport;

use crate::session::Result;

/// What a build has printed and compiled so far.
pub(crate) struct Log {
    pub(crate) path: Utf8PathBuf,
    file: fs_err::File,
    pub(crate) compiles: Vec<CompileReport>,
}

impl Log {
    pub(crate) fn path(host: &Host, recipe: &str, cell: &str) -> Utf8PathBuf {
        host.store.root().join("logs").join(recipe).join(format!("{cell}.log"))
    }

    pub(crate) fn create(path: Utf8PathBuf) -> Result<Self> {
        fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(Self { file: fs_err::File::create(&path)?, path, compiles: Vec::new() })
    }

    pub(crate) fn line(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.file, "# {}", redact(text))?)
    }

    /// Runs a command into the log, and returns whether it succeeded.
    pub(crate) fn run(&mut self, command: &Invocation) -> Result<bool> {
        self.run_watching(command, &|_| ())
    }

    /// Like [`Log::run`], and shows each line to `on_line`.
    pub(crate) fn run_watching(&mut self, command: &Invocation, on_line: &dyn Fn(&[u8])) -> Result<bool> {
        let mut written = Ok(());
        let code = command.stream(&mut |line| {
            on_line(line);
            if written.is_ok() {
                written = self.file.write_all(line);
            }
        })?;
        written?;
        self.line(&code.map_or("ended by a signal".to_owned(), |code| format!("exit code {code}")))?;
        Ok(code == Some(0))
    }
}
