//! A wheel that is about to be published, with the files that go beside it.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{Sha256, key_list};
use spokeshave_host::{Body, TempFolder, files};
use spokeshave_provenance::{Bundle, PublicKey, Statement, bundle_name, statement_name};
use spokeshave_recipe::{Document, Problem, Rules, TorchVersion};
use spokeshave_wheel::Wheel;

use crate::{
    Entry, IndexError, Result,
    describe::{describe, describe_foreign},
    part::Part,
};

/// The ending of the file that PEP 658 puts beside a wheel.
pub(crate) const METADATA: &str = ".metadata";

/// A wheel to publish, with its manifest entry, metadata, provenance and signature.
#[derive(Clone)]
pub struct Candidate {
    pub path: Utf8PathBuf,
    /// Its `url` is not yet known.
    pub(crate) entry: Entry,
    pub(crate) provenance: Vec<u8>,
    pub(crate) bundle: Option<Vec<u8>>,
    /// The key that it must be signed by.
    pub(crate) key: Option<PublicKey>,
    metadata: Vec<u8>,
    earlier_digests: Vec<Sha256>,
    /// Where the wheel is read from in place of `path`, and what keeps it there.
    copy: Option<(Utf8PathBuf, Arc<TempFolder>)>,
}

impl Candidate {
    /// The wheel must have passed `verify`. If it then changes, publishing it fails.
    pub fn read(path: &Utf8Path) -> Result<Self> {
        Self::read_with(path, None)
    }

    pub(crate) fn read_with(path: &Utf8Path, key: Option<&PublicKey>) -> Result<Self> {
        let (provenance, bundle) = (read_provenance(path)?, read_bundle(path)?);
        let document = Document::decode(&statement_name(path.as_str()), &provenance)?;
        let statement = Statement::parse(&document)?;
        let wheel = Wheel::open(path)?;
        let metadata = wheel.dist_info_text("METADATA")?.into_bytes();
        let entry = describe(&wheel, &statement, [&metadata, &provenance].map(Sha256::of), bundle.is_some())?;
        if !statement.describes(&entry.sha256) {
            let what = format!("`{path}` is not the wheel that its provenance describes");
            return Err(IndexError::failed(what, "nothing was published; build it again"));
        }
        if let Some(fault) = bundle.as_ref().and_then(|bundle| fault_of_bundle(bundle, &document, key)) {
            let cure = "nothing was published; run `spokeshave sign` again, or remove that file to publish without it";
            return Err(IndexError::failed(format!("`{}` {fault}", bundle_name(path.as_str())), cure));
        }
        let (earlier_digests, key) = (statement.earlier_digests().to_vec(), key.cloned());
        Ok(Self { path: path.to_owned(), entry, provenance, bundle, key, metadata, earlier_digests, copy: None })
    }

    /// A wheel that has no provenance. `torch` is the one that it was built with, if it does not say.
    pub(crate) fn read_foreign(path: &Utf8Path, torch: Option<&TorchVersion>) -> Result<Self> {
        let wheel = Wheel::open_untrusted(path)?;
        let metadata = wheel.dist_info_text("METADATA")?.into_bytes();
        let entry = describe_foreign(&wheel, Sha256::of(&metadata), torch)?;
        let (provenance, earlier_digests) = (Vec::new(), Vec::new());
        Ok(Self {
            path: path.to_owned(),
            entry,
            provenance,
            bundle: None,
            key: None,
            metadata,
            earlier_digests,
            copy: None,
        })
    }

    pub(crate) fn standing_for(self, original: &Utf8Path, folder: Arc<TempFolder>) -> Self {
        Self { path: original.to_owned(), copy: Some((self.path, folder)), ..self }
    }

    /// The same wheel with the entry, provenance and signature that an index has for it.
    pub(crate) fn with_published(&self, entry: &Entry, provenance: Vec<u8>, bundle: Option<Vec<u8>>) -> Self {
        let metadata_sha256 = self.entry.metadata_sha256.clone();
        let entry = Entry { signed: bundle.is_some(), metadata_sha256, ..entry.clone() };
        Self { entry, provenance, bundle, ..self.clone() }
    }

