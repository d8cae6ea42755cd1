//! The licence and notice files of a source, which its wheel must carry.

use std::collections::BTreeMap;

use camino::Utf8Path;
use spokeshave_wheel::is_legal_file;

use crate::session::Result;

/// Files by their path in the wheel's licence folder: those of the project, of the source's top where the project is
/// in a subfolder, and of each submodule, whose code is compiled in.
pub(crate) fn inventory<'a>(
    top: &Utf8Path,
    subdir: Option<&str>,
    submodules: impl Iterator<Item = &'a String>,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut folders = vec![(top.to_owned(), String::new())];
    folders.extend(subdir.map(|subdir| (top.join(subdir), String::new())));
    folders.extend(submodules.map(|path| (top.join(path), format!("{path}/"))));
    let mut found = BTreeMap::new();
    for (folder, prefix) in folders {
        for entry in walkdir::WalkDir::new(&folder).max_depth(2).into_iter().flatten() {
            let Some(name) = entry.path().strip_prefix(&folder).ok().and_then(|name| name.to_str()) else { continue };
            let name = name.replace('\\', "/");
            let is_legal = match name.split_once('/') {
                Some((parent, _)) => parent.eq_ignore_ascii_case("licenses"),
                None => is_legal_file(&name),
            };
            // A link could lead to any file of this machine.
            if is_legal && entry.file_type().is_file() {
                found.insert(format!("{prefix}{name}"), fs_err::read(entry.path())?);
            }
        }
    }
    Ok(found)
}
