//! Takes old wheels off an index, and deletes their files one publish later.
//!
//! The delay is for readers: an installer or a cache may still hold a page that lists the wheel.

use std::{collections::BTreeSet, num::NonZeroUsize};

use crate::{
    Destination, Entry, IndexError, Manifest, Result,
    retired::{Retired, RetiredWheel},
    update::update,
};

/// Takes what is beyond `keep` out of `manifest`, and returns it. Only the `published` ones have files to delete.
pub(crate) fn retire(manifest: &mut Manifest, published: &Manifest, keep: NonZeroUsize) -> BTreeSet<String> {
    let old = manifest.beyond(keep);
    for Entry { file, sha256, yanked, .. } in manifest.wheels.extract_if(.., |entry| old.contains(&entry.file)) {
        let url = published.get(&file).map(|entry| entry.url.clone());
        manifest.retired.entry(file).or_insert(RetiredWheel { sha256, url, yanked, deleting: false });
    }
    old
}

/// Fails if the wheel's name was retired with other bytes.
pub(crate) fn refuse_other_bytes(retired: &Retired, entry @ Entry { file, sha256, .. }: &Entry) -> Result<()> {
    match retired.get(file).filter(|earlier| earlier.sha256 != *sha256) {
        Some(earlier) => {
            let what =
                format!("`{file}` was retired, with other bytes:\nretired  {}\nthis one {sha256}", earlier.sha256);
            Err(IndexError::failed(what, format!("a published file never changes: {}", entry.how_to_rename())))
        }
        None => Ok(()),
    }
}

/// Forgets that the wheels which `manifest` lists again were retired.
pub(crate) fn restore(manifest: &mut Manifest) -> Result<()> {
    let is_listed = |file: &&String| manifest.get(file).is_some();
    let listed: Vec<String> = manifest.retired.keys().filter(is_listed).cloned().collect();
    if let Some(file) = listed.iter().find(|file| manifest.retired[*file].deleting) {
        let cure = "publish again with `--keep`, which ends that first";
        return Err(IndexError::unavailable(format!("`{file}` is retired, and its files are being deleted"), cure));
    }
    manifest.retired.retain(|file, _| !listed.contains(file));
    Ok(())
}

/// Deletes the files of the wheels that are marked for it, and returns their names.
pub(crate) fn delete_marked(destination: &Destination) -> Result<Vec<String>> {
    if !destination.load()?.0.retired.values().any(|wheel| wheel.deleting) {
        return Ok(Vec::new());
    }
    // A publisher that was killed may have left pages that still list them.
    let mut marked = update(destination, |_| Ok(false))?.retired;
    marked.retain(|_, wheel| wheel.deleting);
    let mut deleted = Vec::new();
    for (file, url) in marked.iter().filter_map(|(file, wheel)| Some((file, wheel.url.as_ref()?))) {
        deleted.extend(destination.delete(url, file)?.then(|| file.clone()));
    }
    let after = update(destination, |manifest| {
        let mut is_changed = false;
        for (_, wheel) in manifest.retired.iter_mut().filter(|(name, wheel)| marked.get(*name) == Some(wheel)) {
            (wheel.url, wheel.deleting, is_changed) = (None, false, true);
        }
        Ok(is_changed)
    })?;
    // While this publisher is paused, another may finish the deletion and list the wheel again.
    if let Some(file) = deleted.iter().find(|file| after.get(file).is_some()) {
        let what = format!("`{file}` was published again while its files were being deleted");
        return Err(IndexError::failed(what, "publish that wheel once more, which puts back what is missing"));
    }
    Ok(deleted)
}
