//! What some commands of other people's may see, and the wrapping that holds them to it.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;

use super::{
    bubblewrap,
    launcher::Order,
    system,
    view::{Mount, View},
};
use crate::{Host, HostError, Invocation, Sandbox, TempFolder, files, supervisor};

/// The system's folders, those of `--allow-read`, and a private `/tmp`. Callers add the tools and the own folder.
///
/// Commands that one enclosure wraps share that `/tmp`, which is removed on drop.
#[derive(Debug)]
pub struct Enclosure {
    sandbox: Sandbox,
    /// The program that sets the sandbox up.
    launcher: Utf8PathBuf,
    view: View,
    /// The user's own folders, with links resolved. No tool's folder brings them into view.
    private: Vec<Utf8PathBuf>,
    pub(crate) temp: TempFolder,
}

impl Enclosure {
    pub(super) fn under(host: &Host, sandbox: Sandbox) -> Result<Self, HostError> {
        let launcher = match sandbox {
            Sandbox::Bubblewrap => {
                host.env.which("bwrap").ok_or(HostError::MissingProgram { program: "bwrap".into() })?
            }
            _ => supervisor::PROGRAM.into(),
        };
        let temp = host.store.temp_dir()?;
        let mut enclosure = Self { sandbox, launcher, view: View::default(), private: Vec::new(), temp };
        if sandbox == Sandbox::None {
            return Ok(enclosure);
        }
        for path in system::readable().iter().chain(&host.policy.allowed) {
            enclosure.show(path);
        }
        let home = host.env.non_empty("HOME").map(Utf8Path::new);
        let private = host.policy.private.iter().map(Utf8PathBuf::as_path).chain(home).chain([host.store.root()]);
        enclosure.private.extend(private.filter_map(|folder| files::canonicalize(folder).ok()));
        let allowed: Vec<_> = host.policy.allowed.iter().filter_map(|path| files::canonicalize(path).ok()).collect();
        enclosure.private.retain(|folder| !allowed.iter().any(|allowed| folder.starts_with(allowed)));

        // With mounts, `/dev/shm` is new for each command.
        let shared_memory = (!sandbox.has_mounts()).then_some(("/dev/shm", "shm"));
        for (at, name) in [("/tmp", "tmp")].into_iter().chain(shared_memory) {
            let folder = enclosure.temp.path().join(name);
            fs_err::create_dir(&folder)?;
            enclosure.view.mounts.entry(at.into()).or_insert(Mount::Writable(folder));
        }
        enclosure.view.mounts.entry("/var/tmp".into()).or_insert(Mount::Empty);
        Ok(enclosure)
    }

    pub fn sandbox(&self) -> Sandbox {
        self.sandbox
    }

    /// A folder for `HOME` and `TMPDIR`, for commands that have none of their own.
    pub fn scratch(&mut self) -> Result<Utf8PathBuf, HostError> {
        let folder = self.temp.path().join("own");
        self.allow_writes(&folder)?;
        Ok(folder)
    }

    /// Lets commands read a file or a whole folder, at this path and where its links lead.
    ///
    /// Of a private folder, such as a home folder that is also a tool's prefix, only the software is shown.
    pub fn show(&mut self, path: &Utf8Path) {
        let Some(real) = self.view.follow(path).filter(|_| self.sandbox != Sandbox::None) else { return };
        if self.private.iter().any(|folder| folder.starts_with(&real)) {
            self.show_installation(&real);
        } else {
            self.view.mounts.entry(real.clone()).or_insert(Mount::ReadOnly(real));
        }
    }

    /// Lets commands use the software in a prefix. A prefix such as `~/.local` also holds private files.
    pub fn show_installation(&mut self, prefix: &Utf8Path) {
        for folder in system::software_in(prefix) {
            if let Some(real) = self.view.follow(&folder).filter(|real| !self.private.contains(real)) {
                self.view.mounts.entry(real.clone()).or_insert(Mount::ReadOnly(real));
            }
        }
    }

