//! A recipe with all that belongs to it: its toolchain file, cells, lock and patches.

use camino::Utf8Path;
use spokeshave_host::Host;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{CellPlan, Document, Lock, Origin, Problem, Recipe, Toolchain, Version, nearest, plan};
use spokeshave_source::Patch;

use crate::{Catalogue, Result, Session, recorded::Recorded};

#[derive(Clone)]
pub struct Project {
    pub catalogue: Catalogue,
    pub recipe: Recipe,
    pub toolchain: Toolchain,
    /// The toolchain file that `build.host` names.
    pub(crate) host_file: Option<Document>,
    pub plans: Vec<CellPlan>,
    pub lock: Lock,
}

impl Project {
    /// `wanted` is a recipe's name or the path of its file. Nothing is fetched and nothing runs.
    pub fn open(host: &Host, catalogue: &Catalogue, wanted: &str) -> Result<Self> {
        let (catalogue, file) = Self::locate(host, catalogue, wanted)?;
        Self::from_file(catalogue, file)
    }

    /// The recipe's file, and the catalogue that it belongs to.
    pub(crate) fn locate(host: &Host, catalogue: &Catalogue, wanted: &str) -> Result<(Catalogue, Document)> {
        let mut catalogue = catalogue.clone();
        let is_path = wanted.contains(['/', '\\']) || wanted.ends_with(".toml");
        let mut path = format!("recipes/{wanted}.toml");
        if is_path {
            let file = host.cwd.join(wanted);
            let holder = file.parent().filter(|folder| folder.ends_with("recipes")).and_then(Utf8Path::parent);
            if let Some(root) = holder.filter(|_| !catalogue.chosen) {
                catalogue.root = root.to_owned();
            }
            path = file.strip_prefix(&catalogue.root).unwrap_or(&file).to_string();
        }
        let Some(file) = catalogue.document(&path)? else {
            let names = catalogue.names("recipes");
            let help =
                if is_path { "check the path".to_owned() } else { nearest(wanted, names.iter().map(|name| &**name)) };
            return Err(Problem::new(format!("there is no recipe `{wanted}`"), help).into());
        };
        Ok((catalogue, file))
    }

    /// The project that a statement holds. Nothing is read from the root, except a local source.
    pub fn recorded_in(catalogue: &Catalogue, statement: &Statement) -> Result<Self> {
        let catalogue = Catalogue { recorded: Some(Recorded::new(statement)?.into()), ..catalogue.clone() };
        let recipe = &statement.inputs().recipe;
        Self::from_file(catalogue, Document::decode(&format!("recipes/{}.toml", recipe.name), &recipe.bytes()?)?)
    }

    /// The statement that this project came from, if it did.
    pub(crate) fn recorded(&self) -> Option<&Statement> {
        self.catalogue.recorded.as_ref()?.statements.get(&self.recipe.name)
    }

    /// The cell of the statement that this project came from.
    pub fn recorded_plan(&self) -> Result<&CellPlan> {
        let cell = self.recorded().map(|statement| &statement.inputs().cell);
        let found = self.plans.iter().find(|plan| Some(&plan.cell) == cell);
        Ok(found.ok_or_else(|| {
            Problem::new("the provenance's recipe does not have its cell", "fetch the provenance again")
        })?)
    }

    pub(crate) fn from_file(catalogue: Catalogue, file: Document) -> Result<Self> {
        let name = Utf8Path::new(&file.name).file_stem().unwrap_or_default().to_owned();
        let recipe = Recipe::parse(&name, file)?;
        let mut toolchain = Toolchain::parse(catalogue.toolchain(&recipe.file, &recipe.build.toolchain)?)?;
        let host_file =
            recipe.build.host.is_some().then(|| catalogue.document("toolchains/manylinux.toml")).transpose()?.flatten();
        if let Some(file) = &host_file {
            toolchain.conda = Toolchain::parse(file.clone())?.conda;
        }
        let plans = plan(&recipe, &toolchain)?;
        let mut project = Self { catalogue, recipe, toolchain, host_file, plans, lock: Lock::default() };
        project.lock = project.read_lock()?;
        Ok(project)
    }

    /// Writes a file of the project. A built-in recipe is first copied into the root.
    pub(crate) fn write(&self, session: &Session, path: &str, bytes: &[u8]) -> Result<()> {
        let Self { catalogue, recipe, .. } = self;
        if !catalogue.root.join(&recipe.file.name).exists() {
            catalogue.adopt(&recipe.name)?;
            session.note(&format!("copied the built-in recipe to `{}`", catalogue.root.join(&recipe.file.name)));
        }
        catalogue.write(path, bytes)
    }

    pub(crate) fn lock_path(&self) -> String {
        Utf8Path::new(&self.recipe.file.name).with_extension("lock").into_string()
    }

    pub(crate) fn read_lock(&self) -> Result<Lock> {
        // The built-in lock changes with each release, so it must not stand in for the lock of a user's own recipe.
        let is_local = |path: &str| self.catalogue.root.join(path).exists();
        if is_local(&self.recipe.file.name) && !is_local(&self.lock_path()) {
            return Ok(Lock::default());
        }
        Ok(self.catalogue.document(&self.lock_path())?.map(|file| Lock::parse(&file)).transpose()?.unwrap_or_default())
    }

    /// Whether the source's digest and every cell's lock are written down.
    pub fn is_locked(&self) -> bool {
        !matches!(self.recipe.source.origin, Origin::Git { tree_sha256: None, .. })
            && self.plans.iter().all(|plan| self.lock.cells.contains_key(&plan.cell.id))
    }

    /// The version of a cell's wheel. A torch series stays a series until the cell is locked.
    pub fn version(&self, plan: &CellPlan) -> Result<Version> {
        let locked = self.lock.cells.get(&plan.cell.id).and_then(|lock| lock.torch());
        let current = locked.filter(|locked| plan.cell.torch.as_ref().is_some_and(|wanted| wanted.covers(locked)));
        Ok(plan.version(current.as_ref())?)
    }

    pub(crate) fn gpu_test(&self, plan: &CellPlan) -> Result<Option<Document>> {
        let Some(name) = &plan.verify.gpu_test else { return Ok(None) };
        let path = Utf8Path::new(&self.recipe.file.name).with_file_name(name).as_str().replace('\\', "/");
        let missing = || {
            self.recipe.file.problem(
                &["verify", "gpu-test"],
                format!("`{path}` does not exist"),
                "put the script beside the recipe",
            )
        };
        Ok(Some(self.catalogue.document(&path)?.ok_or_else(missing)?))
    }

    pub(crate) fn patches(&self, plan: &CellPlan) -> Result<Vec<Patch>> {
        plan.source.patches.iter().map(|name| self.catalogue.patch(&self.recipe.file, name)).collect()
    }
}
