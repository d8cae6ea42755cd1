//! The options that pick a recipe and some of its cells.

use glob::{MatchOptions, Pattern};
use spokeshave_build::{BuildError, LoadedRecipe};
use spokeshave_recipe::{CellPlan, List, Os, Problem, PythonVersion, Selector, TargetSet, TorchVersion};

use crate::context::Context;

const IDS_SHOWN: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Selection {
    /// A recipe's name, or the path of its file
    #[arg(long, short, value_name = "R")]
    recipe: String,
    #[command(flatten)]
    filters: Filters,
}

/// Like [`Selection`], for a command that can go through every recipe.
#[derive(clap::Args)]
pub(crate) struct ManyRecipes {
    /// A recipe's name, or the path of its file. Repeat it for more [default: the root's recipes]
    #[arg(long, short, value_name = "R")]
    recipe: Vec<String>,
    #[command(flatten)]
    filters: Filters,
}

impl ManyRecipes {
    pub(crate) fn names(&self, context: &Context) -> Vec<String> {
        // A workflow's empty input means all.
        let named: Vec<String> = self.recipe.iter().filter(|name| !name.is_empty()).cloned().collect();
        if named.is_empty() { context.catalogue.own_recipes() } else { named }
    }

    /// Filters must match in a recipe that was named alone.
    pub(crate) fn cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, Problem> {
        let is_alone = matches!(self.recipe.as_slice(), [name] if !name.is_empty());
        self.filters.cells(loaded).or_else(|none| if is_alone { Err(none) } else { Ok(Vec::new()) })
    }
}

#[derive(clap::Args, Default)]
struct Filters {
    /// Only cells whose id matches
    #[arg(long, value_name = "GLOB", value_delimiter = ',', help_heading = "Filters")]
    only: Vec<Pattern>,
    /// Only this Python
    #[arg(long, value_name = "V", value_delimiter = ',', help_heading = "Filters")]
    python: Vec<PythonVersion>,
    /// Only this torch
    #[arg(long, value_name = "V", value_delimiter = ',', help_heading = "Filters")]
    torch: Vec<TorchVersion>,
    /// Only cells that have this AMD target
    #[arg(long, value_name = "G", help_heading = "Filters")]
    gfx: Vec<TargetSet>,
    /// Only cells that have this NVIDIA target
    #[arg(long, value_name = "S", help_heading = "Filters")]
    sm: Vec<TargetSet>,
    /// Only this system
    #[arg(long, value_name = "O", value_delimiter = ',', help_heading = "Filters")]
    os: Vec<Os>,
}

impl Selection {
    /// For a command whose recipe is optional, and which has only some of the filters.
    pub(crate) fn narrowed(recipe: &str, only: &[Pattern], torch: &[TorchVersion]) -> Self {
        Self {
            recipe: recipe.to_owned(),
            filters: Filters { only: only.to_vec(), torch: torch.to_vec(), ..Filters::default() },
        }
    }

    /// As the user wrote it.
    pub(crate) fn name(&self) -> &str {
        &self.recipe
    }

    pub(crate) fn load(&self, context: &Context) -> Result<LoadedRecipe, BuildError> {
        LoadedRecipe::open(&context.host, &context.catalogue, &self.recipe)
    }

    pub(crate) fn cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, Problem> {
        self.filters.cells(loaded)
    }

    /// The picked cells that this machine can build.
    pub(crate) fn native_cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, BuildError> {
        let (native, others): (Vec<_>, Vec<_>) =
            self.cells(loaded)?.into_iter().partition(|plan| plan.cell.os == Os::NATIVE);
        match others.first().filter(|_| native.is_empty()) {
            None => Ok(native),
            Some(other) => Err(BuildError::missing(
                format!("the picked cells are for {}, and this machine runs {}", other.cell.os, Os::NATIVE),
                format!("build them on {}; `plan` and `lock` work from here", other.cell.os),
            )),
        }
    }
}

impl Filters {
    fn cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, Problem> {
        let merged = |sets: &[TargetSet]| sets.iter().flat_map(TargetSet::iter).cloned().collect();
        let selector = Selector {
            os: List(self.os.clone()),
            python: List(self.python.clone()),
            torch: List(self.torch.clone()),
            gfx: merged(&self.gfx),
            sm: merged(&self.sm),
        };
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let named = |id: &str| self.only.is_empty() || self.only.iter().any(|glob| glob.matches_with(id, any_case));
        let picked: Vec<_> =
            loaded.plans.iter().filter(|plan| selector.matches(&plan.cell) && named(&plan.cell.id)).collect();
        if picked.is_empty() {
            let ids: Vec<&str> = loaded.plans.iter().take(IDS_SHOWN).map(|plan| plan.cell.id.as_str()).collect();
            let more = if loaded.plans.len() > IDS_SHOWN { "\nand more, which `plan` lists" } else { "" };
            let help = format!(
                "filters pick among the matrix's cells; add yours to the recipe, or pick from\n{}{more}",
                ids.join("\n")
            );
            return Err(Problem::new(format!("no cell of `{}` matches the filters", loaded.recipe.name), help));
        }
        Ok(picked)
    }
}
