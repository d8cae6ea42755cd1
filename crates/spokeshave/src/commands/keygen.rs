use camino::Utf8PathBuf;
use serde_json::json;
use spokeshave_verify::signing;

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Writes NAME.key and NAME.pub
    #[arg(long, value_name = "NAME")]
    out: Utf8PathBuf,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let [private, public] = signing::generate(&context.host, &context.host.cwd.join(&args.out))?;
    if context.json {
        output::json(&json!({ "key": private, "pub": public }));
    } else {
        output::line(&format!("{private}: keep this secret, as it has no password\n{public}: publish this"));
    }
    Ok(Exit::Done)
}
