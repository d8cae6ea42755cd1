//! Names of release 0.1.0, kept so that programs written against it still compile and work.
#![expect(deprecated, reason = "the old names are written in terms of each other")]

use std::ops::Deref;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::Host;
use spokeshave_provenance::{PublicKey, Statement};
use spokeshave_recipe::{CellLock, CellPlan, Check, Problem, Sha256};
use spokeshave_source::Fetched;
use spokeshave_verify::{PublishedWheel, Refusal};

use crate::{
    BuildError, Catalogue, CompileReport, LoadedRecipe, Manifest, RecipeGraph, Relock, Reproduction, Session,
    Verification, resolve::SourceCache, session::Result,
};

#[deprecated(note = "use `LoadedRecipe`")]
pub type Project = LoadedRecipe;

#[deprecated(note = "use `CompileReport`")]
pub type Unit = CompileReport;

impl LoadedRecipe {
    /// The recipe that a statement holds. Nothing is read from the root, except a local source.
    #[deprecated(note = "use `reproduce_wheel` or `vendor_wheel`, which read the statement themselves")]
    pub fn recorded_in(catalogue: &Catalogue, statement: &Statement) -> Result<Self> {
        Self::from_text(catalogue.of_statement(statement), statement.recipe_text()?)
    }

    /// The cell of the statement that this recipe came from.
    #[deprecated(note = "use `Statement::resolution`")]
    pub fn recorded_plan(&self) -> Result<&CellPlan> {
        let id = self.catalogue.statement().map(|statement| &statement.inputs().cell.id);
        let found = self.plans.iter().find(|plan| Some(&plan.cell.id) == id);
        let absent = || Problem::new("the provenance's recipe does not have its cell", "fetch the provenance again");
        Ok(found.ok_or_else(absent)?)
    }
}

/// It dereferences to a [`RecipeGraph`], so every function that takes one takes this too.
#[deprecated(note = "use `RecipeGraph`")]
pub struct Pins<'a> {
    pub project: LoadedRecipe,
    graph: RecipeGraph<'a>,
}

impl<'a> Pins<'a> {
    /// Writes a git source's tree digest into the recipe, if it lacks one.
    pub fn new(session: &'a Session<'a>, project: LoadedRecipe, out: Option<Utf8PathBuf>) -> Result<Self> {
        let mut graph = RecipeGraph::new(session, project, out.as_deref()).with_tree_digests()?;
        if let Some(statement) = graph.recipe().catalogue.statement() {
            let plan = statement.resolution()?.plan;
            graph.source =
                SourceCache::of_statement(session, &graph.recipe().catalogue, statement, &plan, out.as_deref())?;
        }
        Ok(Self { project: graph.recipe().clone(), graph })
    }

    pub fn source(&self) -> Result<&Fetched> {
        self.graph.source.get()
    }

    pub fn lock(&self, plan: &CellPlan, relock: Relock) -> Result<(CellLock, bool)> {
        match self.project.catalogue.statement() {
            Some(statement) => Ok((statement.inputs().lock.clone(), false)),
            None => self.graph.lock(plan, relock),
        }
    }

    pub fn first_with_python<'p>(&self, plans: &[&'p CellPlan]) -> Result<&'p CellPlan> {
        self.graph.session.first_with_python(plans)
    }

    pub fn inputs_digest(&self, plan: &CellPlan) -> Result<Option<Sha256>> {
        Ok(self.graph.inputs_digests(plan)?.into_iter().next())
    }
}

impl<'a> Deref for Pins<'a> {
    type Target = RecipeGraph<'a>;

    fn deref(&self) -> &Self::Target {
        &self.graph
    }
}

#[deprecated(note = "use `spokeshave_verify::PublishedWheel`")]
pub struct Published {
    pub wheel: Utf8PathBuf,
    pub statement: Statement,
    opened: PublishedWheel,
}

