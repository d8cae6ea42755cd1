//! Takes wheels out of the reach of builds that go on writing to their folder.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{TempFolder, files};
use spokeshave_provenance::{PublicKey, bundle_name, statement_name};
use spokeshave_recipe::{Problem, TorchVersion};

use crate::{
    Candidate, Destination, Result,
    candidate::{read_bundle, read_provenance},
    dist, pypi_size_note,
};

/// A wheel with its provenance and signature, as the three were at one moment.
pub struct Snapshot {
    pub original: Utf8PathBuf,
    /// Has the same name, and the other two files beside it.
    pub copy: Utf8PathBuf,
    folder: Arc<TempFolder>,
    is_foreign: bool,
}

impl Snapshot {
    /// One for each wheel in or below `dist`. What else is there is told.
    pub fn of_each_in(dist: &Utf8Path, destination: &Destination) -> Result<Vec<Self>> {
        Self::of_each(dist, destination, false)
    }

    /// Like [`Snapshot::of_each_in`], where a wheel may lack its provenance.
    pub fn of_any_in(dist: &Utf8Path, destination: &Destination) -> Result<Vec<Self>> {
        Self::of_each(dist, destination, true)
    }

    fn of_each(dist: &Utf8Path, destination: &Destination, allows_foreign: bool) -> Result<Vec<Self>> {
        let (folder, mut count) = (Arc::new(destination.host.store.temp_dir()?), 0);
        let note = |note: &String| (destination.say)(&format!("note: {note}"));
        let (snapshots, notes) = dist::search(dist, &mut |wheel| {
            destination.check_size(wheel)?;
            pypi_size_note(wheel).iter().for_each(note);
            count += 1;
            let copy = folder.path().join(count.to_string()).join(wheel.file_name().unwrap_or_default());
            let is_foreign =
                allows_foreign && Utf8Path::new(&statement_name(wheel.as_str())).symlink_metadata().is_err();
            let beside = || Ok::<_, Problem>((read_provenance(wheel)?, read_bundle(wheel)?));
            let (provenance, bundle) = (!is_foreign).then(beside).transpose()?.unzip();
            // A link takes no room, and outlasts a rename over the wheel. A write into it is caught at the upload.
            files::link_or_copy(wheel, &copy)?;
            provenance.map(|provenance| fs_err::write(statement_name(copy.as_str()), provenance)).transpose()?;
            bundle.flatten().map(|bundle| fs_err::write(bundle_name(copy.as_str()), bundle)).transpose()?;
            Ok(Self { original: wheel.to_owned(), copy, folder: Arc::clone(&folder), is_foreign })
        })?;
        notes.iter().for_each(note);
        Ok(snapshots)
    }

    /// The copy must have passed `verify`. With a key, the index's signature for it must be by that key too.
    /// `torch` is what a foreign wheel was built with, if it does not say.
    pub fn candidate(&self, key: Option<&PublicKey>, torch: Option<&TorchVersion>) -> Result<Candidate> {
        let read = if self.is_foreign {
            Candidate::read_foreign(&self.copy, torch)
        } else {
            Candidate::read_with(&self.copy, key)
        };
        Ok(read?.standing_for(&self.original, Arc::clone(&self.folder)))
    }

    /// Makes a message about the copy name the original.
    pub fn as_original(&self, message: &str) -> String {
        message.replace(self.copy.as_str(), self.original.as_str())
    }
}
