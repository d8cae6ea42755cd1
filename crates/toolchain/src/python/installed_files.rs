//! Holds a new environment to the bytes of its locked wheels.
//!
//! uv checks a wheel's digest when it unpacks the wheel into its cache, and never again. An edit in any environment
//! that is linked to that cache then reaches every later one. So each installed file is compared with its RECORD, and
//! those that differ are taken from the wheel itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Digests, files};
use spokeshave_recipe::normalize_name;

use crate::{error::Result, listing::names_in};

/// The files that `uv venv` puts among the packages.
const OF_THE_ENVIRONMENT: [&str; 2] = ["_virtualenv.pth", "_virtualenv.py"];

/// The files of an environment that no RECORD vouches for.
pub(super) struct Doubts {
    folder: Utf8PathBuf,
    /// Paths as RECORD spells them.
    paths: BTreeSet<String>,
    /// The packages whose wheels may have those files, or a script for whose digest uv alone vouches.
    pub(super) owners: BTreeSet<String>,
    /// Whether uv has moved or rewritten a doubtful file, so that a copy from the wheel would not mend it.
    pub(super) need_fresh_install: bool,
}

impl Doubts {
    /// `folder` is the environment's site-packages.
    pub(super) fn find(folder: &Utf8Path, digests: &mut Digests) -> Result<Self> {
        // Several packages may have a file at one path, such as a namespace's `__init__.py`.
        let mut listed = BTreeMap::<String, Vec<(String, String)>>::new();
        let (mut packages, mut entry_points) = (BTreeSet::new(), BTreeSet::new());
        for dist_info in names_in(folder)?.iter().filter(|name| name.ends_with(".dist-info")) {
            let package = normalize_name(dist_info.split('-').next().unwrap_or_default());
            let record = fs_err::read(folder.join(dist_info).join("RECORD")).unwrap_or_default();
            for row in
                csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&*record).records().flatten()
            {
                let (path, digest) = (row.get(0).unwrap_or_default(), row.get(1).unwrap_or_default());
                listed.entry(path.replace('\\', "/")).or_default().push((package.clone(), digest.to_owned()));
            }
            let declared = fs_err::read_to_string(folder.join(dist_info).join("entry_points.txt")).unwrap_or_default();
            entry_points.extend(scripts_in(&declared).map(|name| (package.clone(), name.to_owned())));
            packages.insert(package);
        }
        let (present, absent): (Vec<&String>, Vec<&String>) =
            listed.keys().partition(|path| folder.join(path).is_file());
        let found = digests.of(&Vec::from_iter(present.iter().map(|path| folder.join(path))))?;
        let changed = present.into_iter().zip(found).filter(|(path, found)| {
            let found = BASE64_URL_SAFE_NO_PAD.encode(hex::decode(found.as_str()).unwrap_or_default());
            let vouches =
                |(_, digest): &(_, String)| digest.trim_end_matches('=').strip_prefix("sha256=") == Some(&found);
            // RECORD has no modes, so a program that cannot be run is looked up in its wheel.
            let cannot_be_run = cfg!(unix)
                && Utf8Path::new(path).parent().is_some_and(|parent| parent.ends_with("bin"))
                && Utf8Path::new(path).extension().is_none()
                && folder.join(path).metadata().is_ok_and(|file| !files::is_executable(&file));
            cannot_be_run || (!path.ends_with(".dist-info/RECORD") && !listed[*path].iter().any(vouches))
        });
        let mut paths: BTreeSet<String> = changed.map(|(path, _)| path).chain(absent).cloned().collect();
        let owners_of = |path: &String| listed[path].iter().map(|(package, _)| package.clone());
        let mut owners: BTreeSet<String> = paths.iter().flat_map(owners_of).collect();

