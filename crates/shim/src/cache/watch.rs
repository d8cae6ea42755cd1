//! Tells whether a compile's inputs changed while it ran. They are read only afterwards, so such an object would be
//! stored under inputs that it was not made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Range,
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;

use super::{
    Uncached,
    inputs::{Inputs, Survey},
    macros::Asked,
};

/// What is known of the time before a compile.
pub(super) struct Watch {
    began: SystemTime,
    /// The names that some folders had. A folder's time alone would refuse too much, since every new object changes it.
    listings: BTreeMap<String, Vec<String>>,
}

impl Watch {
    pub(super) fn since(began: SystemTime) -> Self {
        Self { began, listings: BTreeMap::new() }
    }

    /// Call it before the compiler starts.
    pub(super) fn list(&mut self, survey: &Survey, folder: &str) {
        self.listings.entry(survey.whole(folder)).or_insert_with_key(|folder| survey.starts_in(folder));
    }

    /// `others` are further files that must not have changed.
    pub(super) fn check(
        &self,
        survey: &Survey,
        (inputs, asked): (&Inputs, &BTreeSet<Asked>),
        others: &[Utf8PathBuf],
    ) -> Result<(), Uncached> {
        // A time in the future is that of an archive, or of another machine's clock.
        let during = self.began..SystemTime::now() + Duration::from_secs(1);
        let all = survey.seen().map(Utf8Path::new).chain(others.iter().map(Utf8PathBuf::as_path));
        let changed = first_replaced(all, &during)
            .or_else(|| self.first_added(survey, &during))
            .or_else(|| self.first_removed(survey, inputs, asked, &during));
        changed
            .map_or(Ok(()), |path| Uncached::because(format!("`{}` changed during the compile", survey.name_of(&path))))
    }

    /// A file that was moved in keeps its own times.
    fn first_added(&self, survey: &Survey, during: &Range<SystemTime>) -> Option<String> {
        let mut changed = self.listings.iter().filter(|(folder, _)| has_changed(Utf8Path::new(folder), during));
        changed.find_map(|(folder, names)| {
            let below = |path: &str| Some(!lists(names, path.strip_prefix(folder)?.strip_prefix('/')?));
            survey.seen().find(|path| below(path) == Some(true)).map(Into::into)
        })
    }

    /// A header that was read and is gone cannot be digested. Only `__has_include` sees one without reading it.
    fn first_removed(
        &self,
        survey: &Survey,
        inputs: &Inputs,
        asked: &BTreeSet<Asked>,
        during: &Range<SystemTime>,
    ) -> Option<String> {
        let [searched, beside] = survey.folders(inputs);
        asked.iter().find_map(|Asked { name, is_quoted }| {
            let folders = searched.iter().chain(beside.iter().filter(|_| *is_quoted));
            let mut paths = folders.map(|folder| survey.whole(Utf8Path::new(folder).join(name).as_str()));
            paths.find(|path| self.may_have_gone(path, during))
        })
    }

    fn may_have_gone(&self, path: &str, during: &Range<SystemTime>) -> bool {
        let mut above = path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
        let was_absent = above.any(|(folder, rest)| self.listings.get(folder).is_some_and(|names| !lists(names, rest)));
        let nearest = || Utf8Path::new(path).ancestors().find(|place| place.exists());
        !was_absent && nearest().is_some_and(|place| place != path && has_changed(place, during))
    }
}

/// Whether the first part of a relative path is among a folder's names.
fn lists(names: &[String], path: &str) -> bool {
    path.split('/').next().is_some_and(|start| names.iter().any(|name| name == start))
}

fn has_changed(path: &Utf8Path, during: &Range<SystemTime>) -> bool {
    fs::metadata(path).ok().and_then(|file| files::changed_at(&file)).is_some_and(|time| during.contains(&time))
}

/// One of these files, or a link or folder on the way to one, that was written, renamed or removed.
fn first_replaced<'a>(all: impl Iterator<Item = &'a Utf8Path>, during: &Range<SystemTime>) -> Option<String> {
    let (mut pending, mut done): (Vec<Utf8PathBuf>, _) = (all.map(Into::into).collect(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        if !done.insert(path.as_str().to_owned()) {
            continue;
        }
        let Ok(entry) = fs::symlink_metadata(&path) else { return Some(path.into()) };
        // A new file in a folder sets both of the folder's times. Renaming the folder leaves its mtime.
        let has_new_file = entry.is_dir() && entry.modified().is_ok_and(|time| during.contains(&time));
        if !has_new_file && files::changed_at(&entry).is_none_or(|time| during.contains(&time)) {
            return Some(path.into());
        }
        let Some(folder) = path.parent() else { continue };
        pending.push(folder.to_owned());
        pending.extend(entry.is_symlink().then(|| path.read_link_utf8().ok()).flatten().map(|to| folder.join(to)));
    }
    None
}
