//! Looks a cell up in the store, and says what changed if its wheel is stale.
//!
//! `resolve/fingerprint.rs` lists the inputs that count.

use spokeshave_host::Host;
use spokeshave_recipe::{CellPlan, Os};

use super::{last_build::LastBuild, wheels::StoredWheel};
use crate::{
    catalogue::{LoadedRecipe, settings_apart_from_python},
    resolve::{ExtraChecks, Fingerprint, RecipeGraph},
    session::Result,
};

/// Whether `build` would have to build a cell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Freshness {
    /// This store has never built it.
    NeverBuilt,
    Built,
    /// With the reasons.
    Stale(Vec<String>),
}

/// What the store has for a cell, with the lock and the tools that are there now.
pub(crate) enum Lookup {
    Found(Box<StoredWheel>, Fingerprint),
    Missing(Fingerprint),
    /// There is no fingerprint yet, for this reason.
    NotReady(String),
}

impl Lookup {
    fn into_stored(self) -> Option<StoredWheel> {
        if let Self::Found(stored, _) = self { Some(*stored) } else { None }
    }
}

/// The stored wheel of the oldest Python that also serves this cell. A second build would give its name other bytes.
pub(crate) fn of_older_python(graph: &RecipeGraph, plan: &CellPlan) -> Option<StoredWheel> {
    let (recipe, python) = (graph.recipe(), plan.cell.python);
    let settings = settings_apart_from_python(recipe, plan);
    let is_older =
        |other: &&CellPlan| other.cell.python < python && settings_apart_from_python(recipe, other) == settings;
    let mut older: Vec<&CellPlan> = recipe.plans.iter().filter(is_older).collect();
    older.sort_by_key(|other| other.cell.python);
    let mut stored = older.into_iter().filter_map(|other| look_up(graph, other).ok()?.into_stored());
    stored
        .find(|stored| stored.serves(plan) && graph.session.may_reuse(&stored.wheel.statement.conditions().fingerprint))
}

/// Nothing is fetched, locked or installed. A stored wheel that was made from this very lock proves the lock current.
pub(crate) fn look_up(graph: &RecipeGraph, plan: &CellPlan) -> Result<Lookup> {
    let (session, recipe) = (graph.session, graph.recipe());
    let Some(lock) = &graph.known_lock(plan) else {
        return Ok(Lookup::NotReady("it is not locked".to_owned()));
    };
    if session.toolbox.conda.must_install(&lock.conda, recipe.rules) || !session.toolbox.has_python(plan)? {
        return Ok(Lookup::NotReady("its Python is not installed".to_owned()));
    }
    let toolchain = session.toolchain(recipe.rules, plan, lock, &[])?;
    let mut needs = Vec::new();
    for (position, (other, theirs)) in graph.dependencies_of(plan)?.into_iter().enumerate() {
        let digests = other.inputs_digests(theirs)?;
        let is_locked = lock.wheels.get(position).is_some_and(|locked| digests.contains(&locked.inputs));
        let own = || look_up(other, theirs).map(Lookup::into_stored);
        match of_older_python(other, theirs).map_or_else(own, |shared| Ok(Some(shared)))? {
            Some(stored) if is_locked => needs.push(stored),
            _ => return Ok(Lookup::NotReady(format!("the wheel of `{}` is stale", other.recipe().recipe.name))),
        }
    }
    let pinned = graph.pinned_inputs(plan, lock.clone())?;
    let statements = needs.iter().map(|other| &other.wheel.statement);
    let fingerprint =
        Fingerprint::new(recipe.rules, plan, &pinned, &toolchain.identities, &toolchain.machine, statements);
    Ok(match StoredWheel::find(session, &fingerprint, &needs) {
        Some(stored) => Lookup::Found(stored.into(), fingerprint),
        None => Lookup::Missing(fingerprint),
    })
}

/// Whether the store has ever delivered the cell. Only then is the machine worth probing.
pub fn was_built(host: &Host, recipe: &LoadedRecipe, plan: &CellPlan) -> bool {
    plan.cell.os == Os::NATIVE && LastBuild::path(host, &recipe.recipe.name, &plan.cell.id).exists()
}

/// Runs the interpreter and the compilers for their versions, and nothing of the recipe's.
pub fn freshness(graph: &RecipeGraph, plan: &CellPlan) -> Freshness {
    let recipe = graph.recipe();
    let latest = |plan: &CellPlan| LastBuild::read(graph.session.host, &recipe.recipe.name, &plan.cell.id);
    // The cell whose wheel this one last got.
    let builder = match latest(plan) {
        Some(LastBuild::SameAs(id)) => recipe.plans.iter().find(|other| other.cell.id == id),
        Some(_) => Some(plan),
        None => None,
    };
    let Some(builder) = builder else { return Freshness::NeverBuilt };
    if builder.cell != plan.cell
        && settings_apart_from_python(recipe, builder) != settings_apart_from_python(recipe, plan)
    {
        return Freshness::Stale(vec![format!("it no longer has the settings of `{}`", builder.cell.id)]);
    }
    Freshness::Stale(match look_up(graph, builder) {
        Ok(Lookup::Found(..)) => return Freshness::Built,
        Ok(Lookup::Missing(fingerprint)) => latest(builder)
            .map(|latest| latest.changes_to(&fingerprint.named_inputs()))
            .filter(|changes| !changes.is_empty())
            .or_else(|| {
                let checks = ExtraChecks::asked(&graph.session.options);
                StoredWheel::change_of_machine(graph.session.host, &fingerprint, checks).map(|change| vec![change])
            })
            .unwrap_or_else(|| vec!["the store has no wheel of these inputs".to_owned()]),
        Ok(Lookup::NotReady(reason)) => vec![reason],
        Err(error) => vec![error.to_string()],
    })
}
