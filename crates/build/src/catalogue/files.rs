//! Recipes, locks, patches and toolchain files: the root's own, or else the ones built into the program.

use std::{collections::BTreeSet, io::ErrorKind, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, files};
use spokeshave_provenance::Statement;
use spokeshave_recipe::{Document, Problem, RecipeText, Rules, nearest};
use spokeshave_source::Patch;

use super::recorded;
use crate::session::Result;

const BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/catalogue.rs"));

/// The toolchain files of each release, in a folder named after it.
const RELEASED_TOOLCHAINS: &str = "crates/build/released-toolchains/";

/// Where recipes and their files are read from: a root folder, with the built-in files behind it.
#[derive(Debug, Clone)]
pub struct Catalogue {
    pub root: Utf8PathBuf,
    /// The root came from `--root`, so a recipe's own place does not change it.
    pub(crate) chosen: bool,
    /// Its files take the place of all others.
    statement: Option<Arc<Statement>>,
    /// The statement's recipe is to build a new cell, so the statement's rules no longer hold.
    is_for_new_cell: bool,
}

impl Catalogue {
    /// The chosen root, or the nearest folder upwards that holds `recipes/`, or the current one.
    pub fn find(host: &Host, chosen: Option<&Utf8Path>) -> Self {
        let nearest =
            || host.cwd.ancestors().find(|folder| folder.join("recipes").is_dir()).unwrap_or(&host.cwd).to_owned();
        Self {
            root: chosen.map_or_else(nearest, |root| host.cwd.join(root)),
            chosen: chosen.is_some(),
            statement: None,
            is_for_new_cell: false,
        }
    }

    pub(crate) fn of_statement(&self, statement: &Statement) -> Self {
        Self { statement: Some(statement.clone().into()), ..self.clone() }
    }

    /// The files of a statement, to build another cell from under the newest rules.
    pub(crate) fn for_new_cell_of(&self, statement: &Statement) -> Self {
        Self { is_for_new_cell: true, ..self.of_statement(statement) }
    }

    pub(crate) fn statement(&self) -> Option<&Statement> {
        self.statement.as_deref()
    }

    /// The statement that a recipe came from, if it did.
    pub(crate) fn statement_of(&self, recipe: &str) -> Option<&Statement> {
        recorded::of_recipe(self.statement()?, recipe)
    }

