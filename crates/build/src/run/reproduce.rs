//! `reproduce`: builds a published wheel again from its statement, and compares the two.
//!
//! It neither reads nor writes the store's wheels, so a stranger's statement cannot change what `build` delivers.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;
use spokeshave_host::{Sandbox, files};
use spokeshave_provenance::{Statement, bundle_name, statement_name};
use spokeshave_recipe::{Document, Os};
use spokeshave_verify::PublishedWheel;
use spokeshave_wheel::{Comparison, Wheel, diff};

use super::{cell, work::Trace};
use crate::{
    catalogue::Catalogue,
    resolve::{BuiltWheel, RecordedCell, announce},
    session::{BuildError, Result, Session},
    stages::{self, Checkpoint},
    store::{Dist, REBUILT},
};

/// A rebuilt wheel, and how it compares with the published one.
pub struct Reproduction {
    pub comparison: Comparison,
    pub rebuilt: Utf8PathBuf,
    pub sha256: Sha256,
}

impl Reproduction {
    /// Copies the rebuilt wheel and its provenance into `folder`. It goes into `rebuilt` there if it would replace the
    /// `published` wheel, a signed one, or one without provenance.
    pub fn copy_to(&self, folder: &Utf8Path, published: &Utf8Path) -> Result<Utf8PathBuf> {
        let name = self.rebuilt.file_name().unwrap_or_default();
        let there = folder.join(name);
        let is_published =
            files::canonicalize(&there).is_ok_and(|path| files::canonicalize(published).is_ok_and(|same| same == path));
        let has = |name: fn(&str) -> String| Utf8Path::new(&name(there.as_str())).exists();
        let is_the_users = has(bundle_name) || (there.exists() && !has(statement_name));
        let folder = if is_published || is_the_users { &folder.join(REBUILT) } else { folder };
        let beside = statement_name(self.rebuilt.as_str());
        let statement = Statement::parse(&Document::decode(&beside, &fs_err::read(&beside)?)?)?;
        let wheel = BuiltWheel {
            path: self.rebuilt.clone(),
            sha256: files::digest_file(&self.rebuilt)?,
            statement,
            files_read: Default::default(),
        };
        let dist = Dist::lock(folder, &|_| ())?;
        dist.place(&wheel, None)
    }
}

/// The new wheel goes to `out`, with provenance of its own. `catalogue` gives the root that a local source lies in.
pub fn reproduce_wheel(
    session: &Session,
    catalogue: &Catalogue,
    published: &PublishedWheel,
    out: &Utf8Path,
) -> Result<Reproduction> {
    let os = published.statement.resolution()?.plan.cell.os;
    if os != Os::NATIVE {
        return Err(BuildError::missing(format!("the wheel was built on {os}"), format!("reproduce it on {os}")));
    }
    if session.host.sandbox()? == Sandbox::None {
        session.note("without a sandbox, the build can read and change your files");
    }
    if published.statement.conditions().allow_read && session.host.policy.allowed.is_empty() {
        session.note("the wheel was built with `--allow-read`, so its build may need a folder of its builder's");
    }
    let original = Wheel::open_untrusted(&published.wheel)?;
    let rebuilt = rebuild(session, catalogue, &published.statement, out)?;
    let comparison = diff(&original, &Wheel::open(&rebuilt.path)?)?;
    Ok(Reproduction { comparison, rebuilt: rebuilt.path, sha256: rebuilt.sha256 })
}

fn rebuild(session: &Session, catalogue: &Catalogue, statement: &Statement, out: &Utf8Path) -> Result<BuiltWheel> {
    let resolution = statement.resolution()?;
    announce(session, &resolution.plan.source, &statement.inputs().source.tree_sha256);
    if let Some(disagreement) = statement.disagreement(&resolution) {
        session
            .note(&format!("{}\nthe rebuild follows the resolved cell", disagreement.replace(char::is_control, " ")));
    }
    let recorded = RecordedCell::prepare(session, catalogue, statement)?;
    let wheels = statement.inputs().wheels.iter().map(|other| rebuild(session, catalogue, other, out));
    let mut cell = recorded.with_wheels(wheels.collect::<Result<_>>()?);
    cell.wheels_at_any_depth = cell.wheels.iter().flat_map(|wheel| with_needs(&wheel.statement, out)).collect();

    let (_cell_lock, scratch) = (cell::lock_cell(session, &cell)?, session.host.store.temp_dir()?);
    let build = |log: &mut _| stages::build_wheel(session, &cell, log, scratch.path(), &|| ());
    let built = cell::logged(session, &cell, &mut Trace::default(), build)?;
    let path = out.join(built.statement.wheel_file());
    files::write_atomic(statement_name(path.as_str()), &built.statement.to_json())?;
    files::copy_atomic(&built.path, &path)?;
    // The next `reproduce` must compile again.
    Checkpoint::of(&session.host.store, &cell).discard()?;
    Ok(BuiltWheel { path, ..built })
}

/// The files in `out` of a wheel and of all that it needs.
fn with_needs(statement: &Statement, out: &Utf8Path) -> Vec<Utf8PathBuf> {
    let needs = statement.inputs().wheels.iter().flat_map(|other| with_needs(other, out));
    needs.chain([out.join(statement.wheel_file())]).collect()
}
