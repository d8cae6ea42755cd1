//! Loads a recipe with the files that belong to it.

use camino::Utf8Path;
use spokeshave_host::Host;
use spokeshave_provenance::Statement;
use spokeshave_recipe::{
    Cell, CellLock, CellPlan, Document, Lock, Os, Problem, PythonVersion, Recipe, RecipeText, Rules, Toolchain,
    UserSetup, Version, nearest,
};
use spokeshave_source::Patch;

use super::{files::Catalogue, planning::plan_cells};
use crate::session::{Result, Session};

/// A recipe as it was read from a catalogue, with its toolchain file, its cells and its lock.
#[derive(Clone)]
pub struct LoadedRecipe {
    pub catalogue: Catalogue,
    pub(crate) rules: &'static Rules,
    pub recipe: Recipe,
    pub toolchain: Toolchain,
    /// The toolchain file that `build.host` names.
    pub(crate) host_file: Option<Document>,
    /// Never empty.
    pub plans: Vec<CellPlan>,
    pub lock: Lock,
    /// Set when `plans` is just the cell for one user. No file of the recipe is then written.
    pub(crate) fitted: Option<Fitted>,
}

/// How a recipe was narrowed to the cell for a user's environment.
#[derive(Clone)]
pub(crate) struct Fitted {
    /// Its `gpu` is the target that was chosen for the card, which the recipes of `build.wheels` must share.
    pub(crate) setup: UserSetup,
    /// Whether the recipe's text had to change, since its matrix lacks the cell.
    pub(crate) is_edited: bool,
}

impl LoadedRecipe {
    /// `wanted` is a recipe's name or the path of its file. Nothing is fetched and nothing runs.
    pub fn open(host: &Host, catalogue: &Catalogue, wanted: &str) -> Result<Self> {
        let (catalogue, file) = Self::locate(host, catalogue, wanted)?;
        Self::from_file(catalogue, file)
    }

    /// The recipe in a statement, to build another cell from. Nothing is read from the root, except a local source.
    pub fn of_provenance(catalogue: &Catalogue, statement: &Statement) -> Result<Self> {
        // This refuses a statement that is malformed, or is from a later release.
        statement.resolution()?;
        Self::from_text(catalogue.for_new_cell_of(statement), statement.recipe_text()?)
    }

    /// The same recipe with another text. A fitted one keeps only its cell.
    pub(crate) fn with_text(&self, text: RecipeText) -> Result<Self> {
        let loaded = Self::from_text(self.catalogue.clone(), text)?;
        Ok(match &self.fitted {
            Some(fitted) => loaded.narrowed(&self.plans[0].cell, fitted.clone()),
            None => loaded,
        })
    }

    /// `cell` must be in the matrix.
    pub(crate) fn narrowed(mut self, cell: &Cell, fitted: Fitted) -> Self {
        self.plans.retain(|plan| plan.cell == *cell);
        Self { fitted: Some(fitted), ..self }
    }

    /// Whether a missing digest or lock is written into the recipe's files.
    pub(crate) fn is_writable(&self, session: &Session) -> bool {
        !session.options.read_only && self.fitted.is_none()
    }

    /// A fitted cell can use only a lock that has the user's own torch. An index may answer a version without a
    /// label with a build that has one.
    pub(crate) fn can_use(&self, plan: &CellPlan, lock: &CellLock) -> bool {
        let Some(Fitted { setup, .. }) = &self.fitted else { return true };
        plan.cell.torch.is_none() || lock.torch().as_ref() == setup.torch.as_ref().map(|(torch, _)| torch)
    }

