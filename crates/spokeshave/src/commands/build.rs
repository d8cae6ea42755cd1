use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde_json::{Value, json};
use spokeshave_build::{CellStatus, Delivered, LoadedRecipe, Options, Outcome, Session, build, fit_recipe, sample};
use spokeshave_host::{HostError, is_cancelled};
use spokeshave_index::Environment;
use spokeshave_recipe::{CellPlan, Os, Problem};
use spokeshave_shim::protocol::{Shard, SharedCache};
use spokeshave_verify::signing;

use crate::{
    amounts,
    building::{offers_of, pinned_graph},
    cell_report, compile_report,
    context::Context,
    failure::{self, Exit, Result},
    options::{Budget, InputOptions},
    output,
    progress::Progress,
    selection::ManyRecipes,
    summary,
    user_machine::{self, InstallOptions},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: ManyRecipes,
    /// Build the cell for this interpreter, environment or ComfyUI folder, and its card or --gpu, whether or not the matrix has it
    #[arg(long = "for", value_name = "ENV", requires = "recipe", conflicts_with_all = ["only", "python", "torch", "gfx", "sm", "os", "locked"])]
    environment: Option<String>,
    /// Install it there, with the requirements that are missing. No other package changes
    #[arg(long, requires = "environment", conflicts_with_all = ["sample", "compile_shard"])]
    install: bool,
    /// Add no requirements
    #[arg(long, requires = "install")]
    no_deps: bool,
    /// Where the wheels go [default: dist, in the root]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Fail if a digest or a lock would have to be written
    #[arg(long)]
    locked: bool,
    #[command(flatten)]
    inputs: InputOptions,
    /// Reuse no wheel and no object
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    budget: Budget,
    /// Stop after this long, such as 5h30m, with exit code 75. The next run goes on from the finished objects
    #[arg(long, value_name = "SPAN", value_parser = amounts::span)]
    deadline: Option<Duration>,
    /// Also keep objects where other machines find them: a folder, or an address that ccache takes, such as redis://HOST
    #[arg(long, value_name = "PLACE", env = "SPOKESHAVE_SHARED_CACHE", hide_env_values = true)]
    shared_cache: Option<String>,
    /// Make no wheel, and compile only part I of N into the shared cache
    #[arg(long, value_name = "I/N", requires = "shared_cache", conflicts_with_all = ["no_cache", "check_reproducible"])]
    compile_shard: Option<Shard>,
    /// Make no wheel: run the build script, compile up to 16 files that differ most, and estimate the whole build
    #[arg(long, conflicts_with_all = ["compile_shard", "check_reproducible", "deadline", "sign_key"])]
    sample: bool,
    /// Add a table of the results to this Markdown file
    #[arg(long, value_name = "FILE")]
    summary: Option<Utf8PathBuf>,
    /// Also run the checks that the recipe marks as opt-in
    #[arg(long)]
    all_checks: bool,
    /// Build each cell twice under varied conditions, and fail it if the bytes differ
    #[arg(long)]
    check_reproducible: bool,
    /// Sign each wheel's provenance with this private key
    #[arg(long, value_name = "FILE")]
    sign_key: Option<Utf8PathBuf>,
}

/// What came of one recipe.
struct Built {
    /// As the user named it.
    name: String,
    title: String,
    /// An error here came before any cell.
    cells: Result<Vec<Outcome>>,
}

