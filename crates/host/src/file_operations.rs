//! The functions of [`crate::files`].

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{Hasher, Sha256};
use walkdir::WalkDir;

use crate::{HostError, cancel, parallel, sys};

/// Reads one byte more than `limit` at most, so that the caller can refuse a larger file without holding it.
pub fn read_up_to(path: impl AsRef<Utf8Path>, limit: usize) -> io::Result<Vec<u8>> {
    // An empty buffer would start with reads of a few bytes each.
    let mut bytes = Vec::with_capacity(limit.min(32 << 10) + 1);
    fs_err::File::open(path.as_ref())?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn digest_file(path: impl AsRef<Utf8Path>) -> Result<Sha256, HostError> {
    Ok(copy_with_digest(&mut fs_err::File::open(path.as_ref())?, &mut io::sink())?)
}

/// Copies a stream and returns its SHA-256.
pub fn copy_with_digest(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<Sha256> {
    let mut hasher = Hasher::default();
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(hasher.finish()),
            Ok(length) => {
                hasher.update(&buffer[..length]);
                to.write_all(&buffer[..length])?;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Replaces a file in one step, making its folder if need be. A kill leaves the old file or the new one.
pub fn write_atomic(path: impl AsRef<Utf8Path>, bytes: &[u8]) -> Result<(), HostError> {
    replace(path.as_ref(), &mut &*bytes)
}

/// [`write_atomic`] with the contents of another file.
pub fn copy_atomic(from: impl AsRef<Utf8Path>, to: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    replace(to.as_ref(), &mut fs_err::File::open(from.as_ref())?)
}

/// Replaces a file in one step, and does not wait for the disk. After a power cut the file may be damaged, so this is
/// for files with a checksum.
pub fn write_unsynced(path: &Utf8Path, fill: &mut dyn FnMut(&mut std::fs::File) -> io::Result<()>) -> io::Result<()> {
    let mut temp = partial_file(path.parent().unwrap_or(path))?;
    fill(temp.as_file_mut())?;
    rename(temp.path(), path)
}

/// Renames a file or folder. On Windows it waits up to ten seconds for a virus scanner that has opened it.
#[expect(clippy::disallowed_methods, reason = "this is the one door to renames")]
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    let mut pauses = (0..10).map(|doublings| Duration::from_millis(10 << doublings));
    loop {
        match std::fs::rename(from, to) {
            Err(error) if is_held_open(&error) && pauses.next().is_some_and(|pause| cancel::sleep(pause).is_ok()) => {}
            ended => return ended.map_err(naming(&format!("rename `{}` to", from.display()), to)),
        }
    }
}

/// Windows' errors for a path, or a file below it, that another program has open: access denied, sharing violation
/// and lock violation.
fn is_held_open(error: &io::Error) -> bool {
    cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32 | 33))
}

/// When a file was last written, or put in its place.
pub fn changed_at(metadata: &std::fs::Metadata) -> Option<std::time::SystemTime> {
    sys::changed_at(metadata)
}

fn replace(path: &Utf8Path, contents: &mut dyn Read) -> Result<(), HostError> {
    create_parent(path)?;
    let folder = path.parent().filter(|parent| *parent != "").unwrap_or(".".into());
    sweep_partial_files(folder);
    let mut write = || {
        let mut temp = partial_file(folder)?;
        io::copy(contents, temp.as_file_mut())?;
        temp.as_file().sync_all()?;
        rename(temp.path(), path)
    };
    write().map_err(naming("write", path))?;
    // Syncing the folder keeps renames in order across a power cut. Not every system can do it.
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

const PARTIAL_PREFIX: &str = ".spokeshave-";
const PARTIAL_SUFFIX: &str = ".partial";

pub(crate) fn is_partial(name: &str) -> bool {
    name.starts_with(PARTIAL_PREFIX) && name.ends_with(PARTIAL_SUFFIX)
}

/// A file to write and then rename. It is locked while open, so that [`sweep_partial_files`] skips it.
fn partial_file(folder: &Utf8Path) -> io::Result<tempfile::NamedTempFile> {
    loop {
        // `create_new` rather than tempfile's own private mode, so that the umask decides as for any file.
        let temp = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .suffix(PARTIAL_SUFFIX)
            .make_in(folder, |path| std::fs::File::create_new(path))?;
        // Another process may have swept the file before we locked it. Without working locks, nothing is swept.
        if temp.as_file().lock().is_err() || temp.path().exists() {
            return Ok(temp);
        }
    }
}

/// Removes what killed runs of [`write_atomic`] left in a folder. Failures are ignored.
pub fn sweep_partial_files(folder: &Utf8Path) {
    for entry in folder.read_dir_utf8().into_iter().flatten().flatten() {
        if is_partial(entry.file_name())
            && let Ok(file) = std::fs::File::options().write(true).open(entry.path())
            && file.try_lock().is_ok()
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Clones a tree with hard links, or with copies where linking fails. Symlinks are kept; `to` may exist.
pub fn link_tree(from: impl AsRef<Utf8Path>, to: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    clone_tree(from.as_ref(), to.as_ref(), &mut link_file)
}

/// Copies a tree, keeping symlinks and each file's mode and mtime. `to` may exist.
pub fn copy_tree(from: impl AsRef<Utf8Path>, to: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    clone_tree(from.as_ref(), to.as_ref(), &mut copy_file)
}

/// A file of the store's that is too large to copy for each build.
#[derive(Debug, Clone)]
pub struct LargeFile {
    pub(crate) stored: Utf8PathBuf,
    pub(crate) clone: Utf8PathBuf,
    pub(crate) size: u64,
}

/// Like [`copy_tree`], but large files, which are most of an SDK's bytes, are left to
/// [`Workspace::supply`](crate::Workspace::supply). Give them to it before any command runs.
///
/// Until then each is an empty file, and on Windows a hard link. On Linux a link would move the stored file's change
/// time, and the store would hash it again for every build.
pub fn copy_tree_but_large_files(from: &Utf8Path, to: &Utf8Path) -> Result<Vec<LargeFile>, HostError> {
    const LARGE: u64 = 4 << 20;
    let mut pairs = Vec::new();
    clone_tree(from, to, &mut |from, to| {
        pairs.push((from.to_owned(), to.to_owned()));
        Ok(())
    })?;
    let placed = parallel::map(&pairs, |(from, to)| {
        cancel::check()?;
        let size = fs_err::metadata(from)?.len();
        let Some((stored, clone)) = Utf8Path::from_path(from).zip(Utf8Path::from_path(to)).filter(|_| size >= LARGE)
        else {
            return Ok(copy_file(from, to).map(|()| None)?);
        };
        if cfg!(windows) { link_file(from, to) } else { fs_err::write(to, "") }?;
        Ok(Some(LargeFile { stored: stored.to_owned(), clone: clone.to_owned(), size }))
    });
    placed.into_iter().filter_map(Result::transpose).collect()
}

/// The first symlink on the way from `top` down to `top/below`, that path included.
pub(crate) fn first_link(top: &Utf8Path, below: &Utf8Path) -> Option<Utf8PathBuf> {
    let mut path = top.to_owned();
    below.iter().find_map(|part| {
        path.push(part);
        path.is_symlink().then(|| path.clone())
    })
}

/// Copies one file as [`copy_tree`] does.
pub fn copy_file_with_time(from: &Utf8Path, to: &Utf8Path) -> Result<(), HostError> {
    Ok(copy_file(from.as_ref(), to.as_ref())?)
}

/// Makes `to` a hard link to the file that `from` leads to, or else a copy. Replaces `to`.
pub fn link_or_copy(from: impl AsRef<Utf8Path>, to: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    let (from, to) = (canonicalize(from)?, to.as_ref());
    if canonicalize(to).is_ok_and(|to| to == from) {
        return Ok(());
    }
    create_parent(to)?;
    Ok(link_file(from.as_ref(), to.as_ref())?)
}

fn clone_tree(
    from: &Utf8Path,
    to: &Utf8Path,
    place: &mut dyn FnMut(&Path, &Path) -> io::Result<()>,
) -> Result<(), HostError> {
    fs_err::create_dir_all(to)?;
    // Windows cannot make links, so there their targets are copied.
    for entry in WalkDir::new(from).min_depth(1).follow_links(cfg!(windows)) {
        cancel::check()?;
        let entry = entry?;
        let target = to.as_std_path().join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(&target)?;
        } else if entry.file_type().is_symlink() {
            remove_file(&target)?;
            sys::symlink(&fs_err::read_link(entry.path())?, &target)?;
        } else if entry.path_is_symlink() {
            copy_file(entry.path(), &target)?;
        } else {
            place(entry.path(), &target)?;
        }
    }
    Ok(())
}

fn link_file(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::hard_link(from, to).or_else(|_| {
        remove_file(to)?;
        std::fs::hard_link(from, to).or_else(|_| copy_file(from, to))
    })
}

/// Keeps the mtime as a hard link would, so that a build behaves the same with a link or a copy.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    // Writing over `to` would also change every hard link to it.
    remove_file(to)?;
    fs_err::copy(from, to)?;
    let mtime = fs_err::metadata(from)?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    sys::set_mtime(to, mtime).map_err(naming("set the time of", to))
}

fn remove_file(path: &Path) -> io::Result<()> {
    absent_is_fine(fs_err::remove_file(path))
}

/// Removes a folder, file or link, even with read-only contents. Follows no link; absent is fine.
pub fn remove_tree(path: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    let path = path.as_ref().as_std_path();
    let remove = || {
        let is_dir = fs_err::symlink_metadata(path)?.is_dir();
        absent_is_fine(if is_dir { fs_err::remove_dir_all(path) } else { fs_err::remove_file(path) })
    };
    if absent_is_fine(remove()).is_err() {
        make_removable(path);
        // Windows keeps a file while a virus scanner, or a process that is ending, has it open.
        for pause in [50, 200, 750, 2000].into_iter().filter(|_| cfg!(windows)) {
            if absent_is_fine(remove()).is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_millis(pause));
        }
        absent_is_fine(remove())?;
    }
    Ok(())
}

/// Best effort: the second try at removing reports whatever is still in the way.
fn make_removable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if let Ok(metadata) = path.symlink_metadata()
            && !metadata.is_symlink()
        {
            let _ = sys::make_removable(&path, &metadata);
            pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}

fn absent_is_fine(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Sets the mtime of `dir` and all that is in it, without following links.
pub fn set_tree_mtime(dir: impl AsRef<Utf8Path>, epoch: u64) -> Result<(), HostError> {
    for entry in WalkDir::new(dir.as_ref()) {
        let path = entry?.into_path();
        sys::set_mtime(&path, Duration::from_secs(epoch)).map_err(naming("set the time of", &path))?;
    }
    Ok(())
}

/// Sets the mtime of a file, folder or link, in seconds since 1970.
pub fn set_mtime(path: impl AsRef<Utf8Path>, epoch: u64) -> Result<(), HostError> {
    let path = path.as_ref();
    Ok(sys::set_mtime(path.as_ref(), Duration::from_secs(epoch)).map_err(naming("set the time of", path))?)
}

/// Makes a symlink. Always an error on Windows.
pub fn symlink(target: impl AsRef<Utf8Path>, link: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    Ok(sys::symlink(target.as_ref().as_ref(), link.as_ref().as_ref())?)
}

/// Sets mode 755. Does nothing on Windows.
pub fn make_executable(path: impl AsRef<Utf8Path>) -> Result<(), HostError> {
    set_mode(path, 0o755)
}

/// Sets a Unix mode. Does nothing on Windows.
pub fn set_mode(path: impl AsRef<Utf8Path>, mode: u32) -> Result<(), HostError> {
    Ok(sys::set_mode(path.as_ref().as_ref(), mode)?)
}

/// Whether the owner's executable bit is set. Never on Windows.
pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    sys::is_executable(metadata)
}

/// Resolves links and `..`. Leaves off Windows' `\\?\`, which compilers do not understand.
pub fn canonicalize(path: impl AsRef<Utf8Path>) -> Result<Utf8PathBuf, HostError> {
    Ok(without_verbatim(utf8(fs_err::canonicalize(path.as_ref())?)?.as_str()).into())
}

/// [`canonicalize`] for a path whose last parts may not exist.
pub fn canonicalize_existing_part(path: &Utf8Path) -> Option<Utf8PathBuf> {
    path.ancestors().find_map(|start| Some(canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?)))
}