    /// The commit of the repository that holds the recipe, unless the text that is built is another.
    pub(crate) fn commit(&self) -> Option<String> {
        let is_other_text =
            self.catalogue.statement().is_some() || self.fitted.as_ref().is_some_and(|fitted| fitted.is_edited);
        let commit_of = |file: &Document| spokeshave_source::head_commit(&self.catalogue.root.join(&file.name));
        // An extended file that the root lacks is a built-in one, which no commit of the root could hold.
        let mut extended =
            self.recipe.text.extended().iter().filter(|file| self.catalogue.root.join(&file.name).exists());
        commit_of(self.recipe.text.own()).filter(|_| !is_other_text && extended.all(|file| commit_of(file).is_some()))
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

    pub(crate) fn from_file(catalogue: Catalogue, file: Document) -> Result<Self> {
        let text = catalogue.recipe_text(file)?;
        Self::from_text(catalogue, text)
    }

    pub(crate) fn from_text(catalogue: Catalogue, text: RecipeText) -> Result<Self> {
        let name = Utf8Path::new(&text.own().name).file_stem().unwrap_or_default().to_owned();
        let rules = catalogue.rules()?;
        let recipe = Recipe::parse(rules, &name, text)?;
        let toolchain_file = catalogue.toolchain(&recipe.text, &recipe.build.toolchain)?;
        let host_file =
            recipe.build.host.is_some().then(|| catalogue.document("toolchains/manylinux.toml")).transpose()?.flatten();
        let (toolchain, plans) = plan_cells(rules, &recipe, toolchain_file, host_file.clone())?;
        let mut loaded =
            Self { catalogue, rules, recipe, toolchain, host_file, plans, lock: Lock::default(), fitted: None };
        loaded.lock = loaded.read_lock()?;
        Ok(loaded)
    }

    /// A problem that points at `build.wheels`.
    pub(crate) fn wheels_problem(&self, message: String, help: &str) -> Problem {
        self.recipe.text.problem(&["build", "wheels"], message, help)
    }

    pub(crate) fn newest_python(&self) -> PythonVersion {
        self.plans.iter().map(|plan| plan.cell.python).fold(self.plans[0].cell.python, Ord::max)
    }

    /// A cell that this machine can build, or else the first.
    pub(crate) fn native_or_first_plan(&self) -> &CellPlan {
        self.plans.iter().find(|plan| plan.cell.os == Os::NATIVE).unwrap_or(&self.plans[0])
    }

    /// Writes a file of the recipe. A built-in recipe is first copied into the root.
    pub(crate) fn write(&self, session: &Session, path: &str, bytes: &[u8]) -> Result<()> {
        let Self { catalogue, recipe, .. } = self;
        if let Some(copied) = catalogue.adopt(&recipe.text, path)?.last() {
            session.note(&format!("copied the built-in recipe to `{}`", catalogue.root.join(copied)));
        }
        catalogue.write(path, bytes)
    }

    /// Writes those files of `text` that differ from the recipe's, and returns their names.
    pub(crate) fn write_text(&self, session: &Session, text: &RecipeText) -> Result<String> {
        let changed: Vec<&Document> =
            text.files().iter().filter(|file| !self.recipe.text.files().contains(file)).collect();
        changed.iter().try_for_each(|file| self.write(session, &file.name, file.text.as_bytes()))?;
        Ok(changed.iter().map(|file| file.name.as_str()).collect::<Vec<_>>().join("` and `"))
    }

    pub(crate) fn lock_path(&self) -> String {
        Utf8Path::new(&self.recipe.text.own().name).with_extension("lock").into_string()
    }

    pub(crate) fn read_lock(&self) -> Result<Lock> {
        // The built-in lock changes with each release, so it must not stand in for the lock of a user's own recipe.
        let is_local = |path: &str| self.catalogue.root.join(path).exists();
        if self.catalogue.statement().is_none()
            && is_local(&self.recipe.text.own().name)
            && !is_local(&self.lock_path())
        {
            return Ok(Lock::default());
        }
        Ok(self.catalogue.document(&self.lock_path())?.map(|file| Lock::parse(&file)).transpose()?.unwrap_or_default())
    }

    /// Whether the source's digest and every cell's lock are written down.
    pub fn is_locked(&self) -> bool {
        !self.recipe.lacks_pins() && self.plans.iter().all(|plan| self.lock.cells.contains_key(&plan.cell.id))
    }

    /// The version of a cell's wheel. A torch series stays a series until the cell is locked.
    pub fn version(&self, plan: &CellPlan) -> Result<Version> {
        let locked = self.lock.cells.get(&plan.cell.id).and_then(|lock| lock.torch());
        let current = locked.filter(|locked| plan.cell.torch.as_ref().is_some_and(|wanted| wanted.covers(locked)));
        Ok(plan.version(current.as_ref())?)
    }

    pub(crate) fn gpu_test(&self, plan: &CellPlan) -> Result<Option<Document>> {
        let Some(name) = &plan.verify.gpu_test else { return Ok(None) };
        let path = Utf8Path::new(&self.recipe.text.own().name).with_file_name(name).as_str().replace('\\', "/");
        let missing = || {
            let (message, help) = (format!("`{path}` does not exist"), "put the script beside the recipe");
            self.catalogue.missing_file(&path, self.recipe.text.problem(&["verify", "gpu-test"], message, help))
        };
        Ok(Some(self.catalogue.document(&path)?.ok_or_else(missing)?))
    }

    pub(crate) fn patches(&self, plan: &CellPlan) -> Result<Vec<Patch>> {
        plan.source.patches.iter().map(|name| self.catalogue.patch(&self.recipe.text, name)).collect()
    }
}
