use serde_json::json;
use spokeshave_build::{
    LoadedRecipe, Options, Session,
    authoring::{discard_edits, save_patch},
};

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
    progress::Progress,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A few words for the file's name, which also gets the next number
    #[arg(default_value = "edits")]
    name: String,
    /// A recipe's name, or the path of its file
    #[arg(long, short, value_name = "R")]
    recipe: String,
    /// Why the patch is needed. It goes at the top of the file
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Throw the edits away
    #[arg(long, conflicts_with_all = ["name", "message"])]
    discard: bool,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let loaded = LoadedRecipe::open(&context.host, &context.catalogue, &args.recipe)?;
    let progress = Progress::plain();
    let session = Session::new(&context.host, Options::default(), &progress);
    let saved = if args.discard {
        discard_edits(&session, &loaded)?;
        None
    } else {
        Some(save_patch(&session, &loaded, &args.name, args.message.as_deref())?)
    };
    match saved {
        _ if context.json => output::json(&json!({ "patch": saved.map(|path| loaded.catalogue.root.join(path)) })),
        Some(path) => output::line(&format!("Wrote {path}, and listed it in the recipe")),
        None => output::line("Threw the edits away"),
    }
    Ok(Exit::Done)
}
