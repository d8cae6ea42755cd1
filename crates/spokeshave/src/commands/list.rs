use serde_json::json;
use spokeshave_build::LoadedRecipe;
use spokeshave_recipe::Os;

use crate::{
    context::Context,
    failure::{self, Exit, Result},
    output,
};

pub(super) fn run(context: &Context) -> Result {
    let mut exit = Exit::Done;
    let (mut rows, mut recipes) = (Vec::new(), Vec::new());
    for name in context.catalogue.names("recipes") {
        let built_in = !context.catalogue.is_own(&name);
        // One broken recipe does not hide the others.
        let loaded = match LoadedRecipe::open(&context.host, &context.catalogue, &name) {
            Ok(loaded) => loaded,
            Err(error) => {
                exit = failure::print(&error);
                recipes.push(json!({ "name": name, "built_in": built_in, "error": failure::to_json(&error) }));
                continue;
            }
        };
        let (recipe, package) = (&loaded.recipe, &loaded.recipe.package);
        let status = |os| match recipe.status.get(&os) {
            _ if loaded.plans.iter().all(|plan| plan.cell.os != os) => "-".to_owned(),
            Some(status) => status.to_string(),
            None => "untried".to_owned(),
        };
        rows.push(vec![
            name.clone(),
            if built_in { "built-in" } else { "yours" }.to_owned(),
            format!("{} {}", package.distribution(), package.version),
            recipe.build.toolchain.clone(),
            loaded.plans.len().to_string(),
            if loaded.is_locked() { "locked" } else { "not yet locked" }.to_owned(),
            status(Os::Linux),
            status(Os::Windows),
        ]);
        let files = recipe.text.files();
        recipes.push(json!({
            "files": Vec::from_iter(files.iter().map(|file| &file.name)),
            "patch_folders": Vec::from_iter(files.iter().map(|file| recipe.text.patch_folder(file))),
            "name": name, "package": package.distribution(), "version": package.version,
            "toolchain": recipe.build.toolchain, "cells": loaded.plans.len(), "locked": loaded.is_locked(),
            "status": recipe.status, "built_in": built_in,
        }));
    }
    if context.json {
        output::json(&json!({ "recipes": recipes }));
    } else {
        rows.sort_by_key(|row| !context.catalogue.is_own(&row[0]));
        output::table(&["RECIPE", "FROM", "PACKAGE", "TOOLCHAIN", "CELLS", "LOCK", "LINUX", "WINDOWS"], rows);
    }
    Ok(exit)
}
