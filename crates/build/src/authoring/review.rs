//! Finds the faults of recipes and toolchain files, all at once and without building.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::Host;
use spokeshave_recipe::{Document, MOST_FAULTS, Origin, Recipe, Toolchain, nearest};

use super::stale::{self, TriedPatches};
use crate::{
    catalogue::{Catalogue, LoadedRecipe},
    resolve::{
        Declared, RecipeGraph,
        feasibility::{self, Stated},
    },
    session::{BuildError, Event, Options, Reporter, Result, Session},
};

/// Fetches nothing and runs nothing. Faults of its toolchain file are left to [`review_toolchains`].
pub fn review_recipe(host: &Host, catalogue: &Catalogue, wanted: &str) -> Vec<BuildError> {
    let located = LoadedRecipe::locate(host, catalogue, wanted);
    let (file, catalogue) = match located.and_then(|(catalogue, file)| Ok((catalogue.recipe_text(file)?, catalogue))) {
        Ok(found) => found,
        Err(error) => return vec![error],
    };
    let name = Utf8Path::new(&file.own().name).file_stem().unwrap_or_default();
    let mut faults: Vec<BuildError> = Recipe::faults(name, &file).into_iter().map(Into::into).collect();
    let outline = file.outline();
    faults.extend(outline.toolchain.iter().filter_map(|name| catalogue.toolchain(&file, name).err()));
    if faults.is_empty() {
        match LoadedRecipe::from_text(catalogue.clone(), file.clone()) {
            Ok(loaded) => {
                faults.extend(in_cells(&loaded));
                // A recipe that does not exist is reported below, with the nearest name.
                if outline.wheels.iter().all(|other| LoadedRecipe::open(host, &catalogue, other).is_ok()) {
                    faults.extend(in_dependencies(host, loaded));
                }
            }
            Err(error) => faults.push(error),
        }
    }
    faults.extend(outline.patches.iter().filter_map(|name| catalogue.patch(&file, name).err()).take(MOST_FAULTS));
    for other in
        outline.wheels.iter().filter(|other| LoadedRecipe::locate(host, &catalogue, other).is_err()).take(MOST_FAULTS)
    {
        let help = nearest(other, catalogue.names("recipes").iter().map(String::as_str));
        faults.push(file.problem(&["build", "wheels"], format!("there is no recipe `{other}`"), help).into());
    }
    faults
}

fn in_dependencies(host: &Host, loaded: LoadedRecipe) -> Option<BuildError> {
    struct Silence;
    impl Reporter for Silence {
        fn report(&self, _: Event<'_>) {}
    }
    let session = Session::new(host, Options::default(), &Silence);
    let graph = RecipeGraph::new(&session, loaded, None);
    graph.recipe().plans.iter().find_map(|plan| graph.check_dependencies(plan).err())
}

fn in_cells(loaded: &LoadedRecipe) -> Vec<BuildError> {
    let unfilled = loaded.plans.iter().flat_map(|plan| plan.unfilled_placeholders(&loaded.recipe));
    let mut unfilled: Vec<_> = unfilled.take(MOST_FAULTS).collect();
    if unfilled.is_empty() {
        unfilled.extend(loaded.plans.iter().filter_map(|plan| feasibility::of_plan(loaded, plan).err()));
    }
    let mut seen = BTreeSet::new();
    let unfilled = unfilled.into_iter().filter(|problem| seen.insert(problem.message.clone())).map(Into::into);
    let no_folder = match &loaded.recipe.source.origin {
        Origin::Path { path } if !loaded.catalogue.root.join(path).is_dir() => {
            let help = "give its path from the root, with `/` or in 'single quotes'";
            Some(loaded.recipe.text.problem(&["source", "path"], format!("there is no folder {path:?}"), help).into())
        }
        _ => None,
    };
    unfilled.chain(no_folder).chain(loaded.gpu_test(&loaded.plans[0]).err()).collect()
}

/// The faults of every toolchain file, the root's and the built-in ones.
pub fn review_toolchains(catalogue: &Catalogue) -> Vec<BuildError> {
    let faults = |file: Result<Option<Document>>| match file {
        Ok(file) => file.iter().flat_map(Toolchain::faults).map(Into::into).collect(),
        Err(error) => vec![error],
    };
    let names = catalogue.names("toolchains");
    names.iter().flat_map(|name| faults(catalogue.document(&format!("toolchains/{name}.toml")))).collect()
}

/// Fetches the source, checks its digest and tries its patches. Nothing of it runs, and nothing is written.
pub fn review_source(session: &Session, loaded: LoadedRecipe) -> Vec<BuildError> {
    let session = session.read_only();
    let review = || -> Result<Vec<BuildError>> {
        let graph = RecipeGraph::new(&session, loaded, None).with_tree_digests()?;
        let plans = &graph.recipe().plans;
        let tried = TriedPatches::of(&graph, &plans[0])?;
        let mut faults = stale::in_all_cells(&graph, &plans[0], tried.stale)?;
        let fitting = graph.recipe().patches(&tried.plan)?;
        faults.extend(graph.source.get()?.refuse_lfs_pointers(session.host, &fitting).err().map(Into::into));
        // The source's own requirements matter only if the recipe lists none.
        let declared =
            |folder: Utf8PathBuf| plans[0].build.requires.is_none().then(|| Declared::read(&folder)).transpose();
        faults.extend(tried.source.project().and_then(declared).err());
        if let Ok(project) = tried.source.project() {
            let stated = Stated::read(&project, &plans[0]);
            let mut alike = plans.iter().filter(|plan| plan.source.patches == plans[0].source.patches);
            faults.extend(alike.find_map(|plan| stated.admits(graph.recipe(), plan).err()).map(Into::into));
        }
        Ok(faults)
    };
    review().unwrap_or_else(|error| vec![error])
}
