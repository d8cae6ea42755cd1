//! Packs sets of cells into no more CI jobs than are allowed.

use spokeshave_recipe::{Cell, Os, Problem};

/// One `build`: cells of one recipe and one system.
#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub(crate) recipe: String,
    pub(crate) os: Os,
    pub(crate) cells: Vec<Cell>,
}

/// Joins neighbours of one recipe and system, as few at a time as will do. A set is never split.
pub(crate) fn pack(sets: &[Job], most: usize) -> Result<Vec<Job>, Problem> {
    let runs: Vec<&[Job]> = sets.chunk_by(|one, other| (&one.recipe, one.os) == (&other.recipe, other.os)).collect();
    let fits = |size: &usize| runs.iter().map(|run| run.len().div_ceil(*size)).sum::<usize>() <= most;
    let size = (1..=sets.len().max(1)).find(fits).ok_or_else(|| {
        let message = format!("the recipes need {} jobs at the least, and only {most} are allowed", runs.len());
        Problem::new(message, "split them over several runs with `--recipe` or `--os`, or use fewer `--shards`")
    })?;
    let join = |sets: &[Job]| Job { cells: sets.iter().flat_map(|set| set.cells.clone()).collect(), ..sets[0].clone() };
    Ok(runs.iter().flat_map(|run| run.chunks(size).map(join)).collect())
}