fn without_verbatim(path: &str) -> String {
    match path.strip_prefix(r"\\?\UNC\") {
        Some(share) => format!(r"\\{share}"),
        None => path.strip_prefix(r"\\?\").unwrap_or(path).to_owned(),
    }
}

/// The bytes that we may still write on the disk that holds `path`, or would hold it.
pub fn free_space(path: impl AsRef<Utf8Path>) -> Option<u64> {
    let path = std::path::absolute(path.as_ref()).ok()?;
    sys::free_space(path.ancestors().find(|folder| folder.is_dir())?)
}

/// A path as UTF-8, or an error that shows it.
pub fn utf8(path: PathBuf) -> Result<Utf8PathBuf, HostError> {
    Utf8PathBuf::from_path_buf(path).map_err(|path| HostError::NotUtf8 { path: path.display().to_string() })
}

pub(crate) fn create_parent(path: &Utf8Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs_err::create_dir_all)
}

/// Puts the path into the error of a call that fs-err does not wrap.
pub(crate) fn naming(action: &str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("failed to {action} `{}`: {error}", path.as_ref().display()))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn scratch() -> (tempfile::TempDir, Utf8PathBuf) {
        let guard = tempfile::tempdir().unwrap();
        let path = utf8(guard.path().to_owned()).unwrap();
        (guard, path)
    }

    #[test]
    fn a_sweep_spares_files_being_written_and_other_programs_files() {
        let folder = tempfile::tempdir().unwrap();
        let folder = Utf8Path::from_path(folder.path()).unwrap();
        let (live, foreign) = (partial_file(folder).unwrap(), folder.join(".download.partial"));
        let dead = folder.join(format!("{PARTIAL_PREFIX}dead{PARTIAL_SUFFIX}"));
        for file in [&dead, &foreign] {
            fs_err::write(file, "").unwrap();
        }
        sweep_partial_files(folder);
        assert_eq!([live.path().exists(), foreign.exists(), dead.exists()], [true, true, false]);
    }

    #[test]
    fn sha256_matches_the_published_vector() {
        let (_guard, dir) = scratch();
        write_atomic(dir.join("f"), b"abc").unwrap();
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(digest_file(dir.join("f")).unwrap().as_str(), expected);
    }

    #[test]
    fn atomic_writes_replace_and_leave_nothing_behind_even_on_failure() {
        let (_guard, dir) = scratch();
        write_atomic(dir.join("a"), b"new").unwrap();
        write_atomic(dir.join("out/b"), b"old").unwrap();
        copy_atomic(dir.join("a"), dir.join("out/b")).unwrap();
        assert_eq!(fs_err::read(dir.join("out/b")).unwrap(), b"new");
        assert!(write_atomic(dir.join("out"), b"onto a folder").is_err());
        assert_eq!([dir.read_dir().unwrap().count(), dir.join("out").read_dir().unwrap().count()], [2, 1]);
    }

    #[test]
    fn copying_over_a_linked_tree_keeps_times_and_spares_the_original() {
        let (_guard, dir) = scratch();
        write_atomic(dir.join("one/sub/f"), b"one").unwrap();
        write_atomic(dir.join("two/sub/f"), b"two").unwrap();
        set_tree_mtime(dir.join("two"), 1_000_000_000).unwrap();
        link_tree(dir.join("one"), dir.join("both")).unwrap();
        copy_tree(dir.join("two"), dir.join("both")).unwrap();
        assert_eq!(fs_err::read(dir.join("one/sub/f")).unwrap(), b"one");
        assert_eq!(fs_err::read(dir.join("both/sub/f")).unwrap(), b"two");
        let mtime = dir.join("both/sub/f").metadata().unwrap().modified().unwrap();
        assert_eq!(mtime, UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    }

    #[test]
    fn removes_read_only_and_absent_trees() {
        let (_guard, dir) = scratch();
        write_atomic(dir.join("t/sub/f"), b"").unwrap();
        for path in [dir.join("t/sub/f"), dir.join("t/sub")] {
            let mut permissions = path.metadata().unwrap().permissions();
            permissions.set_readonly(true);
            fs_err::set_permissions(path, permissions).unwrap();
        }
        remove_tree(dir.join("t")).unwrap();
        remove_tree(dir.join("t")).unwrap();
        assert!(!dir.join("t").exists());
        assert!(free_space(dir.join("t")).is_some());
    }

    #[test]
    #[cfg(windows)]
    fn a_rename_waits_for_a_program_that_has_the_file_open() {
        use std::os::windows::fs::OpenOptionsExt;
        let (_guard, dir) = scratch();
        write_atomic(dir.join("old"), b"x").unwrap();
        // Shared for reading only, as a virus scanner opens it.
        let scanner = std::fs::File::options().read(true).share_mode(1).open(dir.join("old")).unwrap();
        std::thread::scope(|scope| {
            let renaming = scope.spawn(|| rename(dir.join("old"), dir.join("new")));
            std::thread::sleep(Duration::from_millis(300));
            assert!(!renaming.is_finished());
            drop(scanner);
            renaming.join().unwrap().unwrap();
        });
        assert!(dir.join("new").is_file());
    }

    #[test]
    fn verbatim_prefixes_are_dropped() {
        assert_eq!(without_verbatim(r"\\?\C:\a"), r"C:\a");
        assert_eq!(without_verbatim(r"\\?\UNC\server\a"), r"\\server\a");
    }
}
