//! Private mounts that show a folder at the build path, with the network off.
//!
//! The real build path is never touched, because a run without a sandbox may be using it. Instead its parent is
//! replaced by a private folder that holds ours and the parent's other entries.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use crate::bubblewrap::{Bubblewrap, Devices, Mount};
use crate::hidden_home::HiddenHome;
use crate::{Host, HostError, Invocation, Sandbox, TempFolder, files};

/// Each neighbour costs a mount. Above this many, only those named in our paths or environment are mounted.
const MOST_NEIGHBOURS: usize = 200;

/// Run as `sh -c SCRIPT MOUNT READ_ONLY... -- (FROM TO)... -- NAME=VALUE... -- CWD PROGRAM ARG...`. A neighbour may
/// have vanished since we looked. Some kernels refuse a read-only mount here, and the build then goes on without it.
const UNSHARE_SCRIPT: &str = concat!(
    r#"while [ "$1" != -- ]; do [ ! -e "$1" ] || "$0" -n -o bind,ro "$1" "$1" 2>/dev/null; shift; done; shift; "#,
    r#"while [ "$1" != -- ]; do [ ! -e "$1" ] || "$0" -n --rbind "$1" "$2" || [ ! -e "$1" ] || exit 125; shift 2; done; "#,
    r#"shift; while [ "$1" != -- ]; do export "$1"; shift; done; "#,
    r#"cd "$2" || exit 125; unset OLDPWD; shift 2; exec "$@""#,
);
/// The store's folders that later builds take their inputs from, and whose files are not digested on each use.
const STORED_INPUTS: [&str; 3] = ["environments", "conda", "uv-cache"];

#[derive(Debug)]
enum Launcher {
    Bubblewrap { bwrap: Utf8PathBuf },
    Unshare { unshare: Utf8PathBuf, mount: Utf8PathBuf },
}

/// Another entry of the build path's parent.
#[derive(Debug)]
struct Neighbour {
    name: String,
    link_target: Option<Utf8PathBuf>,
}

/// A folder, and how to show it at the build path.
#[derive(Debug)]
pub(crate) struct Mounts {
    launcher: Launcher,
    /// The build path's parent, with links resolved, and its last component.
    parent: Utf8PathBuf,
    name: String,
    neighbours: Vec<Neighbour>,
    /// The store, with links resolved.
    store: Utf8PathBuf,
    hidden_home: Arc<HiddenHome>,
    pub(crate) writable: Vec<Utf8PathBuf>,
    /// Files of [`Mounts::folder`] that bubblewrap is to show read-only.
    pub(crate) protected: Vec<Utf8PathBuf>,
    pub(crate) has_network: bool,
    pub(crate) folder: Utf8PathBuf,
    pub(crate) temp: TempFolder,
}

impl Mounts {
    /// `None` for [`Sandbox::None`].
    pub(crate) fn prepare(host: &Host, sandbox: Sandbox, canonical: &Utf8Path) -> Result<Option<Self>, HostError> {
        let find = |program| host.env.which(program).ok_or(HostError::MissingSandbox { sandbox, program });
        let launcher = match sandbox {
            Sandbox::Bubblewrap => Launcher::Bubblewrap { bwrap: find("bwrap")? },
            Sandbox::Unshare => Launcher::Unshare { unshare: find("unshare")?, mount: find("mount")? },
            Sandbox::None => return Ok(None),
        };
        let (Some(parent), Some(name)) = (canonical.parent(), canonical.file_name()) else {
            return Err(HostError::WorkspaceTaken {
                path: canonical.to_owned(),
                reason: "it has no parent".to_owned(),
            });
        };
        fs_err::create_dir_all(parent)?;
        let parent = files::canonicalize(parent)?;
        let temp = host.store.temp_dir()?;
        let folder = temp.path().join("work");
        fs_err::create_dir(&folder)?;
        let neighbours = neighbours(host, &parent, name)?;
        let writable = files::canonicalize("/tmp").into_iter().collect();
        let mounts = Self {
            launcher,
            parent,
            name: name.to_owned(),
            neighbours,
            store: files::canonicalize(host.store.root())?,
            hidden_home: Arc::clone(&host.hidden_home),
            writable,
            protected: Vec::new(),
            has_network: false,
            folder,
            temp,
        };
        if matches!(mounts.launcher, Launcher::Unshare { .. }) {
            mounts.make_mount_points()?;
        }
        Ok(Some(mounts))
    }

    pub(crate) fn is_bubblewrap(&self) -> bool {
        matches!(self.launcher, Launcher::Bubblewrap { .. })
    }

