//! Python environments made from a lock. Each is made once in the store, and cloned for every use.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::{KeyInput, ToKeyInput};
use spokeshave_host::files::{self, LargeFile};
use spokeshave_host::{FilesRead, FolderStates};
use spokeshave_recipe::{CellPlan, LockedPackage, Rules};

use super::{install::Install, interpreter::Interpreter, locked_files::LockedFiles, package_files::OnDownload, uv::Uv};
use crate::{
    error::{Result, ToolchainError},
    machine::MachineSurvey,
    store_key,
};

/// Part of every key. Raise it when the environments in users' stores must be made again.
const REVISION: u32 = 3;
const KIND: &str = "environments";
const COMPILED_ON: &str = "machine.json";

/// A virtual environment in the store, with a lock's packages installed.
pub struct Environment {
    key: String,
    stored: Utf8PathBuf,
    /// What the builds of its sdists have read of the system. A wheel that is made with them depends on that too.
    pub files_read: FilesRead,
}

impl Environment {
    /// The folder in the store, which callers must not change.
    pub fn path(&self) -> &Utf8Path {
        &self.stored
    }

    /// A copy for one use, so that nothing which a build adds, removes or edits reaches the next one.
    /// Returns the large files, for the workspace to supply.
    pub fn clone_to(&self, folder: &Utf8Path) -> Result<Vec<LargeFile>> {
        Ok(files::copy_tree_but_large_files(&self.stored, folder)?)
    }
}

/// The store's Python environments.
pub struct Environments {
    uv: Uv,
    files: LockedFiles,
    machine: Arc<MachineSurvey>,
}

/// What the sdists of an environment may have been compiled against. A wheel that is tagged as pure can hold a library too.
#[derive(Serialize, Deserialize)]
struct CompiledOn {
    system: FolderStates,
    files_read: FilesRead,
}

impl CompiledOn {
    fn read(entry: &Utf8Path) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(entry.join(COMPILED_ON)).ok()?).ok()
    }
}

fn key(python: &Interpreter, packages: &[LockedPackage], epoch: u64) -> String {
    let inputs =
        [REVISION.key_input(), KeyInput::text(&python.executable), python.identity().key_input(), packages.key_input()];
    store_key::folder_name(inputs.into_iter().chain([epoch.key_input()]))
}

impl Environments {
    pub(crate) fn new(uv: &Uv, files: &LockedFiles, machine: &Arc<MachineSurvey>) -> Self {
        Self { uv: uv.clone(), files: files.clone(), machine: Arc::clone(machine) }
    }

    /// The stored environment that holds exactly these packages. It is made if it is absent or damaged.
    pub fn get(
        &self,
        plan: &CellPlan,
        python: &Interpreter,
        packages: &[LockedPackage],
        rules: &Rules,
        on_download: OnDownload,
    ) -> Result<Environment> {
        let (host, mut key) = (self.uv.host(), key(python, packages, rules.epoch));
        let has_sdists = packages.iter().any(LockedPackage::is_sdist);
        if has_sdists {
            // An sdist's code may have read whatever the user has let it see.
            let shown = self.machine.beyond_the_system(host).key_input();
            key = store_key::folder_name([KeyInput::text(key), shown, rules.shims_every_compiler_name.key_input()]);
            self.discard_if_machine_changed(&key, python)?;
        }
        let stored = host.store.sealed_entry(KIND, &key, |folder, digests| {
            let env = &folder.join("e");
            let install = Install { uv: &self.uv, files: &self.files, env, plan, python, on_download };
            let watch = has_sdists.then(|| self.machine.watch_reads(host, &python.prefix));
            install.run(packages, rules, digests)?;
            if let Some(watch) = watch {
                let note =
                    CompiledOn { system: self.machine.for_sdists(host, &python.prefix), files_read: watch.finish() };
                fs_err::write(folder.join(COMPILED_ON), serde_json::to_vec(&note).map_err(std::io::Error::from)?)?;
            }
            Ok::<_, ToolchainError>(())
        })?;
        let files_read = CompiledOn::read(&stored).map(|note| note.files_read).unwrap_or_default();
        Ok(Environment { key, stored: stored.join("e"), files_read })
    }

    fn discard_if_machine_changed(&self, key: &str, python: &Interpreter) -> Result<()> {
        let (host, store) = (self.uv.host(), &self.uv.host().store);
        // Otherwise a cell could discard the environment that another has just made again.
        let _alone = store.lock("machine-checks", key)?;
        let has_changed = |then: CompiledOn| {
            then.system != self.machine.for_sdists(host, &python.prefix) || then.files_read.first_change().is_some()
        };
        if store.entry(KIND, key).and_then(|entry| CompiledOn::read(&entry)).is_some_and(has_changed) {
            store.discard(KIND, key)?;
        }
        Ok(())
    }

    /// Fails if the stored environment has changed since [`Environments::get`], which a build without a sandbox can
    /// bring about. The next use makes it again.
    pub fn check_unedited(&self, environment: &Environment) -> Result<()> {
        let Some(edited) = self.uv.host().store.first_change(KIND, &environment.key)? else { return Ok(()) };
        let file = edited.strip_prefix("e").unwrap_or(&edited);
        let cure = "a build must not edit a locked package: patch that out, or have it edit a copy";
        Err(ToolchainError::mismatch(format!("the build edited `{file}` in its environment"), cure))
    }
}

#[cfg(test)]
mod tests {
    use spokeshave_digest::Sha256;

    use super::*;

    #[test]
    fn the_epoch_is_part_of_the_key() {
        let python = r#"{"executable": "/bin/python", "prefix": "/", "include": "/include", "version": "3.12.1",
            "build": "main", "settings": ["gcc"], "usable": true}"#;
        let python: Interpreter = serde_json::from_str(python).unwrap();
        let package = format!(r#"{{"name":"a","version":"1.0","file":"a.whl","sha256":"{}"}}"#, Sha256::of(""));
        let key = |epoch| key(&python, &[serde_json::from_str(&package).unwrap()], epoch);
        assert_ne!(key(Rules::ONE.epoch + 1), key(Rules::ONE.epoch));
    }
}
