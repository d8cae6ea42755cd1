//! Which of the system's files a build has read, so that its wheel is reused only while those stay the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{
    folder_state::stamp_at,
    system_state::{PACKAGE_DATABASES, SystemState},
};

/// Files with their stamps at the time of reading. Other programs' reads are among them, which does no harm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FilesRead {
    stamps: BTreeMap<String, u64>,
    /// Whether the kernel has lost count, so that any file may have been read.
    is_incomplete: bool,
}

impl FilesRead {
    /// These programs as they are now, and the package manager's database, which stands for the system's other tools.
    pub fn of_tools<'a>(programs: impl Iterator<Item = &'a Utf8PathBuf>) -> Self {
        let mut read = Self::default();
        programs.map(|program| program.as_str()).chain(PACKAGE_DATABASES).for_each(|file| read.add(file));
        read
    }

    /// What to blame if a build might now read something else.
    pub fn first_change(&self) -> Option<&str> {
        self.changes().next().or(self.is_incomplete.then_some("/usr"))
    }

    /// A file that has changed, and is not among those that were read `later`.
    pub fn first_replaced(&self, later: &Self) -> Option<&str> {
        self.changes().find(|file| !later.stamps.contains_key(*file))
    }

    fn changes(&self) -> impl Iterator<Item = &str> {
        self.stamps.iter().filter(|(file, stamp)| stamp_at(file.as_ref()) != **stamp).map(|(file, _)| file.as_str())
    }

    /// Adds what was read `earlier`. Its stamps win, so that a change between the two readings shows.
    pub fn after(mut self, earlier: &Self) -> Self {
        self.stamps.extend(earlier.stamps.clone());
        self.is_incomplete |= earlier.is_incomplete;
        self
    }

    /// Call it before the file is read.
    pub fn add(&mut self, file: impl AsRef<Path>) {
        let file = file.as_ref();
        self.stamps.entry(file.to_string_lossy().into_owned()).or_insert_with(|| stamp_at(file));
    }
}

/// The stamps that one run has found to be current, since the cells of a matrix read much the same files.
#[derive(Default)]
pub struct CurrentStamps(Mutex<BTreeMap<String, u64>>);

impl CurrentStamps {
    /// Whether nothing that was read has changed.
    pub fn confirm(&self, read: &FilesRead) -> bool {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new = read.stamps.iter().filter(|(file, stamp)| current.get(*file) != Some(stamp));
        let unconfirmed = FilesRead { stamps: new.map(|(file, stamp)| (file.clone(), *stamp)).collect(), ..*read };
        let is_current = unconfirmed.first_change().is_none();
        if is_current {
            current.extend(unconfirmed.stamps);
        }
        is_current
    }
}

/// Notes each file that is opened in the system's folders, from its start until [`ReadWatch::finish`].
pub struct ReadWatch {
    running: mpsc::Sender<()>,
    result: mpsc::Receiver<FilesRead>,
}

impl ReadWatch {
    pub fn start(states: &[&SystemState]) -> Self {
        let folders = Vec::from_iter(states.iter().flat_map(|state| &state.folders).map(|(folder, _)| folder.clone()));
        let ((running, ended), (sender, result)) = (mpsc::channel(), mpsc::channel());
        if watch(&folders, ended, sender.clone()).is_err() {
            // A user has only so many watches. Without one, every file counts as read.
            let mut all = FilesRead::default();
            let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
            for file in entries.map(|entry| entry.path()).filter(|path| path.is_file()) {
                all.add(file);
            }
            let _ = sender.send(all);
        }
        Self { running, result }
    }

    pub fn finish(self) -> FilesRead {
        drop(self.running);
        self.result.recv().unwrap_or(FilesRead { is_incomplete: true, ..FilesRead::default() })
    }
}

#[cfg(target_os = "linux")]
fn watch(folders: &[PathBuf], ended: mpsc::Receiver<()>, result: mpsc::Sender<FilesRead>) -> std::io::Result<()> {
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    /// The kernel's queue holds 16,384 events.
    const PAUSE: std::time::Duration = std::time::Duration::from_millis(10);
    const BYTECODE: &str = "__pycache__";

    let (queue, mut watched) = (inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, BTreeMap::new());
    for folder in folders.iter().flat_map(|folder| [folder.clone(), folder.join(BYTECODE)]) {
        match inotify::add_watch(&queue, &folder, WatchFlags::OPEN) {
            Ok(id) => drop(watched.insert(id, folder)),
            // The build cannot read such a folder either.
            Err(Errno::ACCESS | Errno::NOENT) => {}
            Err(error) => return Err(error.into()),
        }
    }
    // A file that is mounted by itself, as containers do, tells its own folder of an opening and not this one.
    let mut read = FilesRead::default();
    let is_watched = |file: &Path| folders.iter().any(|folder| file.parent() == Some(folder));
    for file in crate::procfs::mount_points()?.iter().filter(|point| point.is_file() && is_watched(point.as_ref())) {
        read.add(file);
    }
    let listen = move || {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 1 << 16];
        let (mut events, mut is_last_round) = (inotify::Reader::new(&queue, &mut buffer), false);
        while !is_last_round {
            is_last_round = ended.recv_timeout(PAUSE) != Err(mpsc::RecvTimeoutError::Timeout);
            while let Ok(event) = events.next() {
                read.is_incomplete |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                let name = event.file_name().filter(|_| !event.events().contains(ReadFlags::ISDIR));
                if let Some((folder, name)) = watched.get(&event.wd()).zip(name) {
                    let file = folder.join(std::ffi::OsStr::from_bytes(name.to_bytes()));
                    // Python opens only a module's bytecode, for as long as the module's source keeps its time.
                    let module = file.file_prefix().filter(|_| folder.ends_with(BYTECODE));
                    read.add(module.map(|name| folder.with_file_name(name).with_extension("py")).unwrap_or(file));
                }
            }
        }
        // Closing the queue takes the kernel many milliseconds, for which nobody need wait.
        let _ = result.send(read);
    };
    std::thread::Builder::new().spawn(listen).map(drop)
}

#[cfg(not(target_os = "linux"))]
fn watch(_: &[PathBuf], _: mpsc::Receiver<()>, _: mpsc::Sender<FilesRead>) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