impl Published {
    pub fn open(host: &Host, location: &str, key: Option<&PublicKey>) -> Result<Self> {
        let opened = PublishedWheel::open(host, location, key)?;
        Ok(Self { wheel: opened.wheel.clone(), statement: opened.statement.clone(), opened })
    }
}

impl Reproduction {
    #[deprecated(note = "use `Reproduction::copy_to`")]
    pub fn keep_in(&self, folder: &Utf8Path, published: &Published) -> Result<Utf8PathBuf> {
        self.copy_to(folder, &published.wheel)
    }
}

#[deprecated(note = "use `reproduce_wheel`")]
pub fn reproduce(pins: &Pins, published: &Published, out: &Utf8Path) -> Result<Reproduction> {
    crate::reproduce_wheel(pins.session, &pins.project.catalogue, &published.opened, out)
}

#[deprecated(note = "use `vendor_cells` or `vendor_wheel`")]
pub fn vendor(pins: &Pins, plans: &[&CellPlan], out: &Utf8Path) -> Result<Manifest> {
    match pins.project.catalogue.statement() {
        Some(statement) => crate::vendor_wheel(pins.session, &pins.project.catalogue, statement, out),
        None => crate::vendor_cells(pins, plans, out),
    }
}

#[deprecated(note = "use `verify_wheel`")]
pub fn verify(
    session: &Session,
    catalogue: &Catalogue,
    path: &Utf8Path,
    recipe: Option<(&Pins, Vec<&CellPlan>)>,
    python: Option<&Utf8Path>,
    key: Option<&PublicKey>,
) -> Result<Verification> {
    crate::verify_wheel(session, catalogue, path, recipe.map(|(pins, cells)| (&pins.graph, cells)), python, key)
}

#[deprecated(note = "use `spokeshave_verify::verify_installed`")]
pub fn verify_installed(host: &Host, python: &Utf8Path, name: &str) -> Result<Verification> {
    Ok(spokeshave_verify::verify_installed(host, python, name)?)
}

#[deprecated(note = "use `spokeshave_verify::Refusal`")]
pub fn refusal(checks: &[Check]) -> Option<BuildError> {
    Refusal::of(checks).map(Into::into)
}

#[deprecated(note = "use `spokeshave_verify::signing`")]
pub mod keys {
    use spokeshave_provenance::PrivateKey;
    use spokeshave_verify::signing;

    use super::{Host, PublicKey, Result, Utf8Path, Utf8PathBuf};

    pub fn private_key(path: &Utf8Path) -> Result<PrivateKey> {
        Ok(signing::private_key(path)?)
    }

    pub fn public_key(path: &Utf8Path) -> Result<PublicKey> {
        Ok(signing::public_key(path)?)
    }

    pub fn generate(name: &Utf8Path) -> Result<[Utf8PathBuf; 2]> {
        Ok(signing::generate(name)?)
    }

    pub fn sign(host: &Host, wheel: &Utf8Path, key: &PrivateKey) -> Result<Utf8PathBuf> {
        Ok(signing::sign(host, wheel, key)?)
    }
}

#[deprecated(note = "use the crate `spokeshave_shim`")]
pub mod shim {
    use spokeshave_shim::ShimError;
    pub use spokeshave_shim::protocol::Setback;

    use super::{BuildError, Host, Result, Utf8Path};

    pub struct Shim(spokeshave_shim::Shim);

    impl Shim {
        pub fn detect(exe: &Utf8Path) -> Option<Self> {
            spokeshave_shim::Shim::detect(exe).map(Self)
        }

        pub fn run(&self, host: &Host, args: &[String]) -> Result<i32> {
            self.0
                .run(&spokeshave_host::Launch { args: args.to_vec(), env: host.env.clone(), cwd: host.cwd.clone() })
                .map_err(|error| match error {
                    ShimError::Host(error) => error.into(),
                    ShimError::NoCompiler { .. } => {
                        BuildError::missing(error.to_string(), crate::session::help_of(&error))
                    }
                })
        }
    }
}