        for entry in walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| !entry.file_type().is_dir()) {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy().replace('\\', "/");
            if !listed.contains_key(&path) && !OF_THE_ENVIRONMENT.contains(&path.as_str()) {
                let top = format!("{}/", path.split('/').next().unwrap_or_default());
                let neighbours = listed.range(top.clone()..).map(|(other, _)| other);
                let sharing =
                    BTreeSet::from_iter(neighbours.take_while(|other| other.starts_with(&top)).flat_map(owners_of));
                owners.extend(if sharing.is_empty() { packages.clone() } else { sharing });
                paths.insert(path);
            }
        }
        // uv writes the launchers of entry points itself, and some under a second name too, such as `pip3.12`.
        let is_declared = |path: &String| {
            let name = path.rsplit('/').next().unwrap_or_default();
            path.starts_with("../") && owners_of(path).all(|package| entry_points.contains(&(package, name.to_owned())))
        };
        let launchers = BTreeSet::from_iter(listed.iter().filter(|(path, _)| is_declared(path)).map(|(_, rows)| rows));
        let shipped = listed.iter().filter(|(_, rows)| !launchers.contains(rows)).map(|(path, _)| path);
        let rewritten = Vec::from_iter(shipped.filter(|path| is_rewritten_script(folder, path)));
        owners.extend(rewritten.iter().copied().flat_map(owners_of));
        let is_transformed = |path: &String| {
            path.ends_with(".dist-info/entry_points.txt")
                || path.split('/').next().is_some_and(|top| top.ends_with(".data"))
        };
        let need_fresh_install = !rewritten.is_empty() || paths.iter().any(is_transformed);
        Ok(Self { folder: folder.to_owned(), paths, owners, need_fresh_install })
    }

    /// Replaces each doubtful file with that of the owners' `wheels`, or removes it if they have none.
    pub(super) fn mend(self, wheels: &[Utf8PathBuf]) -> Result<()> {
        let open = |wheel| Ok(zip::ZipArchive::new(fs_err::File::open(wheel)?).map_err(std::io::Error::from)?);
        let mut archives = wheels.iter().map(open).collect::<Result<Vec<_>>>()?;
        // A RECORD may name any path, and only those in the environment are ours to change.
        let top = self.folder.ancestors().find(|folder| folder.join("pyvenv.cfg").exists()).unwrap_or(&self.folder);
        let most_steps_up = self.folder.strip_prefix(top).map_or(0, |below| below.iter().count());
        for path in &self.paths {
            let below = path.trim_start_matches("../");
            let is_plain =
                Utf8Path::new(below).components().all(|part| matches!(part, camino::Utf8Component::Normal(_)));
            if !is_plain || (path.len() - below.len()) / "../".len() > most_steps_up {
                continue;
            }
            let (file, is_among_packages) = (self.folder.join(path), below == path);
            let member = archives.iter_mut().find_map(|archive| Some((position_of(archive, below)?, archive)));
            if let Some((position, archive)) = member {
                let mut member = archive.by_index(position).map_err(std::io::Error::from)?;
                fs_err::create_dir_all(file.parent().unwrap_or(top))?;
                // A new file, since the old one is a hard link into uv's cache.
                files::write_unsynced(&file, &mut |to| std::io::copy(&mut member, to).map(drop))?;
                if member.unix_mode().is_some_and(|mode| mode & 0o100 != 0) || path.contains("../bin/") {
                    files::make_executable(&file)?;
                }
            } else if is_among_packages && !file.is_dir() {
                files::remove_tree(&file)?;
            }
        }
        Ok(())
    }
}

/// The entry points of an `entry_points.txt` that get a launcher.
fn scripts_in(declared: &str) -> impl Iterator<Item = &str> {
    let mut is_for_scripts = false;
    declared.lines().map(str::trim).filter_map(move |line| {
        if line.starts_with('[') {
            is_for_scripts = ["[console_scripts]", "[gui_scripts]"].contains(&line);
        }
        Some(line.split_once('=').filter(|_| is_for_scripts)?.0.trim())
    })
}

/// uv gives a wheel's `#!python` script another first line, and records the digest of what it has written.
fn is_rewritten_script(folder: &Utf8Path, path: &str) -> bool {
    let file = folder.join(path);
    let is_program = path.starts_with("../")
        && file.parent().is_some_and(|parent| parent.ends_with("bin") || parent.ends_with("Scripts"));
    let starts_python = || {
        let mut start = Vec::new();
        let _ = fs_err::File::open(&file).and_then(|file| file.take(512).read_to_end(&mut start));
        start.starts_with(b"#!") && String::from_utf8_lossy(&start).lines().take(2).any(|line| line.contains("python"))
    };
    is_program && starts_python()
}

/// The member that an installer puts at `path`: the one of that name, or one of the wheel's `.data`.
fn position_of(archive: &zip::ZipArchive<fs_err::File>, path: &str) -> Option<usize> {
    let lands_there = |name: &str| {
        let mut parts = name.splitn(3, '/');
        parts.next().is_some_and(|top| top.ends_with(".data"))
            && parts.nth(1).is_some_and(|below| Utf8Path::new(path).ends_with(below))
    };
    let in_data = || archive.file_names().position(|name| name.is_ok_and(|name| lands_there(&name)));
    archive.index_for_name(path).or_else(in_data)
}

#[cfg(test)]
mod tests {
    use spokeshave_digest::Sha256;

    use super::*;

    #[test]
    fn a_shipped_script_needs_a_fresh_install_and_a_launcher_does_not_under_any_name() {
        let launcher = "#!/bin/python\nimport tool";
        for (second, is_shipped) in [(launcher, false), ("#!/bin/python\nprint()", true)] {
            let scratch = tempfile::tempdir().unwrap();
            let folder = Utf8Path::from_path(scratch.path()).unwrap().join("packages");
            let members = [
                ("tool-1.dist-info/entry_points.txt", "[console_scripts]\ntool = tool:main\n[plug]\ntool3.12 = a"),
                ("../bin/tool", launcher),
                ("../bin/tool3.12", second),
            ];
            let rows = members.map(|(path, text)| {
                files::write_atomic(folder.join(path), text.as_bytes()).unwrap();
                files::make_executable(folder.join(path)).unwrap();
                format!(
                    "{path},sha256={},\n",
                    BASE64_URL_SAFE_NO_PAD.encode(hex::decode(Sha256::of(text).as_str()).unwrap())
                )
            });
            let record = rows.concat() + "tool-1.dist-info/RECORD,,\n";
            fs_err::write(folder.join("tool-1.dist-info/RECORD"), record).unwrap();
            let doubts = Doubts::find(&folder, &mut Digests::default()).unwrap();
            assert_eq!((doubts.need_fresh_install, !doubts.owners.is_empty()), (is_shipped, is_shipped));
        }
    }
}
