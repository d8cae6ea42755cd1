//! Adds wheels to an index, or yanks some. Files go first; then the manifest is swapped in one step.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
};

use glob::Pattern;
use serde::Serialize;
use spokeshave_digest::Sha256;
use spokeshave_recipe::Problem;

use crate::{
    Candidate, Destination, Entry, IndexError, Manifest, Result, Say,
    amend::{Amendment, amendment},
    destination::Found,
    retire,
    retired::Retired,
    rivals::{Rivals, alternatives},
    signers::Signers,
    update::update,
};

/// A request to withdraw the wheels whose file names match, as PEP 592 describes.
pub struct Yank {
    pub files: Pattern,
    /// `None` undoes a yank.
    pub reason: Option<String>,
}

/// What publishing did to a wheel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Published,
    Unchanged,
    /// The same wheel, now also known by other inputs, with another signature, or with its files mended.
    Updated,
    Yanked,
    Restored,
}

/// A wheel's entry after publishing, and what changed.
pub struct Report {
    pub entry: Entry,
    pub change: Change,
}

/// All that one publish did.
pub struct Publication {
    pub reports: Vec<Report>,
    /// The files that this publish took off the index, or found too old to list at all.
    pub retired: BTreeSet<String>,
    /// The files that an earlier publish retired, and that are now gone.
    pub deleted: Vec<String>,
}

/// With `keep`, also retires all but that many versions of each line, and deletes what an earlier publish retired.
pub fn publish(
    destination: &Destination,
    candidates: &[Candidate],
    yanks: &[Yank],
    keep: Option<NonZeroUsize>,
    say: Say,
) -> Result<Publication> {
    let candidates = &one_of_each(candidates)?;
    let publisher = Publisher { destination, candidates, yanks, keep, say };
    let delete = || keep.map_or(Ok(Vec::new()), |_| retire::delete_marked(destination));
    // A half-deleted wheel cannot be listed again, so a killed publisher's deletions are finished first.
    let mut deleted = delete()?;
    let (mut changes, mut uploaded) = (BTreeMap::<String, Change>::new(), Uploaded::new());
    let (mut retired, mut retired_before) = (BTreeSet::new(), None);
    let manifest = update(destination, |manifest| {
        if manifest.serial == 0 && candidates.is_empty() && keep.is_some() {
            return Err(Problem::new("there is no index to retire wheels from", "check `--to`").into());
        }
        let mut plan = publisher.plan(manifest)?;
        // Another publisher may have deleted what an earlier attempt uploaded.
        uploaded.retain(|_, (name, _)| !manifest.retired.contains_key(name));
        publisher.upload(&plan.uploads, &mut plan.manifest, &mut uploaded)?;
        let due: &Retired = retired_before.get_or_insert_with(|| manifest.retired.clone());
        for (_, wheel) in plan.manifest.retired.iter_mut().filter(|(name, wheel)| due.get(*name) == Some(wheel)) {
            wheel.deleting |= keep.is_some() && wheel.url.is_some();
        }
        let signers = publisher.signers(&manifest.signers, &plan);
        let is_changed =
            |(name, change): &(String, Change)| *change != Change::Unchanged && plan.manifest.get(name).is_some();
        let is_new = signers != manifest.signers
            || plan.manifest.retired != manifest.retired
            || plan.made.iter().any(is_changed);
        *manifest = Manifest { signers, ..plan.manifest };
        // An earlier attempt may have written the manifest and then failed on a page. Keep the changes that it made.
        retired.extend(plan.left_out);
        for (file, change) in plan.made {
            let known = changes.entry(file).or_insert(change);
            *known = if *known == Change::Unchanged { change } else { *known };
        }
        Ok(is_new)
    })?;
    deleted.extend(delete()?);
    let retired_before = retired_before.unwrap_or_default();
    retired.retain(|name| manifest.get(name).is_none() && !retired_before.contains_key(name));
    for name in retired.iter().filter(|name| changes.get(*name) == Some(&Change::Published)) {
        say(&format!("note: `{name}` is not listed, since `--keep` keeps only newer versions of its line"));
    }
    let report = |(name, change): (String, Change)| Some(Report { entry: manifest.get(&name)?.clone(), change });
    Ok(Publication { reports: changes.into_iter().filter_map(report).collect(), retired, deleted })
}

/// Several jobs deliver a wheel that they all need. A signed copy is preferred, and it stands for the inputs of all.
fn one_of_each(candidates: &[Candidate]) -> Result<Vec<Candidate>> {
    let mut by_name: BTreeMap<&str, Candidate> = BTreeMap::new();
    for candidate in candidates {
        let kept = by_name.entry(&candidate.entry.file).or_insert_with(|| candidate.clone());
        if kept.entry.sha256 != candidate.entry.sha256 {
            let what = format!("`{}` and `{}` have one name, and other bytes", kept.path, candidate.path);
            return Err(IndexError::failed(what, "remove one of them; `spokeshave diff` says how they differ"));
        }
        let inputs = &kept.entry.inputs | &candidate.entry.inputs;
        if (candidate.entry.signed, !candidate.entry.is_foreign()) > (kept.entry.signed, !kept.entry.is_foreign()) {
            *kept = candidate.clone();
        }
        kept.entry.inputs = inputs;
    }
    Ok(by_name.into_values().collect())
}