    pub fn sha256(&self) -> &Sha256 {
        &self.entry.sha256
    }

    /// Whether `published` was built from the same recipe, patches and lock with the same compilers, under other
    /// rules. Its bytes may then differ through no doing of the publisher's.
    pub(crate) fn differs_only_by_an_upgrade_from(&self, published: &Entry) -> bool {
        let has_other_rules = self.entry.origin.rules != published.origin.rules;
        let mut digests = self.entry.inputs.iter().chain(&self.earlier_digests);
        let has_same_inputs = has_other_rules && digests.any(|digest| published.inputs.contains(digest));
        let is_other_version = |(name, version): (&String, &String)| {
            !Rules::NEWEST.unrecorded_tools.contains(&name.as_str())
                && published.origin.tools.get(name).is_some_and(|earlier| earlier != version)
        };
        has_same_inputs && !self.entry.origin.tools.iter().any(is_other_version)
    }

    /// The wheel is last, so that it is never there without the others.
    pub(crate) fn parts(&self) -> Vec<Part<'_>> {
        let Entry { file, sha256, .. } = &self.entry;
        let provenance = (!self.entry.is_foreign()).then(|| (statement_name(file), &self.provenance));
        let beside = [(format!("{file}{METADATA}"), &self.metadata)].into_iter().chain(provenance);
        let beside = beside.chain(self.bundle.as_ref().map(|bundle| (bundle_name(file), bundle)));
        let wheel = Body::File(self.copy.as_ref().map_or(&self.path, |(copy, _)| copy));
        let beside = beside.map(|(name, bytes)| Part { name, sha256: Sha256::of(bytes), body: Body::Bytes(bytes) });
        beside.chain([Part { name: file.clone(), sha256: sha256.clone(), body: wheel }]).collect()
    }

    /// The wheel's folder in the index. Its name is a digest, so it never gets another wheel or provenance.
    pub(crate) fn folder(&self) -> String {
        format!("files/{}", key_list![&self.entry.sha256, &self.entry.provenance_sha256].digest().short(16))
    }
}

pub(crate) fn read_provenance(wheel: &Utf8Path) -> Result<Vec<u8>, Problem> {
    read_if_there(statement_name(wheel.as_str()).as_ref())?.ok_or_else(|| {
        Problem::new(
            format!("`{wheel}` has no provenance beside it"),
            "publish what `spokeshave build` wrote, or give `--foreign` to list a wheel that was built elsewhere",
        )
    })
}

pub(crate) fn read_bundle(wheel: &Utf8Path) -> Result<Option<Vec<u8>>, Problem> {
    read_if_there(bundle_name(wheel.as_str()).as_ref())
}

fn read_if_there(path: &Utf8Path) -> Result<Option<Vec<u8>>, Problem> {
    if path.symlink_metadata().is_err() {
        return Ok(None);
    }
    let unreadable = |reason: String| Problem::new(reason, "mend it, or remove it");
    if !path.is_file() {
        return Err(unreadable(format!("`{path}` is not a file")));
    }
    files::read_up_to(path, Document::MAX_BYTES).map(Some).map_err(|error| unreadable(error.to_string()))
}

/// Why a bundle cannot be listed as the signature of this statement.
fn fault_of_bundle(bytes: &[u8], statement: &Document, key: Option<&PublicKey>) -> Option<&'static str> {
    let Some(bundle) = Document::decode("", bytes).ok().and_then(|text| Bundle::parse(&text).ok()) else {
        return Some("is not a Sigstore bundle with one signed in-toto statement");
    };
    match key {
        _ if !bundle.holds(statement) => Some("signs another statement than the wheel's provenance"),
        Some(key) => (!bundle.is_signed_by(key)).then_some("is not signed by this key"),
        None if bundle.named_key().is_none() => Some("names no key, so it can only be published with `--key`"),
        None => (!bundle.is_signed_by_its_named_key()).then_some("has a signature, but not by the key that it names"),
    }
}
