//! `build --sample` for one cell.

use std::time::Instant;

use spokeshave_recipe::CellPlan;

use super::{cell, work::Trace};
use crate::{
    resolve::RecipeGraph,
    session::{Outcome, Product, Result, Sample},
    stages,
};

/// Runs the cell's build script, and compiles a few of its files. The wheels of `build.wheels` are built whole.
///
/// Sample one cell at a time, since its compiles are timed.
pub fn sample(graph: &RecipeGraph, plan: &CellPlan) -> Outcome {
    let (started, mut trace, mut sample) = (Instant::now(), Trace::default(), None);
    let result = run(graph, plan, &mut trace, &mut sample).map(|()| Product::Sample);
    Outcome { id: plan.cell.id.clone(), result, sample, log: trace.log, units: trace.compiles, time: started.elapsed() }
}

fn run(graph: &RecipeGraph, plan: &CellPlan, trace: &mut Trace, sample: &mut Option<Sample>) -> Result<()> {
    if !plan.build.shim {
        let (message, help) =
            ("`--sample` needs the shim, which is off", "remove `shim = false`, or build the cell whole");
        return Err(graph.recipe().recipe.text.problem(&["build", "shim"], message, help).into());
    }
    let (session, (cell, _)) = (graph.session, cell::resolve_for_build(graph, plan, trace)?);
    let _cell_lock = cell::lock_cell(session, &cell)?;
    cell::logged(session, &cell, trace, |log| stages::sample(session, &cell, log, sample))
}
