//! A recipe's lock: each cell's packages, by file and digest, with no index's address.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;

use crate::{Document, Problem, TorchVersion, Version, document::FORMAT};

/// One wheel or sdist of a Python index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPackage {
    pub name: String,
    pub version: Version,
    pub file: String,
    pub sha256: Sha256,
}

impl LockedPackage {
    pub fn is_sdist(&self) -> bool {
        !self.file.ends_with(".whl")
    }
}

/// A file of conda-forge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CondaPackage {
    pub name: String,
    pub version: String,
    pub file: String,
    pub sha256: Sha256,
    pub role: CondaRole,
}

/// Which key of the toolchain's `[conda]` table a package came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CondaRole {
    Requires,
    LinkAgainst,
    Installer,
}

impl CondaPackage {
    /// The build string, if the file is a plain `NAME-VERSION-BUILD.conda` or `.tar.bz2`.
    pub fn build(&self) -> Option<&str> {
        let is_plain = self.file.chars().all(|c| c.is_ascii_alphanumeric() || "_-.+!".contains(c))
            && self.name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let rest = self.file.strip_prefix(&format!("{}-{}-", self.name, self.version)).filter(|_| is_plain)?;
        rest.strip_suffix(".conda").or(rest.strip_suffix(".tar.bz2"))
    }
}

/// Another recipe's cell, whose wheel the build needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedWheel {
    pub recipe: String,
    pub cell: String,
    /// That cell's inputs digest.
    pub inputs: Sha256,
}

/// The exact packages that one cell is built and checked with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellLock {
    /// The digest of what was asked for. When the recipe asks for something else, the cell is locked again.
    pub request: Sha256,
    /// The build's environment.
    pub build: Vec<LockedPackage>,
    /// Further packages that `verify.imports` needs.
    pub verify: Vec<LockedPackage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<LockedWheel>,
    /// Python and the host compiler, where the toolchain supplies them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<CondaPackage>,
}

/// A package that was added, removed or changed between two locks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Move {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl CellLock {
    pub fn package(&self, name: &str) -> Option<&LockedPackage> {
        self.build.iter().find(|package| package.name == name)
    }

    /// The packages whose version differs from `earlier`'s.
    pub fn moves_since(&self, earlier: &Self) -> Vec<Move> {
        let versions = |lock: &Self| -> BTreeMap<String, String> {
            let indexed = lock
                .build
                .iter()
                .chain(&lock.verify)
                .map(|package| (package.name.clone(), package.version.to_string()));
            indexed
                .chain(lock.conda.iter().map(|package| (format!("conda:{}", package.name), package.version.clone())))
                .collect()
        };
        let (before, after) = (versions(earlier), versions(self));
        let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        let moves = names.into_iter().map(|name| Move {
            name: name.clone(),
            from: before.get(name).cloned(),
            to: after.get(name).cloned(),
        });
        moves.filter(|moved| moved.from != moved.to).collect()
    }

    /// The version of the CUDA compiler, from NVIDIA's wheel or from conda-forge.
    pub fn nvcc(&self) -> Option<Version> {
        let of_conda = || self.conda.iter().find(|package| package.name == "cuda-nvcc-tools")?.version.parse().ok();
        self.package("nvidia-cuda-nvcc").map(|package| package.version.clone()).or_else(of_conda)
    }

    pub fn torch(&self) -> Option<TorchVersion> {
        self.package("torch").map(|torch| TorchVersion::Exact(torch.version.clone()))
    }
}

/// A recipe's lock file, by cell id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    pub cells: BTreeMap<String, CellLock>,
}

/// Cells share most packages, so the file lists each once and cells name them by file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockFile {
    format: u32,
    #[serde(default)]
    cell: Vec<CellEntry>,
    #[serde(default)]
    package: Vec<LockedPackage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conda: Vec<CondaPackage>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CellEntry {
    id: String,
    request: Sha256,
    build: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    verify: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conda: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    wheels: Vec<LockedWheel>,
}

impl Lock {
    pub fn parse(file: &Document) -> Result<Self, Problem> {
        const HELP: &str = "restore the lock from version control, or delete it and run `spokeshave lock`";
        let LockFile { cell, package, conda, .. } = file.parse()?;
        let is_plain = |name: &str| !name.contains(['/', '\\', ':']) && !name.starts_with('.');
        let odd = |entry: &&LockedPackage| !crate::is_distribution_name(&entry.name) || !is_plain(&entry.file);
        if let Some(bad) = package.iter().find(odd) {
            return Err(file.problem(&[], format!("{:?} has a malformed name or file", bad.name), HELP));
        }
        if let Some(bad) = conda.iter().find(|package| package.build().is_none()) {
            return Err(file.problem(&[], format!("{:?} has a malformed name or file", bad.name), HELP));
        }
        let look_up_conda = |name: &String| {
            let found = conda.iter().find(|package| package.file == *name).cloned();
            found.ok_or_else(|| file.problem(&[], format!("`{name}` has no `[[conda]]` entry"), HELP))
        };
        let by_file: BTreeMap<&str, &LockedPackage> = package.iter().map(|entry| (&*entry.file, entry)).collect();
        let look_up = |names: &[String]| -> Result<Vec<LockedPackage>, Problem> {
            let missing = |name| file.problem(&[], format!("`{name}` has no `[[package]]` entry"), HELP);
            names
                .iter()
                .map(|name| by_file.get(&**name).map(|&found| found.clone()).ok_or_else(|| missing(name)))
                .collect()
        };
        let mut cells = BTreeMap::new();
        for entry in cell {
            let (build, verify) = (look_up(&entry.build)?, look_up(&entry.verify)?);
            let conda = entry.conda.iter().map(look_up_conda).collect::<Result<_, _>>()?;
            cells.insert(entry.id, CellLock { request: entry.request, build, verify, wheels: entry.wheels, conda });
        }
        Ok(Self { cells })
    }

    pub fn to_text(&self) -> String {
        let mut packages = BTreeMap::new();
        let mut names = |list: &[LockedPackage]| {
            packages.extend(list.iter().map(|package| ((package.name.clone(), package.file.clone()), package.clone())));
            list.iter().map(|package| package.file.clone()).collect()
        };
        let entry = |(id, lock): (&String, &CellLock)| CellEntry {
            id: id.clone(),
            request: lock.request.clone(),
            build: names(&lock.build),
            verify: names(&lock.verify),
            conda: lock.conda.iter().map(|package| package.file.clone()).collect(),
            wheels: lock.wheels.clone(),
        };
        let cell = self.cells.iter().map(entry).collect();
        let conda: BTreeMap<&str, &CondaPackage> =
            self.cells.values().flat_map(|lock| &lock.conda).map(|package| (&*package.file, package)).collect();
        let conda = conda.into_values().cloned().collect();
        let file = LockFile { format: FORMAT, cell, package: packages.into_values().collect(), conda };
        format!("# Written by `spokeshave lock`.\n{}", toml::to_string_pretty(&file).expect("tables of text"))
    }
}
