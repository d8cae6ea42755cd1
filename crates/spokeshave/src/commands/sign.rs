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
    /// Wheels, each with its provenance beside it
    #[arg(required = true, value_name = "WHEEL")]
    wheels: Vec<Utf8PathBuf>,
    /// A private key from `keygen`
    #[arg(long, value_name = "FILE")]
    key: Utf8PathBuf,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let key = signing::private_key(&context.host, &args.key)?;
    let bundles = args
        .wheels
        .iter()
        .map(|wheel| signing::sign(&context.host, wheel, &key))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    if context.json {
        output::json(&json!({ "bundles": bundles }));
    } else {
        bundles.iter().for_each(|bundle| output::line(bundle.as_str()));
    }
    Ok(Exit::Done)
}
