//! Delivers a stored wheel, with those that it needs, to the output folder in one step.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_provenance::Statement;
use spokeshave_wheel::{Secret, WheelName};

use super::{
    dist::{Dist, StatementCache},
    rivals::{self, Standing, Verdict},
    wheels::StoredWheel,
};
use crate::{
    catalogue::settings_apart_from_python,
    resolve::{BuiltWheel, RecipeGraph, secrets},
    session::Result,
};

/// One run's deliveries to one folder.
pub(crate) struct Delivery<'a> {
    graph: &'a RecipeGraph<'a>,
    pub(crate) out: &'a Utf8Path,
    /// What this run has delivered, by file name.
    delivered: Mutex<BTreeMap<String, Statement>>,
    seen: StatementCache,
}

impl<'a> Delivery<'a> {
    pub(crate) fn new(graph: &'a RecipeGraph<'a>, out: &'a Utf8Path) -> Self {
        Self { graph, out, delivered: Mutex::default(), seen: StatementCache::default() }
    }

    /// Nothing in the folder changes if any of the wheels clashes with one that is there.
    pub(crate) fn deliver(&self, stored: &StoredWheel) -> Result<Utf8PathBuf> {
        let (session, wheels) = (self.graph.session, stored.with_needs());
        let mut delivered = self.delivered.lock().unwrap_or_else(PoisonError::into_inner);
        let statements: Vec<&Statement> = wheels.iter().map(|wheel| &wheel.statement).collect();
        for (position, new) in statements.iter().enumerate() {
            let mut earlier = delivered.values().chain(statements[..position].iter().copied());
            earlier.try_for_each(|earlier| refuse_twin(earlier, new))?;
        }
        let note = |text: &str| session.note(text);
        let dist = Dist::lock(self.out, &note)?;
        for wheel in wheels.iter().filter(|wheel| !session.has_built(&wheel.statement.conditions().fingerprint)) {
            let name = wheel.statement.wheel_file();
            let there = self.seen.read(&dist, name).filter(|_| dist.holds(wheel));
            if there.is_none_or(|there| *there != wheel.statement) {
                secrets::refuse_in_stored_wheel(session, wheel, self.secrets_of_source(&wheel.statement)?)?;
            }
        }
        // By now all secrets are at hand, unless the folder has these wheels and their provenance already.
        for statement in &statements {
            secrets::refuse_in_statement(session, statement, self.secrets_of_source(statement)?)?;
        }
        for (name, successor) in self.superseded(&dist, &wheels, &delivered)? {
            dist.set_aside(&name, &format!("`{successor}` supersedes it"))?;
        }
        for wheel in &wheels {
            dist.place(wheel, session.options.signing_key.as_ref())?;
        }
        delivered.extend(statements.into_iter().map(|own| (own.wheel_file().to_owned(), own.clone())));
        Ok(self.out.join(stored.wheel.statement.wheel_file()))
    }

    fn secrets_of_source(&self, statement: &Statement) -> Result<&[Secret]> {
        self.graph.of_recipe(&statement.inputs().recipe.name).unwrap_or(self.graph).source.secrets()
    }

    /// Takes back a wheel that was delivered before a check could show it to be wrong.
    pub(crate) fn withdraw(&self, wheel: &BuiltWheel) -> Result<()> {
        let (name, note) = (wheel.statement.wheel_file(), |text: &str| self.graph.session.note(text));
        if self.out.join(name).exists() {
            let dist = Dist::lock(self.out, &note)?;
            if dist.holds(wheel) {
                dist.set_aside(name, "it has now failed a check")?;
            }
        }
        Ok(())
    }

