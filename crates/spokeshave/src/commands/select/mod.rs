mod from_provenance;
mod listing;

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use serde_json::{Value, json};
use spokeshave_host::redact;
use spokeshave_index::{Environment, Index, Miss, Offer, rocmroll_entry, rocmroll_notes, select};
use spokeshave_provenance::PublicKey;
use spokeshave_recipe::Problem;
use spokeshave_verify::signing;

use crate::{
    context::Context,
    failure::{self, Exit, Result},
    options::Budget,
    output::{self, say},
    user_machine::{self, InstallOptions, NamedGpu},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Packages, each as NAME or NAME==VERSION, or recipes where several build one package [default: list what fits]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The index's address or folder
    #[arg(long, value_name = "INDEX", env = "SPOKESHAVE_INDEX", hide_env_values = true)]
    index: String,
    /// The interpreter, environment or ComfyUI folder to choose for [default: python on PATH]
    #[arg(long, visible_alias = "for", value_name = "ENV")]
    python: Option<String>,
    /// A target or a card's name [default: this machine's]
    #[arg(long, value_name = "CARD")]
    gpu: Option<NamedGpu>,
    /// Choose, install or build from only a wheel that is signed by this public key
    #[arg(long, value_name = "FILE", requires = "names")]
    key: Option<Utf8PathBuf>,
    /// Install them, with the requirements that are missing, and print JSON. No other package changes
    #[arg(long, requires = "names")]
    install: bool,
    /// Add no requirements
    #[arg(long, requires = "install")]
    no_deps: bool,
    /// `rocmroll` is an entry for ROCmRoll's package profile
    #[arg(long, value_enum, default_value = "text", conflicts_with = "install")]
    format: Format,
    /// If no wheel fits, build one from the nearest wheel's provenance. That runs its recipe and its source's code
    #[arg(long, requires = "names", help_heading = "Building")]
    build: bool,
    /// Where built wheels go [default: dist, in the root]
    #[arg(long, value_name = "DIR", requires = "build", help_heading = "Building")]
    out: Option<Utf8PathBuf>,
    #[command(flatten, next_help_heading = "Building")]
    budget: Budget,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Rocmroll,
}

/// What one name led to.
struct Found {
    /// The wheel, and then those that it must be installed with.
    offers: Vec<Offer>,
    /// The cell as `build` reports it, if the wheel was built here.
    built: Option<Value>,
}

/// One run's index, environment and key.
struct Chooser<'a> {
    args: &'a Args,
    context: &'a Context,
    index: &'a Index,
    environment: &'a Environment,
    key: Option<&'a PublicKey>,
}

pub(super) fn run(args: &Args, mut context: Context) -> Result {
    let memory = args.budget.apply(&mut context.host);
    let (context, host) = (&context, &context.host);
    if args.format == Format::Rocmroll && (args.names.is_empty() || args.build) {
        let help = "give the names of published packages, without `--build`";
        return Err(Problem::new("`--format rocmroll` describes wheels of the index", help).into());
    }
    let key = args.key.as_deref().map(signing::public_key).transpose()?;
    let mut index = Index::open(host, &args.index, &say)?;
    if key.is_some() {
        // No key signs a foreign wheel. Where a package has no other, it stays, for the error to name.
        let own: BTreeSet<String> =
            index.manifest.wheels.iter().filter(|entry| !entry.is_foreign()).map(|entry| entry.name.clone()).collect();
        index.manifest.wheels.retain(|entry| !entry.is_foreign() || !own.contains(&entry.name));
    }
    if index.manifest.wheels.is_empty() {
        let message = format!("there is no index at `{}`", redact(&args.index));
        return Err(Problem::new(message, "give the address of the folder that holds its `manifest.json`").into());
    }
    let mut needs_gpu = args.names.is_empty();
    for name in &args.names {
        needs_gpu |= index.manifest.depends_on_gpu(name)?;
    }
    let mut environment = user_machine::probe(host, args.python.as_deref())?;
    user_machine::choose_gpu(host, &mut environment, args.gpu.as_ref(), needs_gpu);
    let chooser = Chooser { args, context, index: &index, environment: &environment, key: key.as_ref() };
    if args.names.is_empty() {
        return chooser.list();
    }

    // Every choice is made and checked before the first build starts.
    let chosen = args.names.iter().map(|name| chooser.choose(name)).collect::<Result<Vec<_>>>()?;
    let misses: Vec<&Miss> = chosen.iter().filter_map(|one| one.as_ref().err()).collect();
    if !misses.is_empty() && !args.build {
        return Ok(chooser.report_misses(&misses));
    }
    let found = chooser.build_missing(chosen, memory)?;
    chooser.deliver(&found)
}

