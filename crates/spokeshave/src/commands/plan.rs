use serde_json::json;

use super::Result;
use crate::{Context, failure::Exit, output, selection::Selection};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let project = args.selection.project(context)?;
    let mut rows = Vec::new();
    let mut cells = Vec::new();
    for plan in args.selection.cells(&project)? {
        let (cell, version) = (&plan.cell, project.version(plan)?);
        let locked = project.lock.cells.contains_key(&cell.id);
        rows.push(vec![cell.id.clone(), version.to_string(), if locked { "locked" } else { "not yet locked" }.into()]);
        cells.push(json!({
            "id": cell.id, "os": cell.os, "python": cell.python, "torch": cell.torch, "targets": cell.targets,
            "version": version, "locked": locked,
        }));
    }
    if context.json {
        output::json(
            &json!({ "recipe": project.recipe.name, "package": project.recipe.package.distribution(), "cells": cells }),
        );
    } else {
        output::table(&["CELL", "VERSION", "LOCK"], rows);
    }
    Ok(Exit::Done)
}
