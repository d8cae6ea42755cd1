//! All that a sandboxed command finds, as data. A path that is not listed does not exist for it.

use std::collections::BTreeMap;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

/// The kernel follows no more links than this in one path.
const MOST_LINKS: usize = 40;

/// What a command finds at one path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Mount {
    /// This file or folder of the machine's.
    ReadOnly(Utf8PathBuf),
    Writable(Utf8PathBuf),
    /// The machine's device, or folder of devices, at the same path.
    Device,
    /// An empty folder of the command's own.
    Empty,
    Link(Utf8PathBuf),
}

/// Besides these mounts, every sandbox supplies `/proc` and the harmless part of `/dev`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct View {
    /// In this order a folder comes before all that is in it.
    pub(super) mounts: BTreeMap<Utf8PathBuf, Mount>,
    pub(super) has_network: bool,
}

impl View {
    /// Adds each link on the way to `path`, and returns where they lead. `None` if nothing is there.
    pub(super) fn follow(&mut self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let (mut real, mut rest, mut links) = (Utf8PathBuf::new(), path.to_owned(), Vec::new());
        while let Some(first) = rest.components().next() {
            let mut after: Utf8PathBuf = rest.components().skip(1).collect();
            if first == Utf8Component::ParentDir {
                real.pop();
            } else if first != Utf8Component::CurDir {
                real.push(first);
                if real.symlink_metadata().ok()?.is_symlink() {
                    let target = real.read_link_utf8().ok().filter(|_| links.len() < MOST_LINKS)?;
                    after = target.join(after);
                    links.push((real.clone(), Mount::Link(target)));
                    real.pop();
                }
            }
            rest = after;
        }
        self.mounts.extend(links);
        Some(real)
    }

    /// The innermost mount that holds `path` and is not at it.
    pub(super) fn above(&self, path: &Utf8Path) -> Option<(&Utf8PathBuf, &Mount)> {
        path.ancestors().skip(1).find_map(|folder| self.mounts.get_key_value(folder))
    }

    /// The paths of the mounts at `path` and below it.
    #[cfg(target_os = "linux")]
    pub(super) fn mounts_from(&self, path: &Utf8Path) -> impl Iterator<Item = &Utf8PathBuf> {
        let from = (std::ops::Bound::Included(path), std::ops::Bound::Unbounded);
        self.mounts.range::<Utf8Path, _>(from).map(|(at, _)| at).take_while(move |at| at.starts_with(path))
    }

    /// Whether mounts would show nothing at an absolute path. Links and `..` may lead anywhere, and count as shown.
    #[cfg(target_os = "linux")]
    pub(super) fn lacks(&self, path: &Utf8Path) -> bool {
        let path: Utf8PathBuf = path.components().take_while(|part| *part != Utf8Component::ParentDir).collect();
        if path.starts_with("/proc") || self.mounts_from(&path).next().is_some() {
            return false;
        }
        match self.above(&path) {
            Some((at, Mount::ReadOnly(from) | Mount::Writable(from))) => at != from,
            Some((_, Mount::Link(_) | Mount::Device)) => false,
            Some((_, Mount::Empty)) => true,
            None => !path.starts_with("/dev"),
        }
    }

    /// Shows the entries of each read-only folder on the way to `path` one by one, so that a mount point can be made there.
    pub(super) fn make_room_for(&mut self, path: &Utf8Path) {
        for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            if self.mounts.get(folder) != Some(&Mount::ReadOnly(folder.to_owned())) {
                continue;
            }
            self.mounts.remove(folder);
            for entry in folder.read_dir_utf8().into_iter().flatten().flatten().map(camino::Utf8DirEntry::into_path) {
                let mount = entry.read_link_utf8().map_or_else(|_| Mount::ReadOnly(entry.clone()), Mount::Link);
                self.mounts.entry(entry).or_insert(mount);
            }
        }
    }

    /// Covers a folder that would otherwise show through a mount around it.
    pub(super) fn hide(&mut self, folder: &Utf8Path) {
        if matches!(self.above(folder), Some((at, Mount::ReadOnly(from))) if at == from) {
            self.mounts.entry(folder.to_owned()).or_insert(Mount::Empty);
        }
    }

    /// Leaves out each mount that only repeats what the one around it shows.
    pub(super) fn without_repeats(self) -> Self {
        let mut lean = Self { mounts: BTreeMap::new(), ..self };
        for (path, mount) in self.mounts {
            let is_repeat = match (lean.above(&path), &mount) {
                (Some((at, Mount::ReadOnly(from) | Mount::Writable(from))), Mount::Link(_)) => at == from,
                (Some((at, Mount::ReadOnly(from))), Mount::ReadOnly(own))
                | (Some((at, Mount::Writable(from))), Mount::Writable(own)) => at == from && *own == path,
                _ => false,
            };
            if !is_repeat {
                lean.mounts.insert(path, mount);
            }
        }
        lean
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::files;

    #[test]
    fn a_path_keeps_its_spelling_through_links() {
        let (_guard, dir) = files::tests::scratch();
        let dir = files::canonicalize(dir).unwrap();
        files::write_atomic(dir.join("real/bin/tool-1"), b"").unwrap();
        let links = [("current", "real"), ("real/bin/tool", "../bin/./tool-1"), ("loop", "loop")];
        links.iter().for_each(|(link, target)| files::symlink(target, dir.join(link)).unwrap());
        let mut view = View::default();
        assert_eq!([view.follow(&dir.join("loop")), view.follow(&dir.join("current/absent"))], [None, None]);
        assert_eq!(view.follow(&dir.join("current/bin/tool")), Some(dir.join("real/bin/tool-1")));
        let expected = links[..2].iter().map(|(link, target)| (dir.join(link), Mount::Link(target.into())));
        assert_eq!(view.mounts, expected.collect());
    }

    #[test]
    fn a_private_folder_is_covered_and_a_tool_in_it_shows_through() {
        let shown = |path: &str| (Utf8PathBuf::from(path), Mount::ReadOnly(path.into()));
        let mounts = ["/usr/share", "/usr/share/doc", "/usr/share/me/tool", "/usr/sbin"].map(shown).into();
        let mut view = View { mounts, has_network: false };
        ["/usr/share/me", "/usr/sbin", "/home/me", "/"].into_iter().for_each(|folder| view.hide(folder.into()));
        let covered = ("/usr/share/me".into(), Mount::Empty);
        let expected = [shown("/usr/sbin"), shown("/usr/share"), covered, shown("/usr/share/me/tool")];
        assert_eq!(view.without_repeats().mounts, expected.into());
    }
}