struct Publisher<'a> {
    destination: &'a Destination<'a>,
    candidates: &'a [Candidate],
    yanks: &'a [Yank],
    keep: Option<NonZeroUsize>,
    say: Say<'a>,
}

/// What one attempt is to do. It is made before the first upload, so that a refused publish changes nothing.
struct Plan {
    /// The entries of `uploads` lack their addresses.
    manifest: Manifest,
    made: Vec<(String, Change)>,
    uploads: Vec<Candidate>,
    /// The files that `keep` has taken out of `manifest`.
    left_out: BTreeSet<String>,
}

/// Each wheel's name and address by the digests of its files, so that a retry does not upload them again.
type Uploaded = BTreeMap<Vec<Sha256>, (String, String)>;

impl Publisher<'_> {
    fn plan(&self, published: &Manifest) -> Result<Plan> {
        let mut plan =
            Plan { manifest: published.clone(), made: Vec::new(), uploads: Vec::new(), left_out: BTreeSet::new() };
        for candidate in self.candidates {
            retire::refuse_other_bytes(&plan.manifest.retired, &candidate.entry)?;
            let (file, change) =
                match (self.before_an_upgrade(published, candidate), published.get(&candidate.entry.file)) {
                    (Some(old), _) => (&old.file, self.keep(old, candidate)?),
                    (None, Some(old)) => (&old.file, self.offer_again(&mut plan, old, candidate)?),
                    (None, None) => {
                        let yanked =
                            plan.manifest.retired.get(&candidate.entry.file).and_then(|wheel| wheel.yanked.clone());
                        plan.upload(candidate.clone(), Entry { yanked, ..candidate.entry.clone() });
                        (&candidate.entry.file, Change::Published)
                    }
                };
            plan.made.push((file.clone(), change));
        }
        plan.made.extend(yank(&mut plan.manifest, self.yanks)?);

        let (manifest, destination, candidates) = (&plan.manifest, self.destination, self.candidates);
        let rivals = Rivals { destination, manifest, published, candidates };
        let mut touched = plan.made.iter().filter_map(|(file, _)| manifest.get(file));
        touched.try_for_each(|entry| if entry.yanked.is_none() { rivals.refuse_any_of(entry) } else { Ok(()) })?;
        for Candidate { entry, .. } in candidates {
            if let Some(absent) = entry.needs.iter().find(|need| !manifest.meets(need)) {
                let message = format!("`{}` needs `{absent}`, which is not published", entry.file);
                return Err(Problem::new(message, "publish the two together").into());
            }
        }
        if let Some(keep) = self.keep {
            plan.left_out = retire::retire(&mut plan.manifest, published, keep);
            plan.uploads.retain(|upload| !plan.left_out.contains(&upload.entry.file));
        }
        retire::restore(&mut plan.manifest)?;
        Ok(plan)
    }

    /// A wheel that was offered with a key is now signed by that key. One that got new files without a key may not be.
    fn signers(&self, known: &Signers, Plan { manifest, uploads, left_out, .. }: &Plan) -> Signers {
        let mut signers = known.clone();
        left_out.iter().for_each(|file| signers.set(file, None));
        for Candidate { entry, key, .. } in self.candidates {
            let is_listed = manifest.get(&entry.file).is_some_and(|listed| listed.sha256 == entry.sha256);
            let has_new_signature = |upload: &Candidate| {
                upload.entry.file == entry.file && !signers.is_named_by(&entry.file, upload.bundle.as_deref())
            };
            if is_listed && (key.is_some() || uploads.iter().any(has_new_signature)) {
                signers.set(&entry.file, key.as_ref());
            }
        }
        signers
    }

    /// The published wheel of the same cell, if only an upgrade of spokeshave gave this one other bytes or another tag.
    fn before_an_upgrade<'m>(&self, published: &'m Manifest, candidate: &'m Candidate) -> Option<&'m Entry> {
        let new = &candidate.entry;
        let stays = |old: &Entry| !self.yanks.iter().any(|yank| yank.reason.is_some() && yank.files.matches(&old.file));
        let old = published
            .get(&new.file)
            .or_else(|| alternatives(published, new).find(|old| old.cell == new.cell && stays(old)))?;
        (old.sha256 != new.sha256 && candidate.differs_only_by_an_upgrade_from(old)).then_some(old)
    }

    /// Passes over a rebuild for the published wheel, unless that one is gone or is less than was asked for.
    fn keep(&self, old: &Entry, candidate: &Candidate) -> Result<Change> {
        let stored = self.destination.files_of(old).map(|files| files.find("")).transpose()?;
        let what = format!(
            "`{}` is published with other bytes, from the same inputs under other rules or built-in files",
            old.file
        );
        let cure = format!("to publish this build, raise `revision` in recipe `{}`, and build again", old.recipe);
        if stored.is_some_and(|found| found.differs_from(&old.sha256)) {
            return Err(IndexError::failed(format!("{what}, and that file is missing or damaged"), cure));
        }
        let state = match () {
            () if old.yanked.is_some() => " yanked",
            () if candidate.entry.signed && !old.signed => " unsigned",
            () => "",
        };
        (self.say)(&format!("note: {what}; the published wheel stays{state}; {cure}"));
        Ok(Change::Unchanged)
    }

    fn offer_again(&self, plan: &mut Plan, old: &Entry, candidate: &Candidate) -> Result<Change> {
        let (new, yanked) = (&candidate.entry, old.yanked.clone());
        if old.sha256 != new.sha256 {
            self.refuse_other_bytes(old, new)?;
            (self.say)(&format!("note: `{}` was listed with the digest of another file, which is corrected", old.file));
            plan.upload(candidate.clone(), Entry { yanked, ..new.clone() });
            return Ok(Change::Updated);
        }
        let inputs = &old.inputs | &new.inputs;
        match amendment(self.destination, old, candidate)? {
            Amendment::None if inputs == old.inputs => return Ok(Change::Unchanged),
            Amendment::None => plan.list(Entry { inputs, ..old.clone() }),
            Amendment::Unsign => plan.list(Entry { inputs, signed: false, ..old.clone() }),
            Amendment::Replace(files) => {
                let entry = Entry { inputs, yanked, ..files.entry.clone() };
                plan.upload(*files, entry);
            }
        }
        Ok(Change::Updated)
    }

    /// The exception is a published file that has these very bytes: release 0.1.0 could hash one build and upload the next.
    fn refuse_other_bytes(&self, old: &Entry, new @ Entry { file, sha256, .. }: &Entry) -> Result<()> {
        let stored = self.destination.files_of(old).map(|files| files.find("")).transpose()?;
        if stored == Some(Found::Digest(sha256.clone())) {
            return Ok(());
        }
        let what =
            format!("`{file}` is published already, with other bytes:\npublished {}\nthis one  {sha256}", old.sha256);
        let cure = format!("a published file never changes: {}", new.how_to_rename());
        Err(IndexError::failed(what, cure))
    }

    /// Gives each upload's entry its address.
    fn upload(&self, uploads: &[Candidate], manifest: &mut Manifest, uploaded: &mut Uploaded) -> Result<()> {
        let digests = |candidate: &Candidate| candidate.parts().into_iter().map(|part| part.sha256).collect::<Vec<_>>();
        let fresh: Vec<&Candidate> = uploads.iter().filter(|upload| !uploaded.contains_key(&digests(upload))).collect();
        for (upload, address) in fresh.iter().zip(self.destination.upload(&fresh)?) {
            uploaded.insert(digests(upload), (upload.entry.file.clone(), address));
        }
        for upload in uploads {
            if let Ok(position) = manifest.position(&upload.entry.file) {
                manifest.wheels[position].url.clone_from(&uploaded[&digests(upload)].1);
            }
        }
        Ok(())
    }
}

