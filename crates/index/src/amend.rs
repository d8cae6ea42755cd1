//! What a wheel that is offered again can do for its published self: mend its files, or bring a signature.

use spokeshave_digest::Sha256;
use spokeshave_provenance::{Bundle, bundle_name, statement_name};
use spokeshave_recipe::Document;

use crate::{
    Candidate, Destination, Entry, Result,
    candidate::METADATA,
    destination::{Found, PublishedFiles},
};

pub(crate) enum Amendment {
    None,
    /// The entry says that it is signed, and it is not.
    Unsign,
    /// These files, with their entry, take the place of the published ones.
    Replace(Box<Candidate>),
}

/// `listed` and `offered` are the same wheel. A signature is of one provenance, so the two only ever change together.
pub(crate) fn amendment(destination: &Destination, listed: &Entry, offered: &Candidate) -> Result<Amendment> {
    let note = |text: &str| (destination.say)(&format!("note: `{}` {text}", listed.file));
    let take_offered = || Ok(Amendment::Replace(Box::new(offered.clone())));
    let Some(files) = destination.files_of(listed) else {
        return if offered.entry.signed && !listed.signed { take_offered() } else { Ok(Amendment::None) };
    };
    let is_damaged = |ending, sha256| files.find(ending).map(|found| found.differs_from(sha256));
    if listed.is_foreign() || offered.entry.is_foreign() {
        // Provenance is never taken away, and a wheel that gains one is no longer foreign.
        let fit = |entry: &Entry| (entry.group.clone(), entry.torch.clone(), entry.is_foreign());
        let is_better = fit(listed) != fit(&offered.entry)
            || is_damaged("", &listed.sha256)?
            || is_damaged(METADATA, &listed.metadata_sha256)?;
        return if listed.is_foreign() && is_better { take_offered() } else { Ok(Amendment::None) };
    }
    let provenance = read(&files, &statement_name(""), Some(&offered.provenance))?;
    let Some(provenance) = provenance.filter(|bytes| Sha256::of(bytes) == listed.provenance_sha256) else {
        note("is published with a damaged provenance, which is replaced");
        return take_offered();
    };
    let stored = if listed.signed { read(&files, &bundle_name(""), offered.bundle.as_deref())? } else { None };
    let signature = stored.and_then(|bytes| Some((sound_bundle(&bytes, &provenance)?, bytes)));
    if listed.signed && signature.is_none() {
        let outcome = if offered.entry.signed { "which is replaced" } else { "and is now listed as unsigned" };
        note(&format!("is published with a bad signature, {outcome}"));
    }
    let offered_bundle = offered.bundle.as_ref().and_then(|bytes| sound_bundle(bytes, &offered.provenance));
    match (&signature, offered_bundle, &offered.key) {
        (None, Some(_), _) | (None, _, Some(_)) => return take_offered(),
        (Some((bundle, _)), _, Some(key)) if !bundle.is_signed_by(key) => {
            note("is published with another key's signature, which is replaced");
            return take_offered();
        }
        (Some((bundle, _)), Some(ours), None) if bundle.named_key() != ours.named_key() => {
            note("is published with another key's signature, which stays; give `--key` to replace it");
        }
        _ => {}
    }
    if is_damaged("", &listed.sha256)? || is_damaged(METADATA, &listed.metadata_sha256)? {
        note("is published with a missing or damaged file, which is replaced");
        let bundle = signature.map(|(_, bytes)| bytes);
        return Ok(Amendment::Replace(Box::new(offered.with_published(listed, provenance, bundle))));
    }
    Ok(if listed.signed && signature.is_none() { Amendment::Unsign } else { Amendment::None })
}

/// Spares a download when the published file is the one at hand.
fn read(files: &PublishedFiles, ending: &str, at_hand: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
    match at_hand {
        Some(bytes) if files.find(ending)? == Found::Digest(Sha256::of(bytes)) => Ok(Some(bytes.to_vec())),
        _ => files.read(ending),
    }
}

/// The bundle, unless it is plain without any key that it does not sign this provenance.
fn sound_bundle(bundle: &[u8], provenance: &[u8]) -> Option<Bundle> {
    let bundle = Bundle::parse(&Document::decode("", bundle).ok()?).ok()?;
    let is_damaged = bundle.named_key().is_some() && !bundle.is_signed_by_its_named_key();
    (bundle.holds(&Document::decode("", provenance).ok()?) && !is_damaged).then_some(bundle)
}