    pub(crate) fn wrap(&self, mut command: Invocation, devices: Devices) -> Invocation {
        match &self.launcher {
            Launcher::Bubblewrap { bwrap } => {
                let mounts = self.bubblewrap_mounts();
                Bubblewrap { program: bwrap, has_network: self.has_network, devices, mounts }.wrap(command)
            }
            Launcher::Unshare { unshare, mount } => {
                let loader_variables = command.take_loader_variables();
                let args = self.unshare_args(mount, &loader_variables, &command.cwd);
                command.through(unshare, args)
            }
        }
    }

    fn bubblewrap_mounts(&self) -> Vec<(Utf8PathBuf, Mount)> {
        let mut mounts = vec![(self.parent.clone(), Mount::Empty)];
        let is_parent_writable = self.writable.iter().any(|dir| self.parent.starts_with(dir));
        for Neighbour { name, link_target } in self.neighbours.iter().filter(|_| !self.hidden_home.covers(&self.parent))
        {
            let path = self.parent.join(name);
            mounts.push(match link_target {
                Some(target) => (path, Mount::Link(target.clone())),
                None if is_parent_writable => (path.clone(), Mount::Writable(path)),
                None => (path.clone(), Mount::ReadOnly(path)),
            });
        }
        // The store may lie in `/tmp`, which is writable.
        if !self.hidden_home.covers(&self.store) && self.store != self.parent {
            mounts.push((self.store.clone(), Mount::ReadOnly(self.store.clone())));
        }
        let writable = self.writable.iter().filter(|dir| **dir != self.parent);
        mounts.extend(writable.map(|dir| (dir.clone(), Mount::Writable(dir.clone()))));
        mounts.extend(self.hidden_home.mounts());
        let inside = self.parent.join(&self.name);
        for file in &self.protected {
            let at = file.strip_prefix(&self.folder).ok().map(|below| inside.join(below));
            mounts.extend(at.map(|at| (at, Mount::ReadOnly(file.clone()))));
        }
        mounts.push((inside, Mount::Writable(self.folder.clone())));
        mounts
    }

    /// The replacement for the parent is assembled here while the real parent is visible, then mounted over it.
    fn stage(&self) -> Utf8PathBuf {
        self.temp.path().join("stage")
    }

    fn make_mount_points(&self) -> Result<(), HostError> {
        let stage = self.stage();
        fs_err::create_dir_all(stage.join(&self.name))?;
        for Neighbour { name, link_target } in &self.neighbours {
            match link_target {
                Some(target) => files::symlink(target, stage.join(name))?,
                None if self.parent.join(name).is_dir() => fs_err::create_dir(stage.join(name))?,
                None => fs_err::write(stage.join(name), "")?,
            }
        }
        Ok(())
    }

    fn unshare_args(&self, mount: &Utf8Path, variables: &[(String, String)], cwd: &Utf8Path) -> Vec<String> {
        let spaces = if self.has_network { "-rm" } else { "-rmn" };
        let mut args = [spaces, "/bin/sh", "-c", UNSHARE_SCRIPT, mount.as_str()].map(str::to_owned).to_vec();
        args.extend(STORED_INPUTS.map(|name| self.store.join(name).into_string()));
        args.push("--".to_owned());
        let stage = self.stage();
        let neighbours = self.neighbours.iter().filter(|neighbour| neighbour.link_target.is_none());
        let binds = neighbours
            .map(|neighbour| [self.parent.join(&neighbour.name), stage.join(&neighbour.name)])
            .chain([[self.folder.clone(), stage.join(&self.name)], [stage.clone(), self.parent.clone()]]);
        args.extend(binds.flatten().map(Utf8PathBuf::into_string));
        args.push("--".to_owned());
        args.extend(variables.iter().map(|(name, value)| format!("{name}={value}")));
        args.extend(["--".to_owned(), cwd.to_string()]);
        args
    }
}

fn neighbours(host: &Host, parent: &Utf8Path, ours: &str) -> Result<Vec<Neighbour>, HostError> {
    let mut names: Vec<String> = fs_err::read_dir(parent)?
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        .filter(|name| name != ours)
        .collect();
    if names.len() > MOST_NEIGHBOURS {
        let paths = [host.cwd.as_str(), host.exe.as_str(), host.store.root().as_str()];
        let mentions: Vec<&str> = host.env.iter().map(|(_, value)| value).chain(paths).collect();
        names.retain(|name| mentions.iter().any(|text| text.contains(&format!("/{name}"))));
    }
    names.sort();
    Ok(names
        .into_iter()
        .map(|name| Neighbour { link_target: parent.join(&name).read_link_utf8().ok(), name })
        .collect())
}
