use std::num::NonZeroUsize;

use camino::Utf8PathBuf;
use glob::Pattern;
use miette::{Diagnostic, MietteDiagnostic};
use serde_json::json;
use spokeshave_build::{BuildError, Options, Session, verify_wheel};
use spokeshave_index::{Candidate, Destination, Publication, Report, Snapshot, Yank, publish};
use spokeshave_recipe::{Problem, TorchVersion};
use spokeshave_verify::{Refusal, secrets, signing};

use crate::{
    context::Context,
    failure::{self, Exit, Failure, Result},
    output,
    progress::Silence,
    summary,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder that holds the wheels and their provenance, at any depth
    #[arg(required_unless_present_any = ["yank", "unyank", "keep"])]
    dist: Option<Utf8PathBuf>,
    /// A folder, s3://BUCKET/PREFIX or github://OWNER/REPO
    #[arg(long, value_name = "DEST")]
    to: String,
    /// Publish nothing unless every wheel is signed by this public key
    #[arg(long, value_name = "FILE")]
    key: Option<Utf8PathBuf>,
    /// Also list the wheels that have no provenance, marked as built elsewhere
    #[arg(long, requires = "dist", conflicts_with = "key")]
    foreign: bool,
    /// The torch that those were built with, where they do not say
    #[arg(long, value_name = "V", requires = "foreign")]
    torch: Option<TorchVersion>,
    /// Retire all but the newest N versions of each line of wheels, and delete what an earlier publish retired
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
    /// Withdraw the published wheels whose file name matches. Only an exact pin still installs them
    #[arg(long, value_name = "GLOB")]
    yank: Vec<Pattern>,
    /// Why, for installers to show
    #[arg(long, value_name = "TEXT", requires = "yank")]
    reason: Option<String>,
    /// Take a yank back
    #[arg(long, value_name = "GLOB")]
    unyank: Vec<Pattern>,
    /// Allow an S3 server without conditional writes. Publishers that run at once would lose wheels there
    #[arg(long)]
    sole_publisher: bool,
    /// Add a table of the results to this Markdown file
    #[arg(long, value_name = "FILE")]
    summary: Option<Utf8PathBuf>,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let (host, say) = (&context.host, output::say);
    let mut destination = Destination::open(host, &args.to, &say)?;
    if args.sole_publisher {
        destination.assume_sole_publisher();
    }
    let key = args.key.as_deref().map(signing::public_key).transpose()?;
    let take = if args.foreign { Snapshot::of_any_in } else { Snapshot::of_each_in };
    let snapshots = args.dist.as_ref().map(|dist| take(&host.cwd.join(dist), &destination));
    let session = Session::new(host, Options { offline: true, read_only: true, ..Options::default() }, &Silence);
    let reason = args.reason.as_deref().unwrap_or_default();
    if let Some(what) = secrets::in_published_file(session.confidential(), "--reason", reason.as_bytes()).pop() {
        return Err(Problem::new(what, "give a reason without it, since installers show the reason").into());
    }
    let verified = |snapshot: &Snapshot| -> Result<Candidate> {
        let wheel = &snapshot.copy;
        say(&format!("verifying {}", wheel.file_name().unwrap_or_default()));
        let verification = verify_wheel(&session, &context.catalogue, wheel, None, None, key.as_ref())?;
        if let Some(Refusal { what, cure, .. }) = Refusal::of(&verification.checks) {
            return Err(BuildError::Failed {
                what: format!("`{wheel}`: {what}"),
                cure: format!("nothing was published\n{cure}"),
            }
            .into());
        }
        Ok(snapshot.candidate(key.as_ref(), args.torch.as_ref())?)
    };
    let mut candidates = Vec::new();
    for snapshot in snapshots.transpose()?.unwrap_or_default() {
        candidates.push(verified(&snapshot).map_err(|error| about_the_original(&snapshot, &*error))?);
    }

    let yanks = args
        .yank
        .iter()
        .map(|files| Yank { files: files.clone(), reason: Some(args.reason.clone().unwrap_or_default()) });
    let yanks: Vec<Yank> =
        yanks.chain(args.unyank.iter().map(|files| Yank { files: files.clone(), reason: None })).collect();
    let Publication { reports, retired, deleted, .. } = publish(&destination, &candidates, &yanks, args.keep, &say)?;
    if !retired.is_empty() {
        say("note: the retired wheels are listed no more; the next `publish --keep` deletes any files of theirs");
    }
    let row = |Report { entry, change }: &Report| {
        let status = format!("{change:?}{}", if entry.is_foreign() { ", foreign" } else { "" }).to_lowercase();
        vec![entry.file.clone(), status, format!("simple/{}/", entry.group)]
    };
    let gone = retired.iter().map(|file| (file, "retired")).chain(deleted.iter().map(|file| (file, "deleted")));
    let gone = gone.map(|(file, status)| vec![file.clone(), status.to_owned(), String::new()]);
    let rows: Vec<Vec<String>> = reports.iter().map(row).chain(gone).collect();
    if let Some(file) = &args.summary {
        summary::append(file, "Published", &["Wheel", "Status", "Index"], rows.iter().cloned())?;
    }
    if context.json {
        let wheels = reports.iter().map(|Report { entry, change }| {
            let is_other = |offered: &Candidate| offered.path.file_name() == Some(&entry.file) && *offered.sha256() != entry.sha256;
            json!({ "other_bytes": candidates.iter().any(is_other), "foreign": entry.is_foreign(), "file": entry.file, "status": change, "sha256": entry.sha256, "url": entry.url, "index": format!("simple/{}/", entry.group) })
        });
        output::json(&json!({ "wheels": wheels.collect::<Vec<_>>(), "retired": retired, "deleted": deleted }));
    } else {
        output::table(&["WHEEL", "STATUS", "INDEX"], rows);
    }
    Ok(Exit::Done)
}

/// The path of a snapshot's copy means nothing to the user.
fn about_the_original(snapshot: &Snapshot, error: &dyn Diagnostic) -> Failure {
    let mut told = MietteDiagnostic::new(snapshot.as_original(&failure::message(error)));
    told.code = error.code().map(|code| code.to_string());
    told.help = error.help().map(|help| snapshot.as_original(&help.to_string()));
    Box::new(told)
}
