//! A statement's files under the paths that they had in their root.

use spokeshave_provenance::Statement;
use spokeshave_recipe::Lock;

use crate::session::Result;

/// Looks in the statements of `build.wheels` too.
pub(super) fn read(statement: &Statement, path: &str) -> Result<Option<Vec<u8>>> {
    let inputs = statement.inputs();
    let name = &inputs.recipe.name;
    if path == format!("recipes/{name}.lock") {
        return Ok(Some(Lock { cells: [(inputs.cell.id.clone(), inputs.lock.clone())].into() }.to_text().into_bytes()));
    }
    let toolchains = [&inputs.toolchain].into_iter().chain(&inputs.host_toolchain);
    let mut files = vec![(format!("recipes/{name}.toml"), &inputs.recipe)];
    files.extend(toolchains.map(|file| (format!("toolchains/{}.toml", file.name), file)));
    files.extend(statement.extended_files().iter().map(|file| (file.name.clone(), file)));
    if path.starts_with("patches/") {
        let text = statement.recipe_text()?;
        files.extend(inputs.patches.iter().map(|patch| (text.patch_path(&patch.name), patch)));
    }
    files.extend(inputs.gpu_test.iter().map(|script| (format!("recipes/{}", script.name), script)));
    match files.iter().find(|(own, _)| own == path) {
        Some((_, file)) => Ok(Some(file.bytes()?)),
        None => inputs.wheels.iter().find_map(|other| read(other, path).transpose()).transpose(),
    }
}

/// The statement itself, or that of one of its `build.wheels`.
pub(super) fn of_recipe<'a>(statement: &'a Statement, name: &str) -> Option<&'a Statement> {
    let below = || statement.inputs().wheels.iter().find_map(|other| of_recipe(other, name));
    Some(statement).filter(|own| own.inputs().recipe.name == name).or_else(below)
}
