//! A recipe's lock: each cell's packages, by file and digest, with no index's address.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Document, Problem, Sha256, TorchVersion, Version, document::FORMAT};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPackage {
    pub name: String,
    pub version: Version,
    pub file: String,
    pub sha256: Sha256,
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellLock {
    /// The digest of what was asked for. When the recipe asks for something else, the cell is locked again.
    pub request: Sha256,
    /// The build's environment.
    pub build: Vec<LockedPackage>,
    /// What the imports need besides.
    pub verify: Vec<LockedPackage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<LockedWheel>,
}

impl CellLock {
    pub fn package(&self, name: &str) -> Option<&LockedPackage> {
        self.build.iter().find(|package| package.name == name)
    }

    pub fn torch(&self) -> Option<TorchVersion> {
        self.package("torch").map(|torch| TorchVersion::Exact(torch.version.clone()))
    }
}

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
    wheels: Vec<LockedWheel>,
}

impl Lock {
    pub fn parse(file: &Document) -> Result<Self, Problem> {
        const HELP: &str = "restore the lock from version control, or delete it and run `spokeshave lock`";
        let LockFile { cell, package, .. } = file.parse()?;
        let is_plain = |name: &str| !name.contains(['/', '\\', ':']) && !name.starts_with('.');
        let odd = |entry: &&LockedPackage| !crate::recipe::is_distribution_name(&entry.name) || !is_plain(&entry.file);
        if let Some(bad) = package.iter().find(odd) {
            return Err(file.problem(&[], format!("{:?} has a malformed name or file", bad.name), HELP));
        }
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
            cells.insert(entry.id, CellLock { request: entry.request, build, verify, wheels: entry.wheels });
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
            wheels: lock.wheels.clone(),
        };
        let cell = self.cells.iter().map(entry).collect();
        let file = LockFile { format: FORMAT, cell, package: packages.into_values().collect() };
        format!("# Written by `spokeshave lock`.\n{}", toml::to_string_pretty(&file).expect("tables of text"))
    }
}
