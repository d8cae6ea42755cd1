//! A view as a command line for bubblewrap.

use camino::Utf8Path;

use super::view::{Mount, View};
use crate::{Env, sys};

/// What root keeps: enough for `tar` and `cp -p`, and nothing that could change a mount.
const CAPABILITIES: [&str; 4] = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID"];

/// The arguments that come before the command.
pub(super) fn arguments(view: &View, env: &Env, cwd: &Utf8Path) -> Vec<String> {
    let mut args = vec!["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--proc", "/proc", "--dev", "/dev"];
    args.extend((!view.has_network).then_some("--unshare-net"));
    if sys::is_root() {
        args.extend(["--cap-drop", "ALL"]);
        args.extend(CAPABILITIES.into_iter().flat_map(|name| ["--cap-add", name]));
    }
    for (path, mount) in &view.mounts {
        match mount {
            Mount::ReadOnly(from) => args.extend(["--ro-bind-try", from.as_str()]),
            Mount::Writable(from) => args.extend(["--bind", from.as_str()]),
            Mount::Device => args.extend(["--dev-bind-try", path.as_str()]),
            Mount::Empty => args.push("--tmpfs"),
            Mount::Link(target) => args.extend(["--symlink", target.as_str()]),
        }
        args.push(path.as_str());
    }
    args.extend(env.iter().flat_map(|(name, value)| ["--setenv", name, value]));
    args.extend(["--remount-ro", "/", "--chdir", cwd.as_str(), "--"]);
    args.into_iter().map(str::to_owned).collect()
}
