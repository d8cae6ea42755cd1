use serde_json::{Value, json};
use spokeshave_build::{
    LoadedRecipe, Options, Session,
    authoring::{Outdated, outdated},
};

use crate::{
    context::Context,
    failure::{self, Exit, Result},
    output,
    progress::Silence,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recipe's name, or the path of its file. Repeat it for more [default: the root's recipes]
    #[arg(long, short, value_name = "R")]
    recipe: Vec<String>,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let Context { host, catalogue, .. } = context;
    let session = Session::new(host, Options { read_only: true, ..Options::default() }, &Silence);
    let (mut moved, mut untracked, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let names = if args.recipe.is_empty() { catalogue.own_recipes() } else { args.recipe.clone() };
    for name in &names {
        let ask = |loaded: LoadedRecipe| {
            untracked.extend(loaded.recipe.source.track.is_none().then(|| loaded.recipe.name.clone()));
            Ok(outdated(&session, &loaded)?.map(|found| (loaded.recipe.name, found)))
        };
        match LoadedRecipe::open(host, catalogue, name).and_then(ask) {
            Ok(found) => moved.extend(found),
            Err(error) if spokeshave_host::is_cancelled() => return Err(error.into()),
            // One upstream that is gone must not hide the others.
            Err(error) => {
                output::say(&format!("in recipe `{name}`:\n{}\n", failure::render(&error)));
                errors.push((name, error));
            }
        }
    }
    if context.json {
        let recipes = moved.iter().map(|(recipe, found)| to_json(recipe, found));
        let errors = errors.iter().map(|(recipe, error)| json!({ "recipe": recipe, "error": failure::to_json(error) }));
        output::json(
            &json!({ "recipes": Vec::from_iter(recipes), "untracked": untracked, "errors": Vec::from_iter(errors) }),
        );
    } else {
        let row = |(recipe, found): &(String, Outdated)| {
            vec![recipe.clone(), found.pinned.clone(), found.revision().to_owned()]
        };
        if !moved.is_empty() {
            output::table(&["RECIPE", "PINNED", "NEWEST"], moved.iter().map(row));
        }
        let tracked = names.len() - untracked.len() - errors.len();
        output::line(&format!("Recipes asked about: {tracked}. Outdated: {}", moved.len()));
        if !untracked.is_empty() {
            output::say(&format!("note: these have no `source.track`: {}", untracked.join(", ")));
        }
    }
    Ok(errors.iter().map(|(_, error)| failure::exit(error)).min().unwrap_or(Exit::Done))
}

/// `lock --rev latest` reports a moved pin in the same form.
pub(super) fn to_json(recipe: &str, Outdated { pinned, newest, tag, .. }: &Outdated) -> Value {
    json!({ "recipe": recipe, "pinned": pinned, "newest": newest, "tag": tag })
}
