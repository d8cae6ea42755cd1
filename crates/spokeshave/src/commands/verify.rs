use camino::Utf8PathBuf;
use glob::Pattern;
use serde_json::json;
use spokeshave_build::{BuildError, Options, RecipeGraph, Session, verify_wheel};
use spokeshave_index::find_python;
use spokeshave_recipe::TorchVersion;
use spokeshave_verify::{Refusal, signing, verify_installed};

use crate::{
    context::Context,
    failure::{self, Exit, Result},
    options::InputOptions,
    output,
    progress::Progress,
    selection::Selection,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Anyone's wheel. Without --recipe or --python, none of its code runs
    #[arg(required_unless_present = "installed")]
    wheel: Option<Utf8PathBuf>,
    /// Check that the provenance is signed by this public key, and go no further if not
    #[arg(long, value_name = "FILE")]
    key: Option<Utf8PathBuf>,
    /// In place of a wheel: check that this package of --python is ours and unchanged
    #[arg(long, value_name = "NAME", requires = "python", conflicts_with_all = ["wheel", "recipe", "key"])]
    installed: Option<String>,
    /// Check it against this recipe, and install and import it in an environment made from the lock
    #[arg(long, short, value_name = "R")]
    recipe: Option<String>,
    /// Check it against the cell whose id matches [default: the cell that has the wheel's name]
    #[arg(long, value_name = "GLOB", requires = "recipe")]
    only: Vec<Pattern>,
    /// Check it against the cell with this torch
    #[arg(long, value_name = "V", requires = "recipe")]
    torch: Vec<TorchVersion>,
    /// Use the torch and packages of this interpreter, environment or ComfyUI folder, unchanged, in place of the lock's
    #[arg(long, value_name = "ENV")]
    python: Option<String>,
    /// Also run the checks that the recipe marks as opt-in
    #[arg(long)]
    all_checks: bool,
    #[command(flatten)]
    inputs: InputOptions,
}

pub(super) fn run(args: &Args, mut context: Context) -> Result {
    let (options, _vendored) = args.inputs.options(&mut context)?;
    let context = &context;
    let host = &context.host;
    let python = args.python.as_deref().map(|name| find_python(host, Some(name))).transpose()?;
    let verification = if let Some((name, python)) = args.installed.as_ref().zip(python.as_ref()) {
        verify_installed(host, python, name)?
    } else {
        let key = args.key.as_deref().map(signing::public_key).transpose()?;
        let progress = Progress::new(host, 1);
        let options = Options { all_checks: args.all_checks, read_only: true, ..options };
        let session = Session::new(host, options, &progress);
        let selection = args.recipe.as_ref().map(|recipe| Selection::narrowed(recipe, &args.only, &args.torch));
        let graph = selection
            .as_ref()
            .map(|selection| -> Result<_> {
                Ok(RecipeGraph::new(&session, selection.load(context)?, None).with_tree_digests()?)
            })
            .transpose()?;
        let recipe = graph
            .as_ref()
            .zip(selection.as_ref())
            .map(|(graph, selection)| selection.cells(graph.recipe()).map(|cells| (graph, cells)));
        verify_wheel(
            &session,
            &context.catalogue,
            &host.cwd.join(args.wheel.clone().unwrap_or_default()),
            recipe.transpose()?,
            python.as_deref(),
            key.as_ref(),
        )?
    };
    let refused = Refusal::of(&verification.checks).map(BuildError::from);
    if context.json {
        output::json(&json!({ "passed": refused.is_none(), "cell": verification.cell, "checks": verification.checks }));
    } else {
        output::checks(&verification.checks);
        for check in verification.checks.iter().filter(|check| check.is_warning()) {
            check.help.iter().flat_map(|help| help.lines()).for_each(|cure| {
                output::line(&format!("help for {}: {cure}", check.name));
            });
        }
    }
    Ok(refused.map_or(Exit::Done, |error| failure::print(&error)))
}
