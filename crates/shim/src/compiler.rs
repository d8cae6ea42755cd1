//! The real compiler that one start of the shim stands for.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{Env, Invocation, Launch, files};
use spokeshave_recipe::{Layout, Os, ToolKind};

use crate::{
    error::Result,
    paths,
    protocol::Settings,
    rewrite::response::{self, Piece},
};

/// Set for the real compiler, so that the calls it makes itself (nvcc's to gcc) pass through.
pub(crate) const NESTED: &str = "SPOKESHAVE_SHIM_NESTED";

pub(crate) struct Compiler {
    pub(crate) kind: ToolKind,
    /// The program, with no arguments yet.
    pub(crate) command: Invocation,
    /// Whether the project's call had a response file.
    pub(crate) had_response_file: bool,
}

impl Compiler {
    pub(crate) fn new(settings: &Settings, launch: &Launch, kind: ToolKind, program: &Utf8Path) -> Self {
        let command = Invocation::new(program, &env_for_real(settings, &launch.env), &launch.cwd).with_our_stdin();
        Self { kind, command, had_response_file: false }
    }

    /// Some of the arguments go into response files when the system would refuse the line.
    pub(crate) fn with_arguments(&self, settings: &Settings, args: &[String]) -> Result<Invocation> {
        let mut command = self.command.clone();
        for piece in response::fit(settings.os, self.kind, args, self.had_response_file) {
            command = match piece {
                Piece::Words(words) => command.args(words),
                Piece::File { option, contents } => {
                    command.arg(format!("{option}{}", response_file(settings, &contents)?))
                }
            };
        }
        Ok(command)
    }
}

/// Its name follows from its contents, since a compiler may record it.
fn response_file(settings: &Settings, contents: &[u8]) -> Result<Utf8PathBuf> {
    let file = settings.path(&format!("{}/{}.rsp", Layout::TEMP, Sha256::of(contents).short(16)));
    // Windows may refuse to replace a file that another call has just written.
    if !file.is_file() {
        let written = files::write_unsynced(&file, &mut |file| std::io::Write::write_all(file, contents));
        written.or_else(|error| if file.is_file() { Ok(()) } else { Err(error) })?;
    }
    Ok(file)
}

fn env_for_real(settings: &Settings, ours: &Env) -> Env {
    let mut env = ours.clone();
    env.set(NESTED, "1");
    // nvcc and clang find the rest of MSVC from where `cl.exe` or `link.exe` is on PATH, so they must see the real one.
    if settings.os == Os::Windows {
        let is_ours = |folder: &&str| paths::below(Os::Windows, folder, &settings.root) == Layout::SHIMS;
        let others =
            paths::split_list(Os::Windows, ours.get("PATH").unwrap_or_default()).filter(|folder| !is_ours(folder));
        env.set("PATH", others.collect::<Vec<_>>().join(";"));
    }
    env
}
