//! Whether an index already has the wheel of a cell.

use spokeshave_digest::Sha256;
use spokeshave_recipe::{Cell, Rules, Version, normalize_name};

use crate::manifest::{Entry, Manifest};

/// What an index holds for one cell.
pub enum Coverage<'a> {
    Published,
    /// The cell's wheel name is taken by a build from other inputs.
    OtherInputs(&'a Entry),
    Missing,
}

/// The published wheels of one version of a package.
pub struct PublishedVersion<'a>(Vec<&'a Entry>);

impl<'a> PublishedVersion<'a> {
    /// `None` if the index has no such wheel.
    pub fn find(manifest: &'a Manifest, distribution: &str, version: &Version) -> Option<Self> {
        let name = normalize_name(distribution);
        let entries = manifest.wheels.iter().filter(|entry| entry.name == name && entry.version == *version);
        Some(Self(entries.collect())).filter(|found| !found.0.is_empty())
    }

    /// A cell's inputs digest, and those of its earlier ones that count. An earlier digest says what older rules make of
    /// the inputs, so a wheel of the newest rules that has it was built from other inputs.
    pub fn counting(&self, mut digests: Vec<Sha256>) -> Vec<Sha256> {
        let own = digests.first().cloned();
        let newest = || self.0.iter().filter(|entry| entry.origin.rules >= Rules::NEWEST.number);
        digests.retain(|digest| Some(digest) == own.as_ref() || newest().all(|entry| !entry.inputs.contains(digest)));
        digests
    }

    /// `digests` are the inputs digests of all cells that differ from this one only in their Python, since a pure or
    /// abi3 wheel has the inputs of the one cell that built it.
    pub fn coverage(&self, cell: &Cell, digests: &[Sha256]) -> Coverage<'a> {
        if self.wheel_for(cell, digests).is_some() {
            return Coverage::Published;
        }
        self.serving(cell).find(|entry| entry.cell == cell.id).map_or(Coverage::Missing, Coverage::OtherInputs)
    }

    /// The wheel that makes the cell [`Coverage::Published`]. The cell's own comes before a shared one.
    pub fn wheel_for(&self, cell: &Cell, digests: &[Sha256]) -> Option<&'a Entry> {
        let current = self.serving(cell).filter(|entry| digests.iter().any(|digest| entry.inputs.contains(digest)));
        current.min_by_key(|entry| entry.cell != cell.id)
    }

    /// A wheel whose name the cell's would take, whatever it was built from.
    pub fn holder_of_name(&self, cell: &Cell) -> Option<&'a Entry> {
        self.serving(cell).min_by_key(|entry| entry.cell != cell.id)
    }

    fn serving(&self, cell: &Cell) -> impl Iterator<Item = &'a Entry> {
        let serves = |entry: &&Entry| entry.supports_python(cell.python) && entry.os.is_none_or(|os| os == cell.os);
        self.0.iter().copied().filter(serves)
    }
}
