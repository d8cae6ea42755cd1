//! Finds the faults of recipes and toolchain files, all at once and without building.

use std::collections::BTreeSet;

use camino::Utf8Path;
use spokeshave_host::Host;
use spokeshave_recipe::{Document, MOST_FAULTS, Origin, Outline, Recipe, Toolchain, nearest};

use crate::{BuildError, Catalogue, Pins, Project, Result, Session, dependencies::Dependency};

/// Fetches nothing and runs nothing. Faults of its toolchain file are left to [`review_toolchains`].
pub fn review_recipe(host: &Host, catalogue: &Catalogue, wanted: &str) -> Vec<BuildError> {
    let (catalogue, file) = match Project::locate(host, catalogue, wanted) {
        Ok(found) => found,
        Err(error) => return vec![error],
    };
    let name = Utf8Path::new(&file.name).file_stem().unwrap_or_default();
    let mut faults: Vec<BuildError> = Recipe::faults(name, &file).into_iter().map(Into::into).collect();
    let outline = Outline::of(&file);
    faults.extend(outline.toolchain.iter().filter_map(|name| catalogue.toolchain(&file, name).err()));
    if faults.is_empty() {
        match Project::from_file(catalogue.clone(), file.clone()) {
            Ok(project) => faults.extend(in_cells(&project)),
            Err(error) => faults.push(error),
        }
    }
    faults.extend(outline.patches.iter().filter_map(|name| catalogue.patch(&file, name).err()).take(MOST_FAULTS));
    for other in
        outline.wheels.iter().filter(|other| Project::locate(host, &catalogue, other).is_err()).take(MOST_FAULTS)
    {
        let help = nearest(other, catalogue.names("recipes").iter().map(String::as_str));
        faults.push(file.problem(&["build", "wheels"], format!("there is no recipe `{other}`"), help).into());
    }
    faults
}

fn in_cells(project: &Project) -> Vec<BuildError> {
    let unfilled = project.plans.iter().flat_map(|plan| plan.unfilled_placeholders(&project.recipe));
    let mut seen = BTreeSet::new();
    let unfilled = unfilled.take(MOST_FAULTS).filter(|problem| seen.insert(problem.message.clone())).map(Into::into);
    let no_folder = match &project.recipe.source.origin {
        Origin::Path { path } if !project.catalogue.root.join(path).is_dir() => {
            let help = "give its path from the root, with `/` or in 'single quotes'";
            Some(project.recipe.file.problem(&["source", "path"], format!("there is no folder {path:?}"), help).into())
        }
        _ => None,
    };
    unfilled.chain(no_folder).chain(project.gpu_test(&project.plans[0]).err()).collect()
}

pub fn review_toolchains(catalogue: &Catalogue) -> Vec<BuildError> {
    let faults = |file: Result<Option<Document>>| match file {
        Ok(file) => file.iter().flat_map(Toolchain::faults).map(Into::into).collect(),
        Err(error) => vec![error],
    };
    let names = catalogue.names("toolchains");
    names.iter().flat_map(|name| faults(catalogue.document(&format!("toolchains/{name}.toml")))).collect()
}

/// Fetches the source, checks its digest and tries its patches. Nothing of it runs, and nothing is written.
pub fn review_source(session: &Session, project: Project) -> Vec<BuildError> {
    let session = session.read_only();
    let review = || -> Result<Vec<BuildError>> {
        let pins = Pins::new(&session, project, None)?;
        pins.source()?;
        let (plan, mut faults) = (&pins.project.plans[0], pins.stale_patches()?);
        let (applying, _) = pins.without_stale_patches(plan)?;
        faults.extend(pins.patched_source(&applying).and_then(|_| pins.declared(&applying)).err());
        faults.extend(pins.project.plans.iter().find_map(|plan| Dependency::all(&pins, plan).err()));
        Ok(faults)
    };
    review().unwrap_or_else(|error| vec![error])
}
