//! A catalogue that is a provenance statement's files, so that the one pipeline rebuilds from them.

use std::collections::BTreeMap;

use spokeshave_provenance::Statement;
use spokeshave_recipe::{Lock, Problem};

use crate::{RULES, Result};

#[derive(Debug, Default)]
pub(crate) struct Recorded {
    /// By their path in a root.
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    /// By recipe: the wheel's own, and those of the wheels that its build used.
    pub(crate) statements: BTreeMap<String, Statement>,
}

impl Recorded {
    pub(crate) fn new(statement: &Statement) -> Result<Self> {
        let mut recorded = Self::default();
        recorded.add(statement)?;
        Ok(recorded)
    }

    fn add(&mut self, statement: &Statement) -> Result<()> {
        let (inputs, rules) = (statement.inputs(), statement.conditions().rules);
        if rules != RULES {
            let message =
                format!("the wheel was built under set {rules} of the rules, and this release knows set {RULES}");
            return Err(Problem::new(message, "upgrade spokeshave").into());
        }
        let name = &inputs.recipe.name;
        let lock = Lock { cells: [(inputs.cell.id.clone(), inputs.lock.clone())].into() };
        self.files.insert(format!("recipes/{name}.lock"), lock.to_text().into_bytes());
        let mut files = vec![
            (format!("recipes/{name}.toml"), &inputs.recipe),
            (format!("toolchains/{}.toml", inputs.toolchain.name), &inputs.toolchain),
        ];
        files.extend(inputs.host_toolchain.iter().map(|host| (format!("toolchains/{}.toml", host.name), host)));
        files.extend(inputs.patches.iter().map(|patch| (format!("patches/{name}/{}", patch.name), patch)));
        files.extend(inputs.gpu_test.iter().map(|script| (format!("recipes/{}", script.name), script)));
        for (path, file) in files {
            self.files.insert(path, file.bytes()?);
        }
        self.statements.insert(name.clone(), statement.clone());
        inputs.wheels.iter().try_for_each(|other| self.add(other))
    }
}