pub(super) fn run(mut args: Args, mut context: Context) -> Result {
    let card = args.environment.is_some().then(|| args.selection.take_gpu()).flatten();
    let args = &args;
    let deadline = args.deadline.and_then(|span| Instant::now().checked_add(span));
    let memory = args.budget.apply(&mut context.host);
    let recipes = load(args, &context)?;
    // Read first: a wrong path should not cost a build.
    let signing_key = args.sign_key.as_deref().map(|path| signing::private_key(&context.host, path)).transpose()?;
    let (options, _vendored) = args.inputs.options(&mut context)?;
    let Args { locked, no_cache, all_checks, check_reproducible, .. } = *args;
    let options = Options { locked, no_cache, all_checks, check_reproducible, memory, deadline, ..options };
    let shared_cache = args.shared_cache.as_deref().filter(|place| !place.is_empty() && !no_cache);
    let shared_cache = shared_cache.map(|place| SharedCache::new(&context.host.cwd, place));
    let options = Options { shared_cache, shard: args.compile_shard, signing_key, ..options };
    let loaded = || recipes.iter().filter_map(|(_, loaded)| loaded.as_ref().ok());
    let mut environment =
        args.environment.as_deref().map(|name| user_machine::probe(&context.host, Some(name))).transpose()?;
    if let Some(environment) = &mut environment {
        let needs_gpu = loaded().any(|loaded| !loaded.recipe.targets().is_empty());
        user_machine::choose_gpu(&context.host, environment, card.as_ref(), needs_gpu);
    }
    let count = |loaded| {
        if environment.is_some() { Ok(1) } else { args.selection.native_cells(loaded).map(|cells| cells.len()) }
    };
    let counts = loaded().map(count).collect::<std::result::Result<Vec<_>, _>>()?;
    if counts.len() == recipes.len() && counts.iter().all(|count| *count == 0) {
        let message = format!("no recipe has a cell for {} that matches the filters", Os::NATIVE);
        return Err(Problem::new(message, "`spokeshave plan` lists the cells").into());
    }
    let mut all = Vec::new();
    {
        let progress = Progress::new(&context.host, counts.iter().sum());
        let session = Session::new(&context.host, options, &progress);
        for (name, loaded) in recipes {
            let title = loaded.as_ref().map_or(&name, |loaded| &loaded.recipe.name).clone();
            let builder = Builder { args, context: &context, session: &session, progress: &progress };
            // One recipe that cannot start must not cost the others their night.
            match loaded.and_then(|loaded| builder.build(&name, loaded, environment.as_ref())) {
                Err(error) if args.selection.is_one() || is_cancelled() => return Err(error),
                cells => all.push(Built { name, title, cells }),
            }
        }
    }
    report(args, &context, &all, environment.as_ref())
}

/// Each recipe's name, and the recipe or its fault. Faults are told now too, since the others may take hours.
fn load(args: &Args, context: &Context) -> Result<Vec<(String, Result<LoadedRecipe>)>> {
    let names = args.selection.names(context)?;
    if args.selection.is_all() && !names.iter().any(|name| context.catalogue.is_own(name)) {
        let message = format!("`{}` has no recipes of its own to build", context.catalogue.root);
        return Err(Problem::new(message, "name a built-in one with `--recipe`; `spokeshave list` shows them").into());
    }
    let mut recipes = Vec::new();
    for name in names {
        let loaded = match LoadedRecipe::open(&context.host, &context.catalogue, &name) {
            // A recipe that the user named must load, so that a typo shows before hours of building.
            Err(error) if !args.selection.is_all() => return Err(error.into()),
            Err(error) => {
                output::say(&format!("note: recipe `{name}` is left out: {error}"));
                Err(error.into())
            }
            Ok(loaded) => Ok(loaded),
        };
        recipes.push((name, loaded));
    }
    Ok(recipes)
}

/// What the builds of all recipes share.
struct Builder<'a> {
    args: &'a Args,
    context: &'a Context,
    session: &'a Session<'a>,
    progress: &'a Progress,
}

impl Builder<'_> {
    fn build(&self, name: &str, loaded: LoadedRecipe, environment: Option<&Environment>) -> Result<Vec<Outcome>> {
        let Self { args, context, session, progress } = *self;
        if environment.is_none() && args.selection.native_cells(&loaded)?.is_empty() {
            return Ok(Vec::new());
        }
        if !args.selection.is_one() {
            progress.say(&format!("recipe `{}`", loaded.recipe.name));
        }
        output::unsaved_edits_note(context, &loaded, name).iter().for_each(|note| progress.say(note));
        loaded.recipe.package.license_warning().iter().for_each(|warning| progress.say(&format!("note: {warning}")));
        // An earlier recipe may have written a pin into a file that this one extends too.
        let loaded = if loaded.recipe.lacks_pins() {
            LoadedRecipe::open(&context.host, &context.catalogue, name)?
        } else {
            loaded
        };
        let out =
            args.out.as_ref().map_or_else(|| loaded.catalogue.root.join("dist"), |out| context.host.cwd.join(out));
        let loaded = match environment {
            Some(environment) => fit_recipe(session, &loaded, &environment.setup()?, &environment.executable)?,
            None => loaded,
        };
        let graph = pinned_graph(session, loaded, &out, |loaded| args.selection.native_cells(loaded))?;
        let plans = args.selection.native_cells(graph.recipe())?;
        if !args.sample {
            return Ok(build(&graph, &plans, &out)?);
        }
        let sample = |plan: &&CellPlan| {
            let cell = sample(&graph, plan);
            progress.finish(&cell.id, cell.status());
            if is_cancelled() { Err(HostError::Cancelled.into()) } else { Ok(cell) }
        };
        plans.iter().map(sample).collect()
    }
}

