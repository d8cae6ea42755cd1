//! Stand-ins for the folders that only lead to what is shown, such as `/usr` and `/opt`.
//!
//! Under mounts such a folder lists just what the view has in it. Landlock can only show all of a folder or none, so
//! the broker hands out a folder of its own with those names.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use crate::files;
use crate::sandbox::view::{Mount, View};

/// Every sandbox supplies these, whatever the view says.
const SUPPLIED: [&str; 2] = ["/proc", "/dev"];

/// A tree that mirrors the view down to its mounts. Its folders are filled as they are asked for.
pub(super) struct Outline {
    top: Utf8PathBuf,
    filled: RefCell<BTreeSet<Utf8PathBuf>>,
}

impl Outline {
    /// `private` is a folder that the command cannot reach by itself.
    pub(super) fn below(private: &Utf8Path) -> Self {
        Self { top: private.join(format!("outline-{}", std::process::id())), filled: RefCell::default() }
    }

    /// The path in the view that one of the outline's folders stands for.
    pub(super) fn in_view(&self, folder: &Utf8Path) -> Option<Utf8PathBuf> {
        folder.strip_prefix(&self.top).ok().map(|below| Utf8Path::new("/").join(below))
    }

    /// `None` unless `path` is a folder that only leads to mounts.
    pub(super) fn stand_in(&self, view: &View, path: &Utf8Path) -> io::Result<Option<Utf8PathBuf>> {
        let is_shown = match view.mounts.get_key_value(path).or_else(|| view.above(path)) {
            Some((at, Mount::Writable(from))) => at == from,
            Some((_, Mount::Empty)) | None => false,
            Some(_) => true,
        };
        if is_shown || SUPPLIED.iter().any(|folder| path.starts_with(folder)) || view.mounts_from(path).next().is_none()
        {
            return Ok(None);
        }
        let folder = self.top.join(path.strip_prefix("/").unwrap_or(path));
        if !self.filled.borrow_mut().insert(folder.clone()) {
            return Ok(Some(folder));
        }
        fs_err::create_dir_all(&folder)?;
        let supplied = SUPPLIED.map(Utf8Path::new).into_iter().filter(|supplied| supplied.parent() == Some(path));
        for at in view.mounts_from(path).map(Utf8PathBuf::as_path).chain(supplied) {
            let Some(name) = at.strip_prefix(path).ok().and_then(|below| below.iter().next()) else { continue };
            match view.mounts.get(&path.join(name)) {
                Some(Mount::Link(target)) => files::symlink(target, folder.join(name)).map_err(io::Error::other)?,
                Some(Mount::ReadOnly(from)) if !from.is_dir() => fs_err::write(folder.join(name), "")?,
                _ => fs_err::create_dir_all(folder.join(name))?,
            }
        }
        Ok(Some(folder))
    }
}
