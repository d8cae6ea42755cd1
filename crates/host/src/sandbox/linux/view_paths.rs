//! Tells the broker which file a call's path would lead to if the view were made of mounts.

use std::io;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::io::Errno;

use super::caller::{Answer, Caller};
use super::outline::Outline;
use crate::files;
use crate::sandbox::view::{Mount, View};

/// The file that a call names.
pub(super) struct Named {
    /// Absolute, as the view has it.
    pub(super) path: Utf8PathBuf,
    /// Whether the call starts at a folder of the outline, from where the kernel would not find the real file.
    is_in_outline: bool,
}

pub(super) struct ViewPaths {
    view: View,
    writable: Vec<PathBuf>,
    /// Paths at which the view shows another file than the machine's, each with that file.
    stand_ins: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    outline: Option<Outline>,
}

/// The real folder behind a mount, if commands may write to it.
pub(super) fn writable_folder(mount: &Mount) -> Option<PathBuf> {
    if let Mount::Writable(from) = mount { from.canonicalize().ok() } else { None }
}

impl ViewPaths {
    /// `temp` is the folder behind `/tmp`.
    pub(super) fn new(view: &View, temp: Option<&Path>) -> Self {
        let stand_ins = view.mounts.iter().filter_map(|(at, mount)| match mount {
            Mount::ReadOnly(from) if from != at => Some((at.clone(), from.clone())),
            _ => None,
        });
        Self {
            view: view.clone(),
            writable: view.mounts.values().filter_map(writable_folder).collect(),
            stand_ins: stand_ins.collect(),
            outline: temp.and_then(Utf8Path::from_path).map(Outline::below),
        }
    }

    /// `real` is a path without links.
    pub(super) fn is_writable(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    /// `None` leaves the call to the kernel, which has the right error for a bad path.
    pub(super) fn named(&self, caller: &Caller, folder: u64, path: u64) -> Option<Named> {
        let path = Utf8PathBuf::from_path_buf(caller.path(path).ok()?).ok().filter(|path| path != "")?;
        if path.is_absolute() {
            return Some(Named { path: self.without_climbs(path), is_in_outline: false });
        }
        let start = Utf8PathBuf::from_path_buf(caller.start_of(folder).read_link().ok()?).ok()?;
        let in_view = self.outline.as_ref().and_then(|outline| outline.in_view(&start));
        let (is_in_outline, start) = (in_view.is_some(), in_view.unwrap_or(start));
        // `find` opens a bare `..`, also from a folder that only the outline has.
        let path = if path == ".." { start.parent().unwrap_or(&start).to_owned() } else { start.join(path) };
        path.is_absolute().then(|| Named { path: self.without_climbs(path), is_in_outline })
    }

    /// The path with all up to its last `..` resolved, since that may lead out of a shown folder.
    fn without_climbs(&self, path: Utf8PathBuf) -> Utf8PathBuf {
        let climb = path.ancestors().find(|start| start.ends_with(".."));
        climb
            .and_then(|climb| Some(self.resolved(climb)?.join(path.strip_prefix(climb).ok()?)))
            .map_or(path, |found| found.components().collect())
    }

    /// Where a path that starts in the view leads. The links in `/proc` and `/dev` differ between processes.
    pub(super) fn resolved(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let is_ours_too = !self.view.lacks(path) && !path.starts_with("/proc") && !path.starts_with("/dev");
        is_ours_too.then(|| files::canonicalize(path).ok()).flatten()
    }

    /// The file to read in place of the one that the kernel would find.
    pub(super) fn stand_in(&self, Named { path, is_in_outline }: &Named) -> io::Result<Option<Utf8PathBuf>> {
        // The names are compared first, since resolving a path takes many calls.
        let is_at = |at: &Utf8Path| {
            at.file_name() == path.file_name() && files::canonicalize_existing_part(path).is_some_and(|real| real == at)
        };
        if let Some((_, file)) = self.stand_ins.iter().find(|(at, _)| is_at(at)) {
            return Ok(Some(file.clone()));
        }
        // The outline's own link is the right one to look at.
        if matches!(self.view.mounts.get(path), Some(Mount::Link(_))) {
            return Ok(None);
        }
        let outlined = self.outline.as_ref().map_or(Ok(None), |outline| outline.stand_in(&self.view, path))?;
        Ok(outlined.or_else(|| is_in_outline.then(|| self.shown_for_good(path)).flatten()))
    }

    /// The real path of a shown file that the command cannot swap for a link before the broker has opened it.
    fn shown_for_good(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let real = files::canonicalize(path).ok()?;
        let is_in_writable = real.parent().is_some_and(|parent| self.is_writable(parent.as_ref()));
        match self.view.mounts.get_key_value(&real).or_else(|| self.view.above(&real))? {
            (at, Mount::ReadOnly(from) | Mount::Writable(from)) if at == from && !is_in_writable => Some(real),
            _ => None,
        }
    }

    /// This only makes the view look as it does under mounts. Landlock is what keeps the file from being read.
    pub(super) fn unless_hidden(&self, path: &Utf8Path) -> io::Result<Answer> {
        if self.view.lacks(path) { Err(Errno::NOENT.into()) } else { Ok(Answer::Proceed) }
    }
}
