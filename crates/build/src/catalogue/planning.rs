//! Joins a recipe with its toolchain files, and plans its cells.

use spokeshave_recipe::{CellPlan, Document, Problem, Recipe, Rules, Toolchain, plan};

/// `host` is the toolchain file that `build.host` names. It supplies the `[conda]` table.
pub(super) fn plan_cells(
    rules: &Rules,
    recipe: &Recipe,
    toolchain: Document,
    host: Option<Document>,
) -> Result<(Toolchain, Vec<CellPlan>), Problem> {
    let mut toolchain = Toolchain::parse(rules, toolchain)?;
    if let Some(host) = host {
        toolchain.conda = Toolchain::parse(rules, host)?.conda;
    }
    let plans = plan(recipe, &toolchain)?;
    Ok((toolchain, plans))
}
