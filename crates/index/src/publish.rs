//! Adds wheels to an index, or yanks some. Files go first and never change; then the manifest is swapped in one step.

use std::{collections::BTreeMap, time::Duration};

use glob::Pattern;
use serde::Serialize;
use spokeshave_recipe::Problem;

use crate::{Candidate, Destination, Entry, IndexError, Manifest, Result, Say, page, simple};

/// A failed conditional write means that another publisher succeeded, so retries always make progress.
const ROUNDS: u32 = 60;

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
    /// The same wheel, now also known by other inputs or with a signature.
    Updated,
    Yanked,
    Restored,
}

/// A wheel's entry after publishing, and what changed.
pub struct Report {
    pub entry: Entry,
    pub change: Change,
}

pub fn publish(destination: &Destination, candidates: &[Candidate], yanks: &[Yank], say: Say) -> Result<Vec<Report>> {
    let mut publisher = Publisher { destination, candidates, say, uploaded: BTreeMap::new() };
    let mut changes: BTreeMap<String, Change> = BTreeMap::new();
    for round in 1..=ROUNDS {
        let (mut manifest, state) = destination.load()?;
        let made = [publisher.add(&mut manifest)?, yank(&mut manifest, yanks)?].concat();
        let is_new = made.iter().any(|(_, change)| *change != Change::Unchanged);
        manifest.serial += u64::from(is_new);
        // An earlier attempt may have written the manifest and then failed on a page. Keep the changes that it made.
        for (file, change) in made {
            let known = changes.entry(file).or_insert(change);
            *known = if *known == Change::Unchanged { change } else { *known };
        }
        let pages = simple::pages(&manifest).into_iter().chain(page::pages(&manifest)).collect();
        if destination.commit(&state, is_new.then(|| manifest.to_json()).as_deref(), &pages)? {
            let report =
                |(file, change): (String, Change)| Some(Report { entry: manifest.get(&file)?.clone(), change });
            return Ok(changes.into_iter().filter_map(report).collect());
        }
        say("another publisher came first; merging");
        spokeshave_host::sleep(Duration::from_millis(u64::from(round * 20 + std::process::id() % 97)))?;
    }
    Err(IndexError::unavailable(format!("the index changed under us {ROUNDS} times"), "publish again; nothing is lost"))
}

struct Publisher<'a> {
    destination: &'a Destination<'a>,
    candidates: &'a [Candidate],
    say: Say<'a>,
    /// Each uploaded candidate's URL, so that a retry does not upload it again.
    uploaded: BTreeMap<usize, String>,
}

impl Publisher<'_> {
    fn add(&mut self, manifest: &mut Manifest) -> Result<Vec<(String, Change)>> {
        self.refuse_conflicts(manifest)?;
        let serial = manifest.serial + 1;
        let mut changes = Vec::new();
        for (number, Candidate { entry: new, .. }) in self.candidates.iter().enumerate() {
            let change = match manifest.position(&new.file) {
                Err(position) => {
                    manifest.wheels.insert(position, Entry { url: self.upload(number)?, serial, ..new.clone() });
                    Change::Published
                }
                // `refuse_conflicts` has allowed these other bytes.
                Ok(position) if manifest.wheels[position].sha256 != new.sha256 => {
                    (self.say)(&format!(
                        "note: `{}` is published with other bytes, from the same inputs under other rules or built-in \
                         files; the published wheel stays",
                        new.file
                    ));
                    Change::Unchanged
                }
                Ok(position) => {
                    let old = &mut manifest.wheels[position];
                    let gains_signature = new.signed && !old.signed && new.provenance_sha256 == old.provenance_sha256;
                    if gains_signature {
                        (old.url, old.signed) = (self.upload(number)?, true);
                    }
                    if gains_signature || !new.inputs.is_subset(&old.inputs) {
                        old.inputs.extend(new.inputs.iter().cloned());
                        old.serial = serial;
                        Change::Updated
                    } else {
                        Change::Unchanged
                    }
                }
            };
            changes.push((new.file.clone(), change));
        }
        Ok(changes)
    }

    /// Runs before the first upload, so that a refused publish changes nothing.
    fn refuse_conflicts(&self, manifest: &Manifest) -> Result<()> {
        let mut here: BTreeMap<&str, &Candidate> = BTreeMap::new();
        for candidate in self.candidates {
            let Entry { file, sha256, recipe, .. } = &candidate.entry;
            let first = here.entry(file).or_insert(candidate);
            if first.entry.sha256 != *sha256 {
                let what = format!("`{}` and `{}` have one name, and other bytes", first.path, candidate.path);
                return Err(IndexError::failed(what, "remove one of them; `spokeshave diff` says how they differ"));
            }
            let clashes = |old: &&Entry| old.sha256 != *sha256 && !candidate.differs_only_by_an_upgrade_from(old);
            if let Some(old) = manifest.get(file).filter(clashes) {
                let what = format!(
                    "`{file}` is published already, with other bytes:\npublished {}\nthis one  {sha256}",
                    old.sha256
                );
                let cure =
                    format!("a published file never changes: raise `revision` in recipe `{recipe}`, and build again");
                return Err(IndexError::failed(what, cure));
            }
        }
        for Candidate { entry, .. } in self.candidates {
            if let Some(absent) =
                entry.needs.iter().find(|file| !here.contains_key(file.as_str()) && manifest.get(file).is_none())
            {
                let message = format!("`{}` needs `{absent}`, which is not published", entry.file);
                return Err(Problem::new(message, "publish the two together").into());
            }
        }
        Ok(())
    }

    fn upload(&mut self, number: usize) -> Result<String> {
        if let Some(url) = self.uploaded.get(&number) {
            return Ok(url.clone());
        }
        let candidate = &self.candidates[number];
        (self.say)(&format!("uploading {}", candidate.entry.file));
        let url = self.destination.upload(candidate)?;
        self.uploaded.insert(number, url.clone());
        Ok(url)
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
