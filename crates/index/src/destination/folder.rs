//! An index in a folder, for any web server to serve.

use std::io::ErrorKind;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{FileLock, HostError, TempFolder, files};
use spokeshave_recipe::{Document, Problem};

use super::storage::{FILES, Found, Pages, SIMPLE, State, Storage, address_in_files, deepest_first};
use crate::{Candidate, Manifest, Result, Say};

pub(super) struct Folder<'a> {
    pub(super) top: Utf8PathBuf,
    pub(super) say: Say<'a>,
}

impl Folder<'_> {
    /// A new wheel's folder appears whole. In one that is there already, only files that differ are replaced.
    fn store(&self, candidate: &Candidate) -> Result<String> {
        (self.say)(&format!("uploading {}", candidate.entry.file));
        let (parent, folder) = (self.top.join(FILES), self.top.join(candidate.folder()));
        let (staging, mut staged) = (TempFolder::staging_in(&parent)?, Vec::new());
        for part in candidate.parts() {
            if self.find(&candidate.folder(), &part.name)?.differs_from(&part.sha256) {
                part.write_to(&staging.path().join(&part.name))?.sync_all()?;
                staged.push(part.name);
            }
        }
        sync(staging.path());
        if folder.exists() || files::rename(staging.path(), &folder).is_err() {
            fs_err::create_dir_all(&folder)?;
            staged.iter().try_for_each(|name| files::rename(staging.path().join(name), folder.join(name)))?;
            sync(&folder);
        }
        sync(&parent);
        Ok(address_in_files(candidate))
    }

    /// Removes the pages below `folder` that spokeshave wrote for wheels that are listed no more.
    fn remove_pages_besides(&self, pages: &Pages, folder: &str) -> Result<()> {
        let entries = self.top.join(folder).read_dir_utf8().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            let below = format!("{folder}/{}", entry.file_name());
            // A package's page links to our files. A group's page is all that is left in its folder.
            let is_ours = || {
                let page = fs_err::read_to_string(entry.path().join("index.json")).unwrap_or_default();
                let is_alone =
                    || entry.path().read_dir().is_ok_and(|all| !all.flatten().any(|one| one.path().is_dir()));
                page.contains(&format!("\"../../../{FILES}/")) || (page.contains("\"projects\"") && is_alone())
            };
            self.remove_pages_besides(pages, &below)?;
            if !pages.contains_key(&format!("{below}/index.html")) && is_ours() {
                ["index.html", "index.json"].iter().try_for_each(|name| files::remove_tree(entry.path().join(name)))?;
                let _ = fs_err::remove_dir(entry.path());
            }
        }
        Ok(())
    }

    /// Removes what killed publishers left. Release 0.1.0 wrote its partial files into each wheel's folder.
    fn sweep(&self) {
        files::sweep_partial_files(&self.top);
        files::sweep_partial_files(&self.top.join(FILES));
        for entry in self.top.join(FILES).read_dir_utf8().into_iter().flatten().flatten() {
            files::sweep_partial_files(entry.path());
        }
    }
}

impl Storage for Folder<'_> {
    fn load(&self) -> Result<(Option<Vec<u8>>, State)> {
        // Check the page first: a publisher writes the manifest before it, and may do so between our two reads.
        let has_page = self.top.join("index.html").exists();
        match fs_err::read(self.top.join(Manifest::FILE)) {
            Ok(bytes) => {
                let state = Sha256::of(&bytes).to_string();
                Ok((Some(bytes), Some(state)))
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            Err(_) if has_page => {
                let message = format!("`{}` has an `index.html` but no `{}`", self.top, Manifest::FILE);
                Err(Problem::new(message, "use a folder of the index's own, or restore its manifest").into())
            }
            Err(_) => Ok((None, None)),
        }
    }

    fn find(&self, shelf: &str, name: &str) -> Result<Found> {
        // Another publisher may delete the file at any moment, so only opening it shows that it is there.
        match files::digest_file(self.top.join(shelf).join(name)) {
            Err(HostError::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
            digest => Ok(Found::Digest(digest?)),
        }
    }

    fn read(&self, shelf: &str, name: &str) -> Result<Option<Vec<u8>>> {
        match files::read_up_to(self.top.join(shelf).join(name), Document::MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(bytes?)),
        }
    }

    fn upload(&self, candidates: &[&Candidate]) -> Result<Vec<String>> {
        candidates.iter().map(|candidate| self.store(candidate)).collect()
    }

    fn delete(&self, shelf: &str, names: &[String]) -> Result<bool> {
        names.iter().try_for_each(|name| files::remove_tree(self.top.join(shelf).join(name)))?;
        // A folder that holds other files stays.
        let _ = fs_err::remove_dir(self.top.join(shelf));
        Ok(true)
    }

    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        // The lock is in the index itself, so that every user and machine that publishes shares it.
        let _lock = FileLock::acquire(&self.top.join(".lock"), &|| ())?;
        if self.load()?.1 != *state {
            return Ok(false);
        }
        self.sweep();
        manifest.map(|bytes| files::write_atomic(self.top.join(Manifest::FILE), bytes)).transpose()?;
        let mut ordered: Vec<(&str, &str)> = pages.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
        deepest_first(&mut ordered);
        for (path, text) in ordered.into_iter().map(|(path, text)| (self.top.join(path), text.as_bytes())) {
            if fs_err::read(&path).is_ok_and(|old| old == text) {
                files::sweep_partial_files(path.parent().unwrap_or(&self.top));
            } else {
                files::write_atomic(path, text)?;
            }
        }
        self.remove_pages_besides(pages, SIMPLE)?;
        Ok(true)
    }
}

/// Keeps the files ahead of the manifest across a power cut. Not every system can do it.
fn sync(folder: &Utf8Path) {
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
}