    /// The wheels that must make way, each with the name of the new wheel that takes its place.
    fn superseded(
        &self,
        dist: &Dist,
        wheels: &[&BuiltWheel],
        delivered: &BTreeMap<String, Statement>,
    ) -> Result<BTreeMap<String, String>> {
        let (mut leaving, mut unless_needed) = (BTreeMap::new(), BTreeMap::new());
        for BuiltWheel { statement: new, .. } in wheels {
            let is_rival = |name: &str| {
                distribution(name).eq_ignore_ascii_case(distribution(new.wheel_file())) && !delivered.contains_key(name)
            };
            for old in dist.wheels(is_rival)?.iter().filter_map(|name| self.seen.read(dist, name)) {
                let (name, successor) = (old.wheel_file(), new.wheel_file());
                match rivals::judge(&old, new, &|old| self.standing(old, new)) {
                    Verdict::Clash(problem) if dist.has(name) => return Err(problem.into()),
                    Verdict::Stays | Verdict::Clash(_) => None,
                    Verdict::Superseded => leaving.insert(name.to_owned(), successor.to_owned()),
                    Verdict::SupersededUnlessNeeded => unless_needed.insert(name.to_owned(), successor.to_owned()),
                };
            }
        }
        if unless_needed.is_empty() {
            return Ok(leaving);
        }
        let is_replaced = |name: &str| wheels.iter().any(|wheel| wheel.statement.wheel_file() == name);
        let may_leave = |name: &str| leaving.contains_key(name) || unless_needed.contains_key(name);
        let staying = dist.wheels(|name| dist.has(name) && !is_replaced(name) && !may_leave(name))?;
        let staying: Vec<Statement> = staying.iter().filter_map(|name| dist.statement(name)).collect();
        for (name, successor) in unless_needed {
            match staying.iter().find(|other| needs(other, &name)) {
                Some(user) => self.graph.session.note(&format!(
                    "`{successor}` supersedes `{name}`, which stays until `{}` is built again",
                    user.wheel_file()
                )),
                None => drop(leaving.insert(name, successor)),
            }
        }
        Ok(leaving)
    }

    fn standing(&self, old: &Statement, new: &Statement) -> Standing {
        let name = &old.inputs().recipe.name;
        if self.graph.of_recipe(name).is_none() && !self.graph.recipe().catalogue.names("recipes").contains(name) {
            return Standing::Unknown;
        }
        let standing = || {
            let graph = self.graph.of_recipe(name)?;
            let plan =
                |statement: &Statement| graph.recipe().plans.iter().find(|plan| plan.cell == statement.inputs().cell);
            let (theirs, ours) = (plan(old)?, plan(new)?);
            let [their_settings, our_settings] =
                [theirs, ours].map(|plan| settings_apart_from_python(graph.recipe(), plan));
            graph.inputs_digests(theirs).ok()?.contains(&old.inputs().digest).then_some(
                match their_settings == our_settings {
                    true => Standing::Sibling,
                    false => Standing::Independent,
                },
            )
        };
        standing().unwrap_or(Standing::Stale)
    }
}

fn distribution(wheel_file: &str) -> &str {
    wheel_file.split_once('-').map_or(wheel_file, |(name, _)| name)
}

/// Two wheels of one run are both wanted, whatever their cells have in common.
fn refuse_twin(earlier: &Statement, new: &Statement) -> Result<()> {
    let is_rebuilt = earlier.wheel_file() == new.wheel_file() && earlier.wheel_sha256() != new.wheel_sha256();
    match rivals::judge(earlier, new, &|_| Standing::Independent) {
        Verdict::Clash(problem) => Err(problem.into()),
        _ if is_rebuilt => {
            Err(rivals::of_cells(&earlier.inputs().cell.id, &new.inputs().cell.id, new.wheel_file()).into())
        }
        _ => Ok(()),
    }
}

/// Whether the wheel requires the version in this file name, directly or through another wheel.
fn needs(statement: &Statement, name: &str) -> bool {
    let pin = |name: &str| name.parse::<WheelName>().ok().map(|name| (name.name, name.version));
    statement.inputs().wheels.iter().any(|other| pin(other.wheel_file()) == pin(name) || needs(other, name))
}
