//! Wheels of one version under different tags. An installer takes the closest tag, which may be the older build's.

use spokeshave_provenance::{Statement, statement_name};
use spokeshave_recipe::Document;
use spokeshave_wheel::WheelName;

use crate::{Candidate, Destination, Entry, IndexError, Manifest, Result};

/// The other wheels that are not yanked, and that an installer could take in place of this one.
pub(crate) fn alternatives<'a>(manifest: &'a Manifest, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
    let overlaps = |other: &Entry| {
        other.group == entry.group
            && other.os.zip(entry.os).is_none_or(|(theirs, ours)| theirs == ours)
            && other.pythons.iter().any(|python| entry.pythons.contains(python))
    };
    let others = manifest.same_version(&entry.file).filter(|other| other.file != entry.file && other.yanked.is_none());
    others.filter(move |other| other.cell == entry.cell || overlaps(other))
}

/// `manifest` is as it would be published, and `published` as it is.
pub(crate) struct Rivals<'a> {
    pub(crate) destination: &'a Destination<'a>,
    pub(crate) manifest: &'a Manifest,
    pub(crate) published: &'a Manifest,
    pub(crate) candidates: &'a [Candidate],
}

impl Rivals<'_> {
    /// Fails if another wheel is an older or newer build of this one.
    pub(crate) fn refuse_any_of(&self, entry: &Entry) -> Result<()> {
        for other in alternatives(self.manifest, entry) {
            if other.cell == entry.cell || !self.are_of_one_source(entry, other)? {
                return Err(self.refusal(entry, other));
            }
        }
        Ok(())
    }

    /// Cells may overlap with no harm: separate jobs make a `cp311-abi3` and a `cp312-abi3` wheel of the same code.
    fn are_of_one_source(&self, one: &Entry, other: &Entry) -> Result<bool> {
        if one.is_foreign() || other.is_foreign() {
            // A foreign wheel's source is unknown, and projects do ship an abi3 or pure wheel beside those for one Python.
            return Ok(one.is_foreign() && other.is_foreign());
        }
        let Some((ours, theirs)) = self.statement(one)?.zip(self.statement(other)?) else { return Ok(false) };
        let settings = |statement: &Statement| Some(serde_json::json!(statement.resolution().ok()?.plan.build));
        let has_same_settings = settings(&ours) == settings(&theirs);
        let (ours, theirs) = (ours.inputs(), theirs.inputs());
        let abi = |entry: &Entry| entry.file.parse::<WheelName>().ok().map(|name| name.abi);
        let is_built_alike = one.origin.patches == other.origin.patches
            && ours.patches.iter().zip(&theirs.patches).all(|(ours, theirs)| ours.bytes().ok() == theirs.bytes().ok())
            && ((abi(one) == abi(other) && has_same_settings)
                || ours.recipe.bytes().ok() == theirs.recipe.bytes().ok());
        Ok(ours.source.tree_sha256 == theirs.source.tree_sha256 && (ours.cell.os != theirs.cell.os || is_built_alike))
    }

    fn statement(&self, entry: &Entry) -> Result<Option<Statement>> {
        let bytes = match self.candidates.iter().find(|candidate| candidate.entry.sha256 == entry.sha256) {
            Some(candidate) => Some(candidate.provenance.clone()),
            None => self.destination.files_of(entry).map_or(Ok(None), |files| files.read(&statement_name("")))?,
        };
        Ok(bytes.and_then(|bytes| Statement::parse(&Document::decode("", &bytes).ok()?).ok()))
    }

    fn refusal(&self, one: &Entry, other: &Entry) -> IndexError {
        let is_published = |entry: &&Entry| self.published.get(&entry.file).is_some();
        let place = |entry: &Entry| match self.candidates.iter().find(|offered| offered.entry.file == entry.file) {
            Some(offered) if !is_published(&entry) => offered.path.to_string(),
            _ => format!("{}, which is published", entry.file),
        };
        let what = format!(
            "two builds of {} {} fit one machine, and pip may install the older:\n{}\n{}",
            one.name,
            one.version,
            place(one),
            place(other)
        );
        let cure = match [one, other].into_iter().filter(is_published).collect::<Vec<_>>()[..] {
            _ if one.is_foreign() || other.is_foreign() => "publish only one of them, or `--yank` the other".to_owned(),
            [] => "remove the older one; `spokeshave diff` says how they differ".to_owned(),
            [old] => format!(
                "raise `revision` in recipe `{}` and build again; `--yank {}` would also let this one in, but uv \
                 still takes a yanked wheel for an exact version",
                one.recipe, old.file
            ),
            _ => format!("raise `revision` in recipe `{}` and build again, or `--yank` the older one", one.recipe),
        };
        IndexError::failed(what, cure)
    }
}