    /// Lets commands run a program with the software that is installed beside its real file.
    pub fn show_program(&mut self, program: &Utf8Path) {
        self.show(program);
        let Ok(real) = files::canonicalize(program) else { return };
        // Any other folder, such as `~/Downloads`, is no installation.
        if let Some(prefix) = real.parent().filter(|folder| folder.ends_with("bin")).and_then(Utf8Path::parent) {
            self.show_installation(prefix);
        }
    }

    /// Lets commands write to a folder, which is made if need be.
    pub fn allow_writes(&mut self, folder: &Utf8Path) -> Result<(), HostError> {
        fs_err::create_dir_all(folder)?;
        if let Some(real) = self.view.follow(folder) {
            self.view.mounts.insert(real.clone(), Mount::Writable(real));
        }
        Ok(())
    }

    /// Leaves commands the machine's network, for a cache that is on it.
    pub fn allow_network(&mut self) {
        self.view.has_network = true;
        self.show("/etc/resolv.conf".into());
    }

    /// Shows a `/proc/cpuinfo` that is the same on every machine, and has only the instructions of every x86-64.
    pub fn show_baseline_cpu(&mut self) -> Result<(), HostError> {
        self.add_file("/proc/cpuinfo".into(), include_str!("cpuinfo.txt"))
    }

    /// Shows a read-only file with this text, whatever the machine has at that path. Call it after all else is shown.
    pub fn add_file(&mut self, at: &Utf8Path, text: &str) -> Result<(), HostError> {
        if self.sandbox.has_mounts() && !at.exists() {
            self.view.make_room_for(at);
        }
        let file = self.temp.path().join(format!("added-{}", Sha256::of(at.as_str()).short(16)));
        fs_err::write(&file, text)?;
        self.view.mounts.insert(at.to_owned(), Mount::ReadOnly(file));
        Ok(())
    }

    /// Shows `folder` at another path, writable. Only a sandbox with mounts can.
    pub(crate) fn mount_folder(&mut self, folder: &Utf8Path, at: &Utf8Path) {
        self.view.mounts.insert(at.to_owned(), Mount::Writable(folder.to_owned()));
    }

    /// Makes a command run inside, with no network. It ends when we do.
    pub fn wrap(&self, command: Invocation) -> Invocation {
        self.enter(command, &[], false).supervised(self.temp.paths(), &self.temp.lock)
    }

    /// [`Enclosure::wrap`] with the machine's GPUs.
    pub fn wrap_with_gpus(&self, command: Invocation) -> Invocation {
        self.enter(command, &[], true).supervised(self.temp.paths(), &self.temp.lock)
    }

    /// `files` are more read-only files, each with the path at which it is to be.
    pub(crate) fn enter(
        &self,
        mut command: Invocation,
        files: &[(Utf8PathBuf, Utf8PathBuf)],
        has_gpus: bool,
    ) -> Invocation {
        // bubblewrap sets it, and a build must see the same environment in every sandbox.
        if cfg!(unix) {
            command.env.set("PWD", command.cwd.as_str());
        }
        if self.sandbox == Sandbox::None {
            return command;
        }
        let mut view = self.view.clone();
        view.mounts.extend(files.iter().map(|(from, at)| (at.clone(), Mount::ReadOnly(from.clone()))));
        if has_gpus {
            view.mounts.extend(system::gpu_devices().into_iter().map(|path| (path, Mount::Device)));
        }
        for folder in &self.private {
            view.hide(folder);
        }
        let view = view.without_repeats();
        clear_mount_points(&view);
        let args = if self.sandbox == Sandbox::Bubblewrap {
            bubblewrap::arguments(&view, &command.env, &command.cwd)
        } else {
            let variables = command.env.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            Order { sandbox: self.sandbox, view, variables, cwd: command.cwd.clone() }.arguments()
        };
        command.through(&self.launcher, args)
    }
}

/// An earlier command may have left a link on the way to a mount point in the private `/tmp`. The launcher would
/// follow it while it still sees the whole machine.
fn clear_mount_points(view: &View) {
    let Some(Mount::Writable(folder)) = view.mounts.get(Utf8Path::new("/tmp")) else { return };
    for below in view.mounts.keys().filter_map(|path| path.strip_prefix("/tmp").ok()) {
        if let Some(link) = files::first_link(folder, below) {
            let _ = fs_err::remove_file(link);
        }
    }
}
