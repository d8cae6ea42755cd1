//! Lists a folder in an order that is the same on every machine.

use camino::Utf8Path;

use crate::error::Result;

/// The sorted names of a folder's entries, without those that are not UTF-8.
pub(crate) fn names_in(folder: &Utf8Path) -> Result<Vec<String>> {
    let entries = fs_err::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    let mut names: Vec<String> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}
