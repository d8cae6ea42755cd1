//! Which packages of a cell's environment a user who installs the wheel would have too.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use spokeshave_recipe::{CellPlan, Dependency, normalize_name};

use crate::session::{Installed, Result};

/// An environment's packages, sorted by whether the wheel's requirements lead to them.
pub(super) struct UserInstall {
    /// Those that only the build asked for, each with its top-level modules.
    pub(super) unrequired: BTreeMap<String, BTreeSet<String>>,
    /// Those of them that one of the wheel's extras would bring.
    pub(super) of_extras: BTreeSet<String>,
    /// Required and not locked, so what they would bring with them is unknown.
    pub(super) unlocked: BTreeSet<String>,
    /// A sentence for each locked version that the wheel's requirement excludes.
    pub(super) misfits: Vec<String>,
    /// Whether an unrequired package has a module that a required one has too, as a renamed fork has upstream's.
    pub(super) shares_files: bool,
}

impl UserInstall {
    /// The wheel must be installed in `packages` already. `python` is the interpreter's full version.
    pub(super) fn of(packages: &Utf8Path, plan: &CellPlan, python: &str) -> Result<Self> {
        let installed = Installed::all_in(packages)?;
        let reach = |roots: &[Dependency]| {
            let lines = Installed::reached(&installed, roots, plan.cell.os, python);
            BTreeSet::from_iter(lines.into_iter().map(|line| line.name.clone()))
        };
        let (wheel, mut roots) = (normalize_name(plan.package.distribution()), granted(plan)?);
        roots.retain(|root| root.applies(plan.cell.os, python, None));
        roots.push(Dependency::parse(&wheel));
        let required = reach(&roots);
        let extras = installed.get(&wheel).map(|own| own.extras.join(",")).unwrap_or_default();
        let of_extras = reach(&[Dependency::parse(&format!("{wheel}[{extras}]"))]);
        let unlocked =
            reach(&[Dependency::parse(&wheel)]).into_iter().filter(|name| !installed.contains_key(name)).collect();
        let misfit = |line: &Dependency| {
            let Installed { version, .. } = installed.get(&line.name)?;
            (line.applies(plan.cell.os, python, None) && !line.allows(version))
                .then(|| format!("the imports were tried with {} {version}, which the wheel excludes", line.name))
        };
        let misfits = installed.get(&wheel).iter().flat_map(|own| &own.requires).filter_map(misfit).collect();
        let modules = installed.into_iter().map(|(name, found)| (name, found.modules));
        let (kept, unrequired): (BTreeMap<_, _>, BTreeMap<_, _>) =
            modules.partition(|(name, _)| required.contains(name));
        let shares_files = kept.values().any(|own| unrequired.values().any(|other| !own.is_disjoint(other)));
        Ok(Self { unrequired, of_extras, unlocked, misfits, shares_files })
    }

    /// The unrequired packages that hold any of these modules.
    pub(super) fn holding(&self, modules: &[String]) -> Vec<&str> {
        let holds = |own: &BTreeSet<String>| {
            modules.iter().filter_map(|name| name.split('.').next()).any(|top| own.contains(top))
        };
        self.unrequired.iter().filter(|(_, own)| holds(own)).map(|(name, _)| name.as_str()).collect()
    }
}

/// What stays although the wheel does not require it: `verify.requires`, and the GPU runtime, which users bring.
fn granted(plan: &CellPlan) -> Result<Vec<Dependency>> {
    let (values, channel) = (plan.values(None), plan.channel.as_ref());
    let mut lines = plan.verify.requires.to_vec();
    lines.extend(plan.sdk_components().cloned());
    let of_sdk = channel.and_then(|channel| channel.requires.as_ref()).or(plan.sdk.as_ref().map(|sdk| &sdk.requires));
    for template in of_sdk.iter().flat_map(|list| list.iter()) {
        lines.push(template.expand(&values)?);
    }
    for extra in channel.iter().filter(|_| plan.cell.torch.is_some()).flat_map(|channel| channel.torch_extras.iter()) {
        lines.push(format!("torch[{}]", extra.expand(&values)?));
    }
    Ok(lines.iter().map(|line| Dependency::parse(line)).collect())
}
