//! The licence and notice files of a source, which its wheel must carry.

use std::collections::BTreeMap;

use camino::Utf8Path;
use spokeshave_host::files;
use spokeshave_recipe::Rules;
use spokeshave_wheel::is_legal_file;

use super::licence_text::is_licence_text;
use crate::session::Result;

/// What a source has under the names of licences.
#[derive(Default)]
pub(crate) struct Inventory {
    /// By their path in the wheel's licence folder.
    pub(crate) texts: BTreeMap<String, Vec<u8>>,
    /// The paths of the files that are something else, such as a product key.
    pub(crate) others: Vec<String>,
}

/// The files of the project, of the source's top where the project is
/// in a subfolder, and of each submodule, whose code is compiled in.
pub(crate) fn inventory<'a>(
    rules: &Rules,
    top: &Utf8Path,
    subdir: Option<&str>,
    submodules: impl Iterator<Item = &'a String>,
) -> Result<Inventory> {
    let mut folders = vec![(top.to_owned(), String::new())];
    folders.extend(subdir.map(|subdir| (top.join(subdir), String::new())));
    folders.extend(submodules.map(|path| (top.join(path), format!("{path}/"))));
    // The build may have replaced a folder with a link to one that it cannot read itself.
    let real_top = files::canonicalize(top)?;
    let is_inside = |folder: &Utf8Path| files::canonicalize(folder).is_ok_and(|real| real.starts_with(&real_top));
    folders.retain(|(folder, _)| is_inside(folder));
    let mut found = Inventory::default();
    for (folder, prefix) in folders {
        for entry in walkdir::WalkDir::new(&folder).max_depth(2).sort_by_file_name().into_iter().flatten() {
            let Some(name) = entry.path().strip_prefix(&folder).ok().and_then(|name| name.to_str()) else { continue };
            let name = name.replace('\\', "/");
            let is_legal = match name.split_once('/') {
                Some((parent, _)) => parent.eq_ignore_ascii_case("licenses"),
                None => is_legal_file(&name),
            };
            // A link could lead to any file of this machine.
            if is_legal && entry.file_type().is_file() {
                let (path, bytes) = (format!("{prefix}{name}"), fs_err::read(entry.path())?);
                if !rules.adds_only_licence_texts || is_licence_text(&entry.file_name().to_string_lossy(), &bytes) {
                    found.texts.insert(path, bytes);
                } else {
                    found.others.push(path);
                }
            }
        }
    }
    Ok(found)
}
