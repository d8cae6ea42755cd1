//! Finds the wheels in a folder, and accounts for everything else there.

use std::{io::ErrorKind, path::PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::FolderLock;
use spokeshave_provenance::{bundle_name, statement_name};
use spokeshave_recipe::Problem;

use crate::Result;

/// Where `build` moves the wheels that newer ones replace.
const SUPERSEDED: &str = ".superseded";
const STRAYS_SHOWN: usize = 20;

/// Calls `take` for each wheel in or below `top`, since CI puts each job's artifacts in a subfolder. No `build` or
/// `sign` changes a folder meanwhile. Also returns a note for what was left.
pub(crate) fn search<T>(top: &Utf8Path, take: &mut dyn FnMut(&Utf8Path) -> Result<T>) -> Result<(Vec<T>, Vec<String>)> {
    let (mut taken, mut listing) = (Vec::new(), Listing::default());
    if top.is_dir() {
        listing.folders.push(top.to_owned());
    } else if top.is_file() && top.extension() == Some("whl") {
        let _lock = FolderLock::shared(top.parent().unwrap_or(top))?;
        taken.push(take(top)?);
    }
    while let Some(folder) = listing.folders.pop() {
        let _lock = FolderLock::shared(&folder)?;
        for wheel in listing.read(&folder)? {
            taken.push(take(&wheel)?);
        }
    }
    let notes = listing.into_notes();
    if taken.is_empty() {
        let message = [vec![format!("there is no wheel in `{top}`")], notes].concat().join("\n");
        return Err(Problem::new(message, "name the folder that `build` filled, such as `dist`").into());
    }
    Ok((taken, notes))
}

#[derive(Default)]
struct Listing {
    /// Those still to be read, the next one last.
    folders: Vec<Utf8PathBuf>,
    /// Signs that a wheel may be missing.
    warnings: Vec<String>,
    /// Files that have nothing to do with a wheel.
    strays: Vec<String>,
}

impl Listing {
    /// Returns the folder's own wheels.
    fn read(&mut self, folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>, Problem> {
        let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = match listed {
            // The top of a disk has one, which only root can read.
            Err(_) if folder.file_name() == Some("lost+found") => {
                self.strays.push(folder.to_string());
                return Ok(Vec::new());
            }
            listed => listed.map_err(|error| unreadable(folder, &error))?,
        };
        paths.sort();
        let (mut wheels, earlier) = (Vec::new(), self.folders.len());
        for path in paths {
            match Utf8PathBuf::from_path_buf(path) {
                Ok(path) => wheels.extend(self.sort_out(path)?),
                Err(path) if path.is_dir() || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("whl")) => {
                    return Err(Problem::new(format!("the name of `{}` is not UTF-8", path.display()), "rename it"));
                }
                Err(path) => self.strays.push(path.display().to_string()),
            }
        }
        self.folders[earlier..].reverse();
        Ok(wheels)
    }

    /// Returns the path if it is a wheel's.
    fn sort_out(&mut self, path: Utf8PathBuf) -> Result<Option<Utf8PathBuf>, Problem> {
        let name = path.file_name().unwrap_or_default();
        if name == SUPERSEDED || name == FolderLock::FILE || name.starts_with(".spokeshave-") {
            return Ok(None);
        }
        let is_wheel = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("whl"));
        let refusal = |fault: &str, help: &str| Err(Problem::new(format!("`{path}` {fault}"), help));
        let owner = [statement_name(""), bundle_name("")].iter().find_map(|end| path.as_str().strip_suffix(end));
        match (path.metadata(), owner) {
            (Err(error), _) if error.kind() == ErrorKind::PermissionDenied => return Err(unreadable(&path, &error)),
            (Err(_), _) if is_wheel => return refusal("is a link that leads nowhere", "mend it, or remove it"),
            // Publishing cannot be undone, and a link may lead to far more than was meant.
            (Ok(found), _) if found.is_dir() && path.is_symlink() => {
                self.warnings
                    .push(format!("`{path}` is a link to a folder, which is not followed; publish it by name"));
            }
            (Ok(found), _) if found.is_dir() => self.folders.push(path),
            (Ok(found), _) if is_wheel && !found.is_file() => return refusal("is not a file", "remove it"),
            _ if path.extension() == Some("whl") => return Ok(Some(path)),
            _ if is_wheel => return refusal("is no wheel to pip", "spell its ending in lower case, or remove it"),
            (_, Some(wheel)) if Utf8Path::new(wheel).symlink_metadata().is_ok() => {}
            (_, Some(_)) => self.warnings.push(format!("`{path}` has no wheel beside it, and is left out")),
            (Err(_), None) => self.warnings.push(format!("`{path}` is a link that leads nowhere")),
            (Ok(_), None) => self.strays.push(path.into_string()),
        }
        Ok(None)
    }

    fn into_notes(self) -> Vec<String> {
        let shown = self.strays.iter().take(STRAYS_SHOWN).map(|path| format!("`{path}` is no wheel, and is left out"));
        let more = self.strays.len().saturating_sub(STRAYS_SHOWN);
        let more = (more > 0).then(|| format!("so are {more} more files that are no wheels"));
        self.warnings.into_iter().chain(shown).chain(more).collect()
    }
}

fn unreadable(path: &Utf8Path, error: &std::io::Error) -> Problem {
    Problem::new(format!("`{path}` cannot be read: {error}"), "it may hold wheels: make it readable, or move it away")
}
