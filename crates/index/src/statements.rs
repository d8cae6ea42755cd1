//! The provenance of an index's wheels: to check a signature, or to build another cell from.

use std::collections::BTreeSet;

use miette::Diagnostic;
use spokeshave_host::Host;
use spokeshave_provenance::{PublicKey, Resolution, Statement};
use spokeshave_recipe::{Version, normalize_name};
use spokeshave_verify::{VerifyError, published_statement};
use spokeshave_wheel::WheelName;

use crate::{Entry, Environment, Index, IndexError, Result, describe::sdk_of, fit::Part, gpus, select::ranked};

const UNTRUSTED: &str = "nothing was installed or built; tell the index's maintainer";

impl Index {
    /// A wheel's statement, which must describe the entry. With a key it must also be signed by that key, and so
    /// vouches for the entry's digest.
    pub fn statement_of(&self, host: &Host, entry: &Entry, key: Option<&PublicKey>) -> Result<Statement> {
        if key.is_some() && !entry.signed {
            return Err(IndexError::failed(format!("`{}` is not signed", entry.file), UNTRUSTED));
        }
        if entry.is_foreign() {
            return Err(IndexError::failed(
                format!("`{}` was built elsewhere, and has no provenance", entry.file),
                "choose another",
            ));
        }
        let statement =
            published_statement(host, self.address_of(entry)?.as_str(), key).map_err(|error| match error {
                VerifyError::Input(problem) => problem.into(),
                VerifyError::Host(error) => error.into(),
                other => {
                    IndexError::failed(other.to_string(), other.help().map(|help| help.to_string()).unwrap_or_default())
                }
            })?;
        match contradiction(entry, &statement)? {
            Some(part) => {
                let what = format!("the index and the provenance of `{}` disagree on its {part}", entry.file);
                Err(IndexError::failed(what, UNTRUSTED))
            }
            None => Ok(statement),
        }
    }

    /// For each recipe that makes `name`, its nearest wheel that is not yanked, nearest first.
    pub fn nearest_of_each_recipe(&self, name: &str, environment: &Environment) -> Result<Vec<&Entry>> {
        let (entries, mut recipes) = (ranked(&self.manifest, name, environment)?, BTreeSet::new());
        let usable =
            entries.into_iter().map(|(_, entry)| entry).filter(|entry| entry.yanked.is_none() && !entry.is_foreign());
        Ok(usable.filter(|entry| recipes.insert(&entry.recipe)).collect())
    }

    /// Fails if a wheel that is nearer than `statement`'s was yanked, and `statement` has no later release or revision
    /// of its recipe. A build would then repeat whatever it was yanked for.
    pub fn refuse_if_yanked(&self, host: &Host, statement: &Statement, environment: &Environment) -> Result<()> {
        let edition = |statement: &Statement| -> Result<(Version, u32)> {
            let package = statement.resolution()?.plan.package;
            Ok((package.version, package.revision.get()))
        };
        let (name, recipe) =
            (statement.resolution()?.plan.package.distribution().to_owned(), &statement.inputs().recipe.name);
        let entries = ranked(&self.manifest, &name, environment)?;
        for (misfits, entry) in entries.into_iter().take_while(|(_, entry)| entry.file != statement.wheel_file()) {
            if entry.yanked.is_some()
                && entry.recipe == *recipe
                && edition(&self.statement_of(host, entry, None)?)? >= edition(statement)?
            {
                let reason = Part::Yanked.offered(entry);
                let what = format!(
                    "`{}` was yanked, and a build would use the same recipe or an older one: {reason}",
                    entry.file
                );
                let insist =
                    (misfits == [Part::Yanked]).then(|| format!(", or insist on `{}=={}`", entry.name, entry.version));
                return Err(IndexError::failed(what, format!("wait for a new one{}", insist.unwrap_or_default())));
            }
        }
        Ok(())
    }
}

/// The manifest is not signed, so what a wheel was chosen by is compared with its statement.
fn contradiction(entry: &Entry, statement: &Statement) -> Result<Option<&'static str>> {
    let Resolution { plan, .. } = statement.resolution()?;
    let (pin, locked) = (plan.package.torch_pin, entry.torch.as_ref().and(statement.inputs().lock.torch()));
    let name = entry.file.parse::<WheelName>().ok();
    let is_named = |name: &WheelName| normalize_name(&name.name) == entry.name && name.version == entry.version;
    let has_torch = match (&plan.cell.torch, &entry.torch) {
        (Some(_), Some(listed)) => {
            locked.iter().any(|locked| pin.pinned(locked) == *listed) && entry.torch_pin() == Some(pin)
        }
        (asked, _) => asked.is_none(),
    };
    let is_pure = name.as_ref().is_some_and(WheelName::is_pure);
    let targets = &plan.cell.targets;
    let agreements = [
        ("digest", statement.describes(&entry.sha256)),
        ("name", statement.wheel_file() == entry.file && name.as_ref().is_some_and(is_named)),
        ("torch", has_torch),
        ("GPUs", *targets == entry.targets && entry.gpus.iter().all(|card| gpus::is_meant_for(targets, card))),
        ("SDK", entry.sdk == sdk_of(statement, locked.as_ref())),
        ("system", entry.os == (!is_pure).then_some(plan.cell.os)),
        ("needs", statement.inputs().wheels.iter().map(Statement::wheel_file).eq(&entry.needs)),
        ("variables", plan.package.runtime_env == entry.runtime_env),
    ];
    Ok(agreements.into_iter().find(|(_, agrees)| !agrees).map(|(part, _)| part))
}
