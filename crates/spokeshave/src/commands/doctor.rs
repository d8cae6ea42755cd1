use glob::Pattern;
use serde_json::json;
use spokeshave_build::{Options, RecipeGraph, Session, check_machine, doctor};
use spokeshave_recipe::Check;

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
    progress::Progress,
    selection::Selection,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also set up each of this recipe's cells, which fetches its source and SDK [default: try toolchain cc]
    #[arg(long, short, value_name = "R")]
    recipe: Option<String>,
    /// Only cells whose id matches
    #[arg(long, value_name = "GLOB", requires = "recipe")]
    only: Vec<Pattern>,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let progress = Progress::new(&context.host, 1);
    let options = Options { read_only: true, no_cache: true, ..Options::default() };
    let session = Session::new(&context.host, options, &progress);
    let mut sections = vec![("this machine".to_owned(), doctor::machine(&session))];
    if let Some(recipe) = &args.recipe {
        let selection = Selection::narrowed(recipe, &args.only, &[]);
        let graph = RecipeGraph::new(&session, selection.load(context)?, None);
        // A machine that can build no cell needs no source, and each cell lists what it lacks.
        let is_fit = check_machine(&graph, &selection.native_cells(graph.recipe())?).is_ok();
        let graph = if is_fit { graph.with_tree_digests()? } else { graph };
        let plans = selection.native_cells(graph.recipe())?;
        sections.extend(plans.iter().map(|plan| (plan.cell.id.clone(), doctor::cell(&graph, plan))));
    } else {
        sections.push(("toolchain cc".to_owned(), doctor::default_toolchain(&session, &context.catalogue)));
    }
    drop(progress);

    let healthy = !sections.iter().flat_map(|(_, checks)| checks).any(Check::has_failed);
    if context.json {
        let sections: Vec<_> =
            sections.iter().map(|(subject, checks)| json!({ "subject": subject, "checks": checks })).collect();
        output::json(&json!({ "passed": healthy, "sections": sections }));
    } else {
        for (subject, checks) in &sections {
            output::line(&format!("# {subject}"));
            output::checks(checks);
            for check in checks {
                check
                    .help
                    .iter()
                    .for_each(|help| output::line(&format!("cure for {}: {}", check.name, help.replace('\n', "; "))));
            }
            output::line("");
        }
        if let Some(recipe) = args.recipe.as_ref().filter(|_| healthy) {
            let recipe = output::recipe_options(context, recipe);
            output::line(&format!(
                "To learn in minutes whether its source compiles: spokeshave build {recipe} --sample"
            ));
        }
    }
    Ok(if healthy { Exit::Done } else { Exit::MachineLacks })
}
