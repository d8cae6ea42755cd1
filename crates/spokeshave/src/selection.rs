//! The options that pick a recipe and some of its cells.

use std::{cell::OnceCell, collections::BTreeSet};

use glob::{MatchOptions, Pattern};
use spokeshave_build::{BuildError, LoadedRecipe};
use spokeshave_recipe::{CellPlan, List, OneOrRange, Os, Problem, PythonVersion, Selector, TargetSet, TorchVersion};
use spokeshave_wheel::Code;

use crate::{
    context::Context,
    failure::Failure,
    user_machine::{NamedGpu, python_series},
};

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
    /// Call it before [`Self::cells`].
    pub(crate) fn names(&self, context: &Context) -> Result<Vec<String>, Failure> {
        self.filters.resolve(context)?;
        // A workflow's empty input means all.
        let mut seen = BTreeSet::new();
        let named: Vec<String> =
            self.recipe.iter().filter(|name| !name.is_empty() && seen.insert(*name)).cloned().collect();
        Ok(if named.is_empty() { context.catalogue.own_recipes() } else { named })
    }

    /// Filters must match in a recipe that was named alone.
    pub(crate) fn cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, Problem> {
        self.filters.cells(loaded).or_else(|none| if self.is_one() { Err(none) } else { Ok(Vec::new()) })
    }

    /// The picked cells that this machine can build. A recipe that was named alone must have one.
    pub(crate) fn native_cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, BuildError> {
        native(self.cells(loaded)?).or_else(|none| if self.is_one() { Err(none) } else { Ok(Vec::new()) })
    }

    /// Whether a recipe was named alone.
    pub(crate) fn is_one(&self) -> bool {
        matches!(self.recipe.as_slice(), [name] if !name.is_empty())
    }

    /// Whether the user left the choice of recipes to us.
    pub(crate) fn is_all(&self) -> bool {
        self.recipe.iter().all(String::is_empty)
    }

    /// Takes `--gpu` out of the filters, for a command that builds for that card.
    pub(crate) fn take_gpu(&mut self) -> Option<NamedGpu> {
        self.filters.gpu.take()
    }
}

#[derive(clap::Args, Default)]
struct Filters {
    /// Only cells whose id matches
    #[arg(long, value_name = "GLOB", value_delimiter = ',', help_heading = "Filters")]
    only: Vec<Pattern>,
    /// Only this Python: a series, or that of an interpreter, environment or ComfyUI folder
    #[arg(long, value_name = "V", help_heading = "Filters")]
    python: Vec<String>,
    /// Only cells whose wheel serves this torch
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
    /// Only cells whose wheel runs on this target or card, such as "RX 9070 XT"
    #[arg(long, value_name = "CARD", help_heading = "Filters")]
    gpu: Option<NamedGpu>,
    /// The series of `python`, which may take running a program to learn.
    #[arg(skip)]
    series: OnceCell<Vec<PythonVersion>>,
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

    pub(crate) fn load(&self, context: &Context) -> Result<LoadedRecipe, Failure> {
        self.filters.resolve(context)?;
        Ok(LoadedRecipe::open(&context.host, &context.catalogue, &self.recipe)?)
    }

    pub(crate) fn cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, Problem> {
        self.filters.cells(loaded)
    }

    /// The picked cells that this machine can build.
    pub(crate) fn native_cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, BuildError> {
        native(self.cells(loaded)?)
    }
}

fn native(cells: Vec<&CellPlan>) -> Result<Vec<&CellPlan>, BuildError> {
    let (native, others): (Vec<_>, Vec<_>) = cells.into_iter().partition(|plan| plan.cell.os == Os::NATIVE);
    match others.first().filter(|_| native.is_empty()) {
        None => Ok(native),
        Some(other) => Err(BuildError::missing(
            format!("the picked cells are for {}, and this machine runs {}", other.cell.os, Os::NATIVE),
            format!("build them on {}; `plan` and `lock` work from here", other.cell.os),
        )),
    }
}

impl Filters {
    /// Learns what `--python` names, and says what `--gpu` was taken for, once.
    fn resolve(&self, context: &Context) -> Result<(), Failure> {
        if self.series.get().is_none() {
            let series = python_series(&context.host, &self.python)?;
            self.series.get_or_init(|| series);
            self.gpu.as_ref().map(NamedGpu::understood);
        }
        Ok(())
    }

    fn runs_on_card(&self, targets: &TargetSet) -> bool {
        let runs = |gpu: &NamedGpu| targets.iter().any(|target| Code::from(target.clone()).runs_on(&gpu.card));
        targets.is_empty() || self.gpu.as_ref().is_none_or(runs)
    }

    fn cells<'a>(&self, loaded: &'a LoadedRecipe) -> Result<Vec<&'a CellPlan>, Problem> {
        let merged = |sets: &[TargetSet]| sets.iter().flat_map(TargetSet::iter).cloned().collect();
        let selector = Selector {
            os: List(self.os.clone()),
            python: List(self.series.get().into_iter().flatten().copied().map(OneOrRange::One).collect()),
            torch: List::default(),
            gfx: merged(&self.gfx),
            sm: merged(&self.sm),
        };
        let has_torch = |own: &TorchVersion| {
            let pin = loaded.recipe.package.torch_pin;
            let is_served = |wanted: &TorchVersion| match wanted.local() {
                Some(_) => loaded.recipe.serves(own, wanted),
                None => !pin.is_exact() && pin.serves(own, wanted),
            };
            self.torch.iter().any(|wanted| wanted.covers(own) || is_served(wanted))
        };
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let named = |id: &str| self.only.is_empty() || self.only.iter().any(|glob| glob.matches_with(id, any_case));
        let picked: Vec<_> = loaded
            .plans
            .iter()
            .filter(|plan| {
                let serves_torch = self.torch.is_empty() || plan.cell.torch.as_ref().is_some_and(has_torch);
                serves_torch
                    && selector.matches(&plan.cell)
                    && named(&plan.cell.id)
                    && self.runs_on_card(&plan.cell.targets)
            })
            .collect();
        if picked.is_empty() {
            let ids: Vec<&str> = loaded.plans.iter().take(IDS_SHOWN).map(|plan| plan.cell.id.as_str()).collect();
            let more = if loaded.plans.len() > IDS_SHOWN { "\nand more, which `plan` lists" } else { "" };
            let help = format!(
                "filters pick among the matrix's cells; use `build --for ENV` for another, or pick from\n{}{more}",
                ids.join("\n")
            );
            return Err(Problem::new(format!("no cell of `{}` matches the filters", loaded.recipe.name), help));
        }
        Ok(picked)
    }
}