/// Installs the wheels if that was asked for, and adds what `--for` reports to `document`. Returns the lines for people.
fn finish_for(
    args: &Args,
    context: &Context,
    environment: &Environment,
    delivered: &[&Delivered],
    document: &mut Value,
) -> Result<Vec<String>> {
    let offers = delivered.iter().copied().map(offers_of).collect::<Result<Vec<_>>>()?.concat();
    user_machine::warn_of_missing_runtimes(&context.host, &offers, environment);
    let variables = user_machine::runtime_env(&offers);
    document["runtime_env"] = json!(variables);
    let mut lines = Vec::new();
    if args.install {
        let options = InstallOptions { no_deps: args.no_deps, offline: args.inputs.offline };
        let installed = user_machine::install(&context.host, &offers, environment, options)?;
        lines.extend(
            installed
                .iter()
                .map(|one| format!("installed {} {}", one.name, one.version.as_deref().unwrap_or_default())),
        );
        lines.extend(installed.is_empty().then(|| "it was installed already".to_owned()));
        document["installed"] = json!(installed);
    }
    lines.extend(variables.iter().map(|(name, value)| format!("set when it runs: {name}={value}")));
    Ok(lines)
}

fn report(args: &Args, context: &Context, all: &[Built], environment: Option<&Environment>) -> Result {
    let cells = || all.iter().flat_map(|built| built.cells.iter().flatten().map(move |cell| (built, cell)));
    let unstarted = || all.iter().filter_map(|built| Some((&built.title, &**built.cells.as_ref().err()?)));
    let outcomes: Vec<&Outcome> = cells().map(|(_, cell)| cell).collect();
    compile_report::lines(&outcomes).iter().for_each(|line| output::say(line));
    let own = outcomes.iter().filter_map(|outcome| outcome.delivered()).filter(|delivered| delivered.same_as.is_none());
    own.filter_map(|own| spokeshave_index::pypi_size_note(&own.wheel))
        .for_each(|note| output::say(&format!("note: {note}")));
    // Cells that fail for one reason share one message.
    let errors = || outcomes.iter().filter_map(|outcome| outcome.result.as_ref().err());
    let mut shown = std::collections::BTreeSet::new();
    for error in errors().filter(|error| shown.insert(error.to_string())) {
        output::say(&format!("\n{}\n", failure::render(error)));
    }
    unstarted()
        .for_each(|(recipe, error)| output::say(&format!("\nin recipe `{recipe}`:\n{}\n", failure::render(error))));
    let has_run = |(_, cell): &(_, &Outcome)| cell.status() == CellStatus::Failed && cell.log.is_some();
    if let Some((built, failed)) = cells().find(has_run).filter(|_| environment.is_none()) {
        let (recipe, id) = (output::recipe_options(context, &built.name), &failed.id);
        output::say(&format!("To look around in its environment: spokeshave shell {recipe} --only {id}\n"));
    }
    if let Some(file) = &args.summary {
        for Built { title, cells, .. } in all {
            if let Ok(cells @ [_, ..]) = cells.as_deref() {
                summary::append(file, title, cell_report::SUMMARY_HEADER, cells.iter().map(cell_report::summary_row))?;
            }
        }
    }
    let to_json = |(built, cell): (&Built, &Outcome)| {
        let mut fields = cell_report::to_json(cell);
        fields["recipe"] = json!(built.title);
        fields
    };
    let faults = unstarted().map(|(recipe, error)| json!({ "recipe": recipe, "error": failure::to_json(error) }));
    let mut document = json!({ "cells": Vec::from_iter(cells().map(to_json)), "errors": Vec::from_iter(faults) });
    let mut finished = Ok(Vec::new());
    if let Some(environment) = environment {
        document["environment"] = json!(environment);
        let delivered: Vec<&Delivered> = outcomes.iter().filter_map(|outcome| outcome.delivered()).collect();
        if !delivered.is_empty() {
            finished = finish_for(args, context, environment, &delivered, &mut document);
        }
    }
    // The wheel's place is told even if it then did not install.
    if context.json {
        if let Err(error) = &finished {
            document["error"] = failure::to_json(&**error);
        }
        output::json(&document);
    } else {
        let header = ["RECIPE", "CELL", "STATUS", "TIME", if args.sample { "THE WHOLE BUILD" } else { "WHEEL" }];
        let rows = cells()
            .map(|(built, cell)| [vec![built.title.clone()], cell_report::row(cell, &context.host.cwd)].concat());
        output::table_of_recipes(args.selection.is_one(), &header, rows);
        finished.iter().flatten().for_each(|line| output::line(line));
    }
    if let Err(error) = finished {
        return Ok(failure::print(&*error));
    }
    let exits = errors().map(|error| failure::exit(error)).chain(unstarted().map(|(_, error)| failure::exit(error)));
    Ok(exits.min().unwrap_or(Exit::Done))
}
