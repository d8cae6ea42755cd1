//! This program as the launcher of the sandboxes that need nothing installed.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::view::View;
use crate::{Sandbox, supervisor};

/// The first argument of a launcher. Then come the pieces of an [`Order`], `--`, and the command.
const MARK: &str = "--enter-sandbox";
/// Linux takes no argument of more than 128 KiB, and a character has up to four bytes.
const CHARACTERS_IN_A_PIECE: usize = 30_000;

/// What a launcher is to set up.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) sandbox: Sandbox,
    pub(super) view: View,
    pub(super) variables: Vec<(String, String)>,
    pub(super) cwd: Utf8PathBuf,
}

impl Order {
    /// The arguments of this program that come before the command.
    pub(super) fn arguments(&self) -> Vec<String> {
        let text: Vec<char> = serde_json::json!(self).to_string().chars().collect();
        let pieces = text.chunks(CHARACTERS_IN_A_PIECE).map(String::from_iter);
        [MARK.to_owned()].into_iter().chain(pieces).chain(["--".to_owned()]).collect()
    }
}

/// Call first in `main`. If this process was started as a launcher, it is one, and this never returns.
pub fn launch_if_asked() {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    if let [mark, rest @ ..] = args.as_slice()
        && mark == MARK
        && let Some(end) = rest.iter().position(|word| word == "--")
        && let (pieces, [_, program, args @ ..]) = rest.split_at(end)
    {
        supervisor::exit_with(program, launch(pieces, Command::new(program).args(args)));
    }
}

fn launch(pieces: &[OsString], command: &mut Command) -> io::Result<i32> {
    let text: String = pieces.iter().map(|piece| piece.to_string_lossy()).collect();
    let Order { sandbox, view, variables, cwd } = serde_json::from_str(&text)?;
    enter(sandbox, &view, command.env_clear().envs(variables).current_dir(cwd))
}

#[cfg(target_os = "linux")]
use super::linux::enter;

#[cfg(not(target_os = "linux"))]
fn enter(sandbox: Sandbox, _: &View, _: &mut Command) -> io::Result<i32> {
    Err(io::Error::other(format!("the sandbox `{sandbox}` needs Linux")))
}
