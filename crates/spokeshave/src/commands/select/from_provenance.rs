//! `select --build`: builds the user's cell from the recipe in another wheel's provenance.

use camino::Utf8Path;
use spokeshave_build::{LoadedRecipe, Options, Product, Session, build, fit_recipe};
use spokeshave_host::redact;
use spokeshave_index::{Entry, Miss};
use spokeshave_provenance::Statement;
use spokeshave_recipe::Problem;

use super::{Chooser, Found};
use crate::{
    building::{offers_of, pinned_graph},
    cell_report,
    failure::Result,
    progress::Progress,
};

impl Chooser<'_> {
    /// A name that cannot be built stops the run before any other is compiled.
    pub(super) fn build_missing(
        &self,
        chosen: Vec<std::result::Result<Found, Miss>>,
        memory: Option<u64>,
    ) -> Result<Vec<Found>> {
        let (host, count) = (&self.context.host, chosen.iter().filter(|one| one.is_err()).count());
        if count == 0 {
            return Ok(chosen.into_iter().flatten().collect());
        }
        let out =
            self.args.out.as_ref().map_or_else(|| self.context.catalogue.root.join("dist"), |out| host.cwd.join(out));
        let progress = Progress::new(host, count);
        let options = Options { memory, ..Options::default() };
        let session = Session::new(host, options, &progress);
        let mut planned = Vec::new();
        for (name, one) in self.args.names.iter().zip(chosen) {
            planned.push(match one {
                Ok(found) => Ok(found),
                Err(miss) => Err(self.recipe_for(&session, &progress, name, &miss)?),
            });
        }
        planned.into_iter().map(|one| one.or_else(|recipe| build_cell(&session, &progress, recipe, &out))).collect()
    }

    /// The nearest wheel's recipe, or else the next that can serve the environment.
    fn recipe_for(&self, session: &Session, progress: &Progress, name: &str, miss: &Miss) -> Result<LoadedRecipe> {
        let (setup, mut refusal) = (self.environment.setup()?, None);
        progress.say(&format!("note: {}", miss.to_string().replace('\n', "\n  ")));
        for entry in self.index.nearest_of_each_recipe(name, self.environment)? {
            let loaded =
                LoadedRecipe::of_provenance(&self.context.catalogue, &self.statement_to_build_from(progress, entry)?)?;
            match fit_recipe(session, &loaded, &setup, &self.environment.executable) {
                Ok(fitted) => return Ok(fitted),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        let all_yanked = || {
            let message = format!("every wheel of `{name}` is yanked or has no provenance, so none is built from");
            Problem::new(message, "wait for a new one, or name another version")
        };
        Err(refusal.map_or_else(|| all_yanked().into(), Into::into))
    }

    fn statement_to_build_from(&self, progress: &Progress, entry: &Entry) -> Result<Statement> {
        let host = &self.context.host;
        let statement = self.index.statement_of(host, entry, self.key)?;
        self.index.refuse_if_yanked(host, &statement, self.environment)?;
        let signature = match self.key {
            Some(key) => format!("it is signed by the key {}", key.id()),
            None => "no signature was checked, for want of `--key`".to_owned(),
        };
        let (recipe, index) = (&statement.inputs().recipe.name, redact(&self.args.index));
        progress.say(&format!(
            "note: taking recipe `{recipe}` from the provenance of `{}` at `{index}`; {signature}",
            entry.file
        ));
        Ok(statement)
    }
}

fn build_cell(session: &Session, progress: &Progress, recipe: LoadedRecipe, out: &Utf8Path) -> Result<Found> {
    let graph = pinned_graph(session, recipe, out, |loaded| Ok(loaded.plans.iter().collect()))?;
    let outcome = build(&graph, &[&graph.recipe().plans[0]], out)?.remove(0);
    let built = Some(cell_report::to_json(&outcome));
    if let Some(log) = outcome.log.as_ref().filter(|_| outcome.result.is_err()) {
        progress.say(&format!("note: the build's log is `{log}`"));
    }
    let offers = match outcome.result? {
        Product::Wheel(delivered) => {
            progress.say(&format!("the wheel is `{}`", delivered.wheel));
            offers_of(&delivered)?
        }
        Product::Shard | Product::Sample => Vec::new(),
    };
    Ok(Found { offers, built })
}
