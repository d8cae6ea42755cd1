//! Tells the products of earlier builds from the files that an author wrote.
//!
//! Only an untracked file can be a product, and a `!` line in `.gitignore` keeps any file.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::listing::Listing;
use crate::walk::start_of;
use crate::{SourceError, paths};

/// Folders that hold nothing of interest, so nobody is told of them.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache";
/// Names that only tools give to a file or folder.
const TOOLS_NAMES: &str = ".eggs .tox .nox _skbuild .pdm-build .py-build-cmake_cache CMakeFiles CMakeCache.txt \
    cmake_install.cmake .ninja_log .ninja_deps autom4te.cache";
/// Files that a tool leaves in a folder of its own: an environment, or the build folder of CMake, Meson or Cargo.
const MARKERS: &str =
    "pyvenv.cfg conda-meta/history CACHEDIR.TAG CMakeCache.txt meson-private/coredata.dat .rustc_info.json";
const PROJECT_FILES: &str = "setup.py setup.cfg pyproject.toml CMakeLists.txt meson.build Makefile Cargo.toml";
/// Starts of the folders that setuptools makes in `build/`, besides `lib`.
const SETUPTOOLS_FOLDERS: [&str; 5] = ["lib.", "temp.", "bdist.", "scripts-", "src."];
/// The extensions of files that show a source to have something to compile.
const COMPILED_FROM: &str = "c cc cpp cxx cu hip m mm s f f90 pyx rs go zig";
/// The extensions of compiled files that are not known by their first bytes.
const COMPILED: &str = "o obj lib dll pyd exe dylib gch pch";

/// The files to keep, and the products to tell the user of. A folder of products is named once, with a `/` at its end.
///
/// A compiled file may be an old product or a library that the build needs. Only its author knows, so it is an error.
pub(super) fn separate<'a>(
    dir: &'a Utf8Path,
    listing: &'a Listing,
) -> Result<(Vec<&'a str>, BTreeSet<String>), SourceError> {
    let with_tracked_files = listing.tracked.iter().flat_map(|path| paths::parents(path)).collect();
    let source = Source { dir, all: listing.paths(), with_tracked_files };
    let folders: BTreeSet<&str> = listing.untracked.iter().flat_map(|path| paths::parents(path)).collect();
    let made: BTreeSet<&str> = folders.into_iter().filter(|folder| source.is_made_by_a_tool(folder)).collect();
    let own_rules = listing.own_rules(dir)?;

    let (mut kept, mut products) = (Vec::from_iter(listing.tracked.iter().map(String::as_str)), BTreeSet::new());
    let mut compiled = Vec::new();
    for path in &listing.untracked {
        let product = match paths::parents(path).find(|folder| made.contains(folder)) {
            _ if paths::parents(path).any(|folder| is_one_of(CACHES, paths::name(folder))) => continue,
            Some(folder) => Some(format!("{folder}/")),
            None => source.is_product(path).then(|| path.clone()),
        };
        if let Some(product) = product.filter(|product| !own_rules.includes_by_name(product)) {
            products.insert(product);
            continue;
        }
        compiled.extend((source.is_compiled(path) && !own_rules.includes_by_name(path)).then_some(path));
        kept.push(path);
    }
    // mypyc and Cython also compile plain Python.
    let compiles =
        kept.iter().any(|path| is_one_of(COMPILED_FROM, &extension(path)) || source.is_makefile_for_code(path));
    let as_python = |path: &str| paths::join(paths::folder(path), &format!("{}.py", stem(path)));
    compiled.retain(|path| compiles || source.all.contains(as_python(path).as_str()));
    compiled.sort();
    match compiled.is_empty() {
        true => Ok((kept, products)),
        false => Err(SourceError::Compiled { dir: dir.to_owned(), paths: compiled.into_iter().cloned().collect() }),
    }
}

struct Source<'a> {
    dir: &'a Utf8Path,
    all: BTreeSet<&'a str>,
    with_tracked_files: BTreeSet<&'a str>,
}

impl Source<'_> {
    fn is_made_by_a_tool(&self, folder: &str) -> bool {
        let (name, parent) = (paths::name(folder), paths::folder(folder));
        let is_setuptools = name == "lib" || SETUPTOOLS_FOLDERS.iter().any(|start| name.starts_with(start));
        // A build inside the source leaves its markers among the author's files.
        let is_authors = || self.with_tracked_files.contains(folder) || self.has(folder, "CMakeLists.txt meson.build");
        is_one_of(TOOLS_NAMES, name)
            || name.starts_with(".mesonpy-")
            // An unpacked sdist comes with this folder, whose list of files decides what its wheel holds.
            || (name.ends_with(".egg-info") && !self.has(parent, "PKG-INFO") && !self.has(paths::folder(parent), "PKG-INFO"))
            || (is_setuptools && self.is_projects_folder(parent, "build"))
            || (self.has(folder, MARKERS) && !is_authors())
    }

    fn is_product(&self, path: &str) -> bool {
        match extension(path).as_str() {
            "whl" | "gz" | "egg" => self.is_projects_folder(paths::folder(path), "dist"),
            "pyc" | "pyo" => self.all.contains(&path[..path.len() - 1]),
            // The makefile that it wrote depends on it.
            _ if paths::name(path) == "config.status" => !self.all.iter().any(|other| {
                paths::below(paths::folder(path), other)
                    .is_some_and(|name| is_one_of("Makefile makefile GNUmakefile", paths::name(name)))
            }),
            _ => is_one_of(TOOLS_NAMES, paths::name(path)),
        }
    }

    /// A manual's makefile, such as the one that Sphinx writes, compiles nothing.
    fn is_makefile_for_code(&self, path: &str) -> bool {
        paths::is_makefile(path)
            && !paths::parents(path)
                .any(|folder| is_one_of("doc docs documentation", &paths::name(folder).to_lowercase()))
            && (!path.contains('/') || !self.has(paths::folder(path), "conf.py source/conf.py"))
    }

    /// An object, library, module or program. `.obj` is also the extension of 3D models, which are text.
    fn is_compiled(&self, path: &str) -> bool {
        let file = self.dir.join(path);
        let start = if file.is_symlink() { Vec::new() } else { start_of(&file) };
        start.starts_with(b"\x7fELF")
            || start.starts_with(b"!<arch>\n/")
            || (is_one_of(COMPILED, &extension(path)) && start.contains(&0))
    }

    /// Whether `folder` has this name, lies beside a project's build file, and is no Python package.
    fn is_projects_folder(&self, folder: &str, name: &str) -> bool {
        paths::name(folder) == name
            && self.has(paths::folder(folder), PROJECT_FILES)
            && !self.has(folder, "__init__.py")
    }

    /// Whether the folder has one of these files, ignored or not.
    fn has(&self, folder: &str, names: &str) -> bool {
        names.split_whitespace().any(|name| self.dir.join(folder).join(name).is_file())
    }
}

fn is_one_of(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn extension(path: &str) -> String {
    Utf8Path::new(path).extension().unwrap_or_default().to_lowercase()
}

/// The file's name up to its first dot.
fn stem(path: &str) -> &str {
    paths::name(path).split('.').next().unwrap_or_default()
}