impl Chooser<'_> {
    fn wants_json(&self) -> bool {
        self.context.json || self.args.install || self.args.format == Format::Json
    }

    fn choose(&self, name: &str) -> Result<std::result::Result<Found, Miss>> {
        let choice = match select(&self.index.manifest, name, self.environment)? {
            Ok(choice) => choice,
            Err(miss) => return Ok(Err(miss)),
        };
        for recipe in &choice.other_recipes {
            say(&format!("note: a wheel of recipe `{recipe}` fits too; give that name to get it"));
        }
        let mut offers = Vec::new();
        for entry in &choice.wheels {
            match &entry.yanked {
                Some(_) if !offers.is_empty() => say(&format!("note: it needs `{}`, which is yanked", entry.file)),
                Some(reason) => say(&format!("note: `{}` is yanked: {reason}", entry.file)),
                None => {}
            }
            if entry.is_foreign() {
                say(&format!("note: `{}` was built elsewhere, so nothing proves what it was built from", entry.file));
            }
            if let Some(key) = self.key {
                self.index.statement_of(&self.context.host, entry, Some(key))?;
                say(&format!("{} is signed by the key {}", entry.file, key.id()));
            }
            offers.push(Offer::listed(self.index, entry)?);
        }
        Ok(Ok(Found { offers, built: None }))
    }

    fn report_misses(&self, misses: &[&Miss]) -> Exit {
        if self.wants_json() {
            let error = failure::to_json(misses[0]);
            output::json(
                &json!({ "environment": self.environment, "miss": misses[0], "misses": misses, "error": error }),
            );
        }
        misses.iter().map(|miss| failure::print(*miss)).min().unwrap_or(Exit::Failed)
    }

    fn deliver(&self, found: &[Found]) -> Result {
        let (host, environment) = (&self.context.host, self.environment);
        let offers: Vec<Offer> = found.iter().flat_map(|one| one.offers.clone()).collect();
        user_machine::warn_of_missing_runtimes(host, &offers, environment);
        let variables = user_machine::runtime_env(&offers);
        if self.args.format == Format::Rocmroll {
            let entry = |offer: &Offer| rocmroll_entry(&self.index.manifest, &offer.entry, &offer.public_address());
            let entries: Vec<Value> = found.iter().flat_map(|one| one.offers.iter().rev()).map(entry).collect();
            offers.iter().flat_map(|offer| rocmroll_notes(&offer.entry)).for_each(|note| say(&format!("note: {note}")));
            // ROCmRoll has no place for them.
            variables.iter().for_each(|(name, value)| say(&format!("note: set {name}={value} where ComfyUI starts")));
            output::json(&if let [only] = entries.as_slice() { only.clone() } else { entries.into() });
        } else if self.wants_json() {
            let wheels: Vec<Value> = found.iter().map(Found::to_json).collect();
            let mut document = if let [only] = wheels.as_slice() { only.clone() } else { json!({}) };
            document["wheels"] = wheels.into();
            (document["runtime_env"], document["environment"]) = (json!(variables), json!(environment));
            if self.args.install {
                let options = InstallOptions { no_deps: self.args.no_deps, offline: false };
                document["installed"] = json!(user_machine::install(host, &offers, environment, options)?);
            }
            output::json(&document);
        } else {
            for offer in &offers {
                output::line(&format!(
                    "{}\n  {}#sha256={}",
                    offer.entry.file,
                    offer.public_address(),
                    offer.entry.sha256
                ));
            }
            variables.iter().for_each(|(name, value)| output::line(&format!("set when it runs: {name}={value}")));
        }
        Ok(Exit::Done)
    }
}

impl Found {
    fn to_json(&self) -> Value {
        let mut all = self.offers.iter().map(describe);
        let mut document = all.next().unwrap_or_default();
        (document["needs"], document["built"]) = (all.collect(), json!(self.built));
        document
    }
}

fn describe(offer: &Offer) -> Value {
    let entry = &offer.entry;
    json!({
        "name": entry.name, "version": entry.version, "file": entry.file, "url": offer.public_address(),
        "sha256": entry.sha256, "recipe": entry.recipe, "requires": entry.requires, "foreign": entry.is_foreign(),
    })
}
