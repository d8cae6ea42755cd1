use camino::Utf8PathBuf;
use serde_json::json;
use spokeshave_build::{Options, Session, reproduce_wheel};
use spokeshave_verify::{PublishedWheel, signing};
use spokeshave_wheel::Verdict;

use super::diff;
use crate::{
    context::Context,
    failure::Result,
    options::{Budget, InputOptions},
    output,
    progress::Progress,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A path or URL, with the provenance beside it. The source's build code is run
    wheel: String,
    /// Run nothing unless the provenance is signed by this public key
    #[arg(long, value_name = "FILE")]
    key: Option<Utf8PathBuf>,
    /// Go on with this machine's Python, compiler and SDK where the recorded ones are missing
    #[arg(long)]
    any_toolchain: bool,
    /// Keep the rebuilt wheel here [default: in the store, and only if it differs]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    inputs: InputOptions,
}

pub(super) fn run(args: &Args, mut context: Context) -> Result {
    let (options, _vendored) = args.inputs.options(&mut context)?;
    let memory = args.budget.apply(&mut context.host);
    let host = &context.host;
    let key = args.key.as_deref().map(signing::public_key).transpose()?;
    let published = PublishedWheel::open(host, &args.wheel, key.as_ref())?;
    let scratch = host.store.temp_dir()?;
    let reproduction = {
        let progress = Progress::new(host, 1);
        let any_toolchain = args.any_toolchain;
        let session = Session::new(
            host,
            Options { no_cache: true, read_only: true, any_toolchain, memory, ..options },
            &progress,
        );
        reproduce_wheel(&session, &context.catalogue, &published, scratch.path())?
    };

    let differs = reproduction.comparison.verdict != Verdict::Identical;
    let folder = args.out.as_ref().map(|out| host.cwd.join(out)).or(differs.then(|| host.store.root().join("rebuilt")));
    let kept = folder.map(|folder| reproduction.copy_to(&folder, &published.wheel)).transpose()?;
    if context.json {
        let mut document = diff::to_json(&reproduction.comparison);
        document["sha256"] = json!(published.statement.wheel_sha256());
        let statement = &published.statement;
        document["disagreement"] = json!(statement.disagreement(&statement.resolution()?));
        document["rebuilt"] = json!({ "sha256": reproduction.sha256, "wheel": kept });
        output::json(&document);
    } else {
        diff::print(&reproduction.comparison);
        kept.iter().for_each(|wheel| output::line(&format!("The rebuilt wheel is {wheel}")));
    }
    Ok(diff::exit(&reproduction.comparison))
}
