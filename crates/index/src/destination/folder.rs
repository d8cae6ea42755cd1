//! An index in a folder, for any web server to serve.

use std::io::ErrorKind;

use camino::Utf8PathBuf;
use spokeshave_digest::Sha256;
use spokeshave_host::{Body, FileLock, files};
use spokeshave_recipe::Problem;

use super::storage::{Pages, State, Storage, deepest_first, encode};
use crate::{Candidate, Manifest, Result};

pub(super) struct Folder(pub(super) Utf8PathBuf);

impl Storage for Folder {
    fn load(&self) -> Result<(Option<Vec<u8>>, State)> {
        // Check the page first: a publisher writes the manifest before it, and may do so between our two reads.
        let has_page = self.0.join("index.html").exists();
        match fs_err::read(self.0.join(Manifest::FILE)) {
            Ok(bytes) => {
                let state = Sha256::of(&bytes).to_string();
                Ok((Some(bytes), Some(state)))
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            Err(_) if has_page => {
                let message = format!("`{}` has an `index.html` but no `{}`", self.0, Manifest::FILE);
                Err(Problem::new(message, "use a folder of the index's own, or restore its manifest").into())
            }
            Err(_) => Ok((None, None)),
        }
    }

    fn upload(&self, candidate: &Candidate) -> Result<String> {
        let folder = self.0.join(candidate.folder());
        files::sweep_partial_files(&folder);
        for (name, body) in candidate.files().into_iter().filter(|(name, _)| !folder.join(name).exists()) {
            match body {
                Body::Bytes(bytes) => files::write_atomic(folder.join(name), bytes)?,
                Body::File(path) => files::copy_atomic(path, folder.join(name))?,
            }
        }
        Ok(format!("{}/{}", candidate.folder(), encode(&candidate.entry.file)))
    }

    fn commit(&self, state: &State, manifest: Option<&[u8]>, pages: &Pages) -> Result<bool> {
        // The lock is in the index itself, so that every user and machine that publishes shares it.
        let _lock = FileLock::acquire(&self.0.join(".lock"), &|| ())?;
        if self.load()?.1 != *state {
            return Ok(false);
        }
        files::sweep_partial_files(&self.0);
        manifest.map(|bytes| files::write_atomic(self.0.join(Manifest::FILE), bytes)).transpose()?;
        let mut pages: Vec<(&str, &str)> = pages.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
        deepest_first(&mut pages);
        for (path, text) in pages.into_iter().map(|(path, text)| (self.0.join(path), text.as_bytes())) {
            if !fs_err::read(&path).is_ok_and(|old| old == text) {
                files::sweep_partial_files(path.parent().unwrap_or(&self.0));
                files::write_atomic(path, text)?;
            }
        }
        Ok(true)
    }
}