    /// The rules that its recipes are read and built under.
    pub(crate) fn rules(&self) -> Result<&'static Rules> {
        Ok(self.statement().filter(|_| !self.is_for_new_cell).map_or(Ok(Rules::NEWEST), Statement::rules)?)
    }

    /// Every version of a toolchain file that spokeshave has shipped, today's included.
    pub(crate) fn shipped_versions(path: &str) -> Vec<Document> {
        let file_name = Utf8Path::new(path).file_name();
        let is_version = |name: &str| {
            name == path || (name.starts_with(RELEASED_TOOLCHAINS) && Utf8Path::new(name).file_name() == file_name)
        };
        let versions = BUILT_IN.iter().filter(|(name, _)| is_version(name));
        versions.filter_map(|(_, bytes)| Document::decode(path, bytes).ok()).collect()
    }

    /// The root, if it came from `--root`, which a suggested command must then repeat.
    pub fn chosen_root(&self) -> Option<&Utf8Path> {
        self.chosen.then_some(&self.root)
    }

    /// The names of the `.toml` files in `recipes` or `toolchains`.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let local = self.root.join(folder).read_dir_utf8().into_iter().flatten().flatten();
        let local = local.map(|entry| entry.file_name().to_owned());
        let built_in = BUILT_IN.iter().map(|(path, _)| *path);
        let built_in = built_in.filter_map(|path| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned()));
        let built_in = built_in.filter(|name| !name.contains('/'));
        let names: BTreeSet<String> =
            local.chain(built_in).filter_map(|file| Some(file.strip_suffix(".toml")?.to_owned())).collect();
        names.into_iter().collect()
    }

    /// The root's own recipes, or the built-in ones where it has none.
    pub fn own_recipes(&self) -> Vec<String> {
        let all = self.names("recipes");
        let own: Vec<String> = all.iter().filter(|name| self.is_own(name)).cloned().collect();
        if own.is_empty() { all } else { own }
    }

    /// Whether the root has a recipe of this name.
    pub fn is_own(&self, recipe: &str) -> bool {
        self.root.join(format!("recipes/{recipe}.toml")).exists()
    }

    /// `path` is relative to the root, or absolute.
    pub(crate) fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if let Some(statement) = &self.statement {
            return Ok(recorded::read(statement, path)?.map(|bytes| self.upgraded(path, bytes)));
        }
        match files::read_up_to(self.root.join(path), Document::MAX_BYTES) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Ok(BUILT_IN.iter().find(|(name, _)| *name == path).map(|(_, bytes)| bytes.to_vec()))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A new cell gets today's version of a toolchain file that an earlier release shipped, which knows today's channels.
    fn upgraded(&self, path: &str, recorded: Vec<u8>) -> Vec<u8> {
        let is_shipped = || Self::shipped_versions(path).iter().any(|file| file.text.as_bytes() == recorded);
        let may_change = self.is_for_new_cell && path.starts_with("toolchains/") && is_shipped();
        BUILT_IN.iter().find(|(name, _)| may_change && *name == path).map_or(recorded, |(_, today)| today.to_vec())
    }

    pub(crate) fn document(&self, path: &str) -> Result<Option<Document>> {
        Ok(self.read(path)?.map(|bytes| Document::decode(path, &bytes)).transpose()?)
    }

    /// A recipe's file, with those that it extends.
    pub(crate) fn recipe_text(&self, own: Document) -> Result<RecipeText> {
        RecipeText::gather(own, &|path| self.document(path))
    }

    /// The toolchain file that a recipe names.
    pub(crate) fn toolchain(&self, recipe: &RecipeText, wanted: &str) -> Result<Document> {
        let names = self.names("toolchains");
        let is_known = self.statement.is_some() || names.iter().any(|name| name == wanted);
        let found = is_known.then(|| self.document(&format!("toolchains/{wanted}.toml"))).transpose()?.flatten();
        Ok(found.ok_or_else(|| {
            let help = nearest(wanted, names.iter().map(String::as_str));
            recipe.problem(&["build", "toolchain"], format!("there is no toolchain `{wanted}`"), help)
        })?)
    }

    /// A patch that a recipe names.
    pub(crate) fn patch(&self, recipe: &RecipeText, name: &str) -> Result<Patch> {
        let path = recipe.patch_path(name);
        let bytes = self.read(&path)?.ok_or_else(|| -> Problem {
            let help = "put the file there, or take it off the list";
            let message = format!("the patch `{path}` does not exist");
            self.missing_file(&path, recipe.patch_problem(name, message, help))
        })?;
        Ok(Patch::parse(name, &bytes)?)
    }

    /// The error for a file that a recipe names and that is not there. It is `usual`, unless the recipe came from
    /// another cell's provenance, which holds only that cell's files.
    pub(super) fn missing_file(&self, path: &str, usual: Problem) -> Problem {
        if !self.is_for_new_cell {
            return usual;
        }
        Problem::new(
            format!("your cell needs `{path}`, which the provenance of the other cell does not hold"),
            "ask the publisher for your cell, or for the recipe's files to use with `build --for`",
        )
    }

    /// A local repository is named relative to the root, like a `path` source.
    pub(crate) fn git_address(&self, url: &str) -> String {
        let local = self.root.join(url.replace('\\', "/"));
        if !url.contains(':') && local.exists() { local.into_string() } else { url.to_owned() }
    }

    pub(crate) fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let file = self.root.join(path);
        files::sweep_partial_files(file.parent().unwrap_or(&self.root));
        Ok(files::write_atomic(file, bytes)?)
    }

    /// Copies a recipe's built-in files into the root, with their locks and patches, so that its pins can be written
    /// and no upgrade changes it. Returns the copied files of `text`. Another recipe that it extends would become one of
    /// the root's own, and so is copied only if it is the file that is `written`.
    pub(crate) fn adopt<'t>(&self, text: &'t RecipeText, written: &str) -> Result<Vec<&'t str>> {
        let is_absent = |path: &str| !self.root.join(path).exists();
        let is_other_recipe =
            |name: &str| name.matches('/').count() == 1 && ![written, &text.own().name].contains(&name);
        let built_in: Vec<&Document> =
            text.files().iter().filter(|file| is_absent(&file.name) && !is_other_recipe(&file.name)).collect();
        let belongs_to = |file: &Document, path: &str| {
            // The recipes of one package share a GPU test.
            let is_named = |name: &str| file.text.contains(&format!("\"{name}\""));
            path.starts_with(file.name.trim_end_matches("toml"))
                || path.starts_with(&format!("{}/", text.patch_folder(file)))
                || path.strip_prefix("recipes/").is_some_and(is_named)
        };
        for (path, bytes) in BUILT_IN {
            if built_in.iter().any(|file| belongs_to(file, path)) && is_absent(path) {
                self.write(path, bytes)?;
            }
        }
        Ok(built_in.into_iter().map(|file| file.name.as_str()).filter(|path| !is_absent(path)).collect())
    }
}
