//! Picks the one wheel that fits an environment, or says which part of it has no match.

use std::collections::BTreeSet;

use miette::Diagnostic;
use serde::Serialize;
use spokeshave_recipe::{GpuTarget, Problem, Version, VersionSpecifiers, nearest, normalize_name};
use spokeshave_wheel::WheelName;

use crate::{
    Entry, Environment, Manifest,
    fit::{Mismatch, PARTS, Part},
};

/// The wheel that fits an environment.
pub struct Choice<'a> {
    /// The wheel, and then those that it must be installed with.
    pub wheels: Vec<&'a Entry>,
    /// Other recipes whose wheel of this package fits too.
    pub other_recipes: BTreeSet<&'a str>,
}

/// Why no wheel fits an environment.
#[derive(Debug, Serialize, thiserror::Error, Diagnostic)]
#[error("no wheel of `{name}` fits this environment:{}", parts.iter().map(ToString::to_string).collect::<String>())]
#[diagnostic(code(index::no_match))]
pub struct Miss {
    name: String,
    /// Where the nearest wheels differ from the environment.
    parts: Vec<Mismatch>,
    nearest: String,
    #[help]
    #[serde(skip)]
    help: String,
}

/// A package's or a recipe's name, with the versions that `NAME==VERSION` or another specifier allows.
struct Wanted<'a> {
    name: &'a str,
    versions: VersionSpecifiers,
}

impl<'a> Wanted<'a> {
    fn parse(text: &'a str) -> Result<Self, Problem> {
        let (name, versions) = text.split_at(text.find(['=', '<', '>', '!', '~']).unwrap_or(text.len()));
        let malformed = |_| Problem::new(format!("`{text}` is not a name with a version"), "write `NAME==VERSION`");
        Ok(Self { name: name.trim(), versions: versions.parse().map_err(malformed)? })
    }

    /// Only a version that is named with its whole label gets a yanked wheel.
    fn is_exactly(&self, entry: &Entry) -> bool {
        self.versions.to_string() == format!("=={}", entry.version)
    }

    fn entries<'m>(&self, manifest: &'m Manifest) -> Result<Vec<&'m Entry>, Problem> {
        let all = named(manifest, self.name)?;
        let allowed: Vec<&Entry> = all.iter().copied().filter(|entry| self.versions.contains(&entry.version)).collect();
        if allowed.is_empty() {
            let releases: BTreeSet<Version> = all.iter().map(|entry| entry.version.clone().without_local()).collect();
            let releases: Vec<String> = releases.iter().map(ToString::to_string).collect();
            let message = format!("the index has no `{}{}`", self.name, self.versions);
            return Err(Problem::new(message, format!("name one of its releases: {}", releases.join(", "))));
        }
        Ok(allowed)
    }
}

/// The entries of a distribution, or else of a recipe, by that name.
fn named<'a>(manifest: &'a Manifest, name: &str) -> Result<Vec<&'a Entry>, Problem> {
    let with =
        |keep: &dyn Fn(&Entry) -> bool| Some(manifest.wheels.iter().filter(|entry| keep(entry)).collect::<Vec<_>>());
    let package = normalize_name(name);
    let found = with(&|entry| entry.name == package)
        .filter(|found| !found.is_empty())
        .or_else(|| with(&|entry| entry.recipe == name && !entry.is_foreign()));
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        let names = manifest.wheels.iter().flat_map(|entry| [&*entry.name, &*entry.recipe]);
        let names: BTreeSet<&str> = names.filter(|name| !name.is_empty()).collect();
        Problem::new(format!("the index has no package or recipe `{name}`"), nearest(name, names))
    })
}

impl Manifest {
    /// Whether choosing among the wheels of `name` needs the GPU to be known.
    pub fn depends_on_gpu(&self, name: &str) -> Result<bool, Problem> {
        Ok(Wanted::parse(name)?.entries(self)?.iter().any(|entry| !entry.targets.is_empty()))
    }
}