impl Plan {
    fn list(&mut self, entry: Entry) {
        let entry = Entry { serial: self.manifest.serial + 1, ..entry };
        match self.manifest.position(&entry.file) {
            Ok(position) => self.manifest.wheels[position] = entry,
            Err(position) => self.manifest.wheels.insert(position, entry),
        }
    }

    fn upload(&mut self, files: Candidate, entry: Entry) {
        self.uploads.push(files);
        self.list(entry);
    }
}

fn yank(manifest: &mut Manifest, yanks: &[Yank]) -> Result<Vec<(String, Change)>> {
    let mut changes = Vec::new();
    for Yank { files, reason } in yanks {
        let before = changes.len();
        for entry in manifest.wheels.iter_mut().filter(|entry| files.matches(&entry.file)) {
            let change = match reason {
                _ if entry.yanked == *reason => Change::Unchanged,
                Some(_) => Change::Yanked,
                None => Change::Restored,
            };
            if change != Change::Unchanged {
                (entry.yanked, entry.serial) = (reason.clone(), manifest.serial + 1);
            }
            changes.push((entry.file.clone(), change));
        }
        if changes.len() == before {
            let help = "give a wheel's file name, or a glob such as `name-1.0+*`";
            return Err(Problem::new(format!("no published wheel matches `{files}`"), help).into());
        }
    }
    Ok(changes)
}
