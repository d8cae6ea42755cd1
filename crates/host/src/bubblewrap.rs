//! A command line for bubblewrap: the machine's files read-only, with exceptions that may be given in any order.

use camino::{Utf8Path, Utf8PathBuf};

use crate::Invocation;

/// What a command finds at one path.
#[derive(Debug, Clone)]
pub(crate) enum Mount {
    /// This file or folder of the machine's, if it still exists.
    ReadOnly(Utf8PathBuf),
    Writable(Utf8PathBuf),
    /// An empty folder of the command's own.
    Empty,
    Link(Utf8PathBuf),
}

/// Whose `/dev` a command sees.
#[derive(Clone, Copy)]
pub(crate) enum Devices {
    Minimal,
    Host,
}

pub(crate) struct Bubblewrap<'a> {
    pub(crate) program: &'a Utf8Path,
    pub(crate) has_network: bool,
    pub(crate) devices: Devices,
    /// Of two at one path, the later one counts.
    pub(crate) mounts: Vec<(Utf8PathBuf, Mount)>,
}

impl Bubblewrap<'_> {
    pub(crate) fn wrap(mut self, mut command: Invocation) -> Invocation {
        let loader_variables = command.take_loader_variables();
        let mut args = vec!["--die-with-parent", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc"];
        args.extend((!self.has_network).then_some("--unshare-net"));
        args.extend(match self.devices {
            Devices::Minimal => &["--dev", "/dev"][..],
            Devices::Host => &["--dev-bind", "/dev", "/dev"],
        });
        // A mount hides the earlier ones below it, so outer folders come first.
        self.mounts.sort_by_key(|(path, _)| path.components().count());
        for (path, mount) in &self.mounts {
            match mount {
                Mount::ReadOnly(from) => args.extend(["--ro-bind-try", from.as_str()]),
                Mount::Writable(from) => args.extend(["--bind-try", from.as_str()]),
                Mount::Empty => args.push("--tmpfs"),
                Mount::Link(target) => args.extend(["--symlink", target.as_str()]),
            }
            args.push(path.as_str());
        }
        args.extend(loader_variables.iter().flat_map(|(name, value)| ["--setenv", name, value]));
        args.extend(["--chdir", command.cwd.as_str(), "--"]);
        let args = args.into_iter().map(str::to_owned).collect();
        command.through(self.program, args)
    }
}