/// The wheels that `name` asks for, each with the parts that do not fit, nearest first. Never empty.
pub(crate) fn ranked<'a>(
    manifest: &'a Manifest,
    name: &str,
    environment: &Environment,
) -> Result<Vec<(Vec<Part>, &'a Entry)>, Problem> {
    let wanted = Wanted::parse(name)?;
    let misfits = |entry: &Entry| {
        let is_waived = |part: &Part| *part == Part::Yanked && wanted.is_exactly(entry);
        let own: Vec<Part> =
            PARTS.into_iter().filter(|part| !part.fits(entry, environment) && !is_waived(part)).collect();
        if own.is_empty() && with_needs(manifest, entry, environment).is_err() { vec![Part::Needs] } else { own }
    };
    let mut entries: Vec<_> = wanted.entries(manifest)?.into_iter().map(|entry| (misfits(entry), entry)).collect();
    entries.sort_by_cached_key(|(misfits, entry)| {
        let distance = (PARTS.map(|part| misfits.contains(&part)), misfits.contains(&Part::Needs));
        let release = (entry.version.clone().without_local(), !entry.is_foreign(), entry.commit_date());
        let merit = (release, closeness(entry, environment), entry.revision(), entry.version.clone());
        (distance, std::cmp::Reverse(merit))
    });
    Ok(entries)
}

fn with_needs<'a>(
    manifest: &'a Manifest,
    entry: &'a Entry,
    environment: &Environment,
) -> Result<Vec<&'a Entry>, &'a str> {
    manifest.with_needs(entry, |needed| [Part::System, Part::Python].iter().all(|part| part.fits(needed, environment)))
}

/// Of the wheels that fit, prefers the newest release, then one with provenance, then the latest commit, then one
/// built for exactly this GPU, then the highest revision.
/// `name` may be `NAME==VERSION`.
pub fn select<'a>(
    manifest: &'a Manifest,
    name: &str,
    environment: &Environment,
) -> Result<Result<Choice<'a>, Miss>, Problem> {
    let entries = ranked(manifest, name, environment)?;
    let (misfits, best) = &entries[0];
    let peers = || entries.iter().filter(|(own, _)| own == misfits).map(|(_, entry)| *entry);
    match with_needs(manifest, best, environment) {
        Ok(wheels) if misfits.is_empty() => {
            let other_recipes = peers()
                .map(|entry| entry.recipe.as_str())
                .filter(|recipe| ![&best.recipe, ""].contains(recipe))
                .collect();
            return Ok(Ok(Choice { wheels, other_recipes }));
        }
        Err(need) if *misfits == [Part::Needs] => return Ok(Err(unmet(manifest, name, best, need))),
        _ => {}
    }
    let mismatch = |part: &Part| Mismatch {
        part: *part,
        found: part.found(environment),
        offered: peers().map(|entry| part.offered(entry)).collect(),
    };
    let help = match misfits[0] {
        Part::Gpu if environment.gpu.is_none() => "name the card with `--gpu`, such as `--gpu gfx1201`".to_owned(),
        Part::Yanked => format!("wait for a new one, or insist on `{}=={}`", best.name, best.version),
        _ if best.is_foreign() => format!("the nearest is `{}`, which was built elsewhere; match it", best.file),
        _ => format!("the nearest is `{}`; match it, or add `--build` to build yours from its provenance", best.file),
    };
    Ok(Err(Miss {
        name: name.to_owned(),
        parts: misfits.iter().map(mismatch).collect(),
        nearest: best.file.clone(),
        help,
    }))
}

/// `entry` fits, and no wheel that meets its `need` does.
fn unmet(manifest: &Manifest, name: &str, entry: &Entry, need: &str) -> Miss {
    let found =
        need.parse().map_or_else(|_| need.to_owned(), |need: WheelName| format!("{} {}", need.name, need.version));
    let machine =
        |provider: &Entry| format!("Python {} {}", Part::Python.offered(provider), Part::System.offered(provider));
    let mut offered: BTreeSet<String> =
        manifest.providers(need).map(|one| machine(one).trim_end().to_owned()).collect();
    offered.extend(offered.is_empty().then(|| "no machine".to_owned()));
    Miss {
        name: name.to_owned(),
        parts: vec![Mismatch { part: Part::Needs, found, offered }],
        nearest: entry.file.clone(),
        help: format!(
            "add `--build`, or have recipe `{}` built and published for this Python and system",
            entry.recipe
        ),
    }
}

/// How many letters the GPU's name shares with one of the wheel's targets. An exact match scores highest.
fn closeness(entry: &Entry, environment: &Environment) -> Option<usize> {
    let gpu = environment.gpu.as_ref()?.to_string();
    let shared = |target: &GpuTarget| {
        target.to_string().bytes().zip(gpu.bytes()).take_while(|(one, other)| one == other).count()
    };
    entry.targets.iter().map(shared).max()
}
