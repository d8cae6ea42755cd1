//! Tells the products of earlier builds from the files that an author wrote.
//!
//! A build's files all get one date, so its tools would take an old product for current, and pack it. A tracked file
//! counts only while what it is generated from has uncommitted edits. A `!` line in `.gitignore` keeps any file.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use camino::Utf8Path;
use spokeshave_host::files;

use super::listing::Listing;
use crate::gitignore::Ignores;
use crate::{SourceError, paths};

/// Folders that hold nothing of interest, so nobody is told of them.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache";
/// Names that only tools give to a file or folder.
const TOOLS_NAMES: &str = ".eggs .tox .nox _skbuild .pdm-build .py-build-cmake_cache CMakeFiles CMakeCache.txt \
    cmake_install.cmake .ninja_log .ninja_deps autom4te.cache config.status .deps .libs";
/// Files that a tool leaves in a folder of its own: an environment, or the build folder of CMake, Meson or Cargo.
const MARKERS: &str =
    "pyvenv.cfg conda-meta/history CACHEDIR.TAG CMakeCache.txt meson-private/coredata.dat .rustc_info.json";
const PROJECT_FILES: &str = "setup.py setup.cfg pyproject.toml CMakeLists.txt meson.build Makefile Cargo.toml";
/// Starts of the folders that setuptools makes in `build/`, besides `lib`.
const SETUPTOOLS_FOLDERS: [&str; 5] = ["lib.", "temp.", "bdist.", "scripts-", "src."];
/// Extensions of what some projects keep in `build/` by hand.
const BUILD_SCRIPTS: &str = "py sh bat cmd ps1 cmake mk in toml cfg yml yaml md rst patch";
const COMPILED_FROM: &str = "c cc cpp cxx cu hip m mm s f f90 pyx rs go zig";
const HEADERS: &str = "h hh hpp hxx cuh inc inl";
const GENERATORS_INPUTS: &str = "in y yy l ll i proto j2 jinja jinja2 tmpl tpl template src pyf m4";
const CYTHONS_INPUTS: &str = "pyx pxd pxi";
/// A library is searched for the names of its sources up to this size.
const LARGEST_LIBRARY: usize = 256 << 20;

/// The files to keep, and the products to tell the user of. A folder of products is named once, with a `/` at its end.
pub(super) fn separate<'a>(
    dir: &'a Utf8Path,
    listing: &'a Listing,
) -> Result<(Vec<&'a str>, BTreeSet<String>), SourceError> {
    let mut source = Source {
        dir,
        all: listing.paths(),
        with_tracked_files: listing.tracked.keys().flat_map(|path| paths::parents(path)).collect(),
        by_extension: BTreeMap::new(),
    };
    let folders: BTreeSet<&str> = listing.untracked.iter().flat_map(|path| paths::parents(path)).collect();
    let made: BTreeSet<&str> = folders.iter().copied().filter(|folder| source.is_made_by_a_tool(folder)).collect();
    let made_folder = |path: &'a str| paths::parents(path).find(|folder| made.contains(folder));
    for path in source.all.iter().filter(|path| made_folder(path).is_none()) {
        source.by_extension.entry(extension(path)).or_default().push(path);
    }

    let mut own_rules = Ignores::default();
    for path in source.all.iter().filter(|path| paths::name(path) == ".gitignore") {
        own_rules.load(dir, paths::folder(path))?;
    }
    let inputs = || source.with_extension(GENERATORS_INPUTS).chain(source.with_extension(CYTHONS_INPUTS));
    let (all_inputs, edited) =
        (Vec::from_iter(inputs()), Vec::from_iter(inputs().filter(|input| listing.is_edited(dir, input))));
    let (mut kept, mut products) = (Vec::new(), BTreeSet::new());
    for &path in &source.all {
        let product = match made_folder(path) {
            // The dates in a clone mean nothing, so only an edit outdates a tracked file.
            _ if listing.tracked.contains_key(path) => {
                (source.is_outdated_output(path, &edited) && !listing.is_edited(dir, path)).then(|| path.to_owned())
            }
            _ if paths::parents(path).any(|folder| is_one_of(CACHES, paths::name(folder))) => continue,
            Some(folder) => Some(format!("{folder}/")),
            None => (source.is_product(path) || source.is_outdated_output(path, &all_inputs)).then(|| path.to_owned()),
        };
        match product.filter(|product| !own_rules.includes_by_name(product)) {
            Some(product) => drop(products.insert(product)),
            None => kept.push(path),
        }
    }
    Ok((kept, products))
}

struct Source<'a> {
    dir: &'a Utf8Path,
    all: BTreeSet<&'a str>,
    with_tracked_files: BTreeSet<&'a str>,
    /// The files outside the tools' folders.
    by_extension: BTreeMap<String, Vec<&'a str>>,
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
        let (name, kind) = (paths::name(path), extension(path));
        let is_below = |wanted| paths::parents(path).find(|folder| self.is_projects_folder(folder, wanted));
        let is_module =
            kind == "pyd" || (kind == "so" && [".cpython-", ".abi3.", ".pypy"].iter().any(|tag| name.contains(tag)));
        let is_library = is_one_of("so a dll lib dylib exe", &kind) || name.contains(".so.");
        match kind.as_str() {
            _ if is_one_of(TOOLS_NAMES, name) => true,
            _ if is_below("build").is_some_and(|build| !self.with_tracked_files.contains(build)) => {
                !is_one_of(BUILD_SCRIPTS, &kind)
            }
            "whl" | "gz" | "egg" => is_below("dist").is_some(),
            "pyc" | "pyo" => self.all.contains(&path[..path.len() - 1]),
            "gch" | "pch" | "o" | "obj" | "lo" => self.has_compiled_language() && self.is_binary(path),
            // mypyc and Cython also compile plain Python.
            _ if is_module => {
                self.has_compiled_language() || self.has(paths::folder(path), &format!("{}.py", stem(path)))
            }
            _ if is_library || (kind.is_empty() && self.is_program(path)) => self.is_outdated_library(path),
            _ => false,
        }
    }

    /// Whether `folder` has this name, lies beside a project's build file, and is no Python package.
    fn is_projects_folder(&self, folder: &str, name: &str) -> bool {
        paths::name(folder) == name
            && self.has(paths::folder(folder), PROJECT_FILES)
            && !self.has(folder, "__init__.py")
    }

    /// A library may be someone else's, which the build needs. It is an outdated product if it was compiled from one of
    /// these files, and that file or a header is newer.
    fn is_outdated_library(&self, path: &str) -> bool {
        let (Some(built), true) = (self.time(path), self.has_compiled_language()) else { return false };
        let is_newer = |file: &&str| self.time(file) > Some(built);
        let has_newer_header = self.with_extension(HEADERS).any(|header| is_newer(&header));
        let changed: Vec<&str> =
            self.with_extension(COMPILED_FROM).filter(|file| has_newer_header || is_newer(file)).collect();
        if changed.is_empty() {
            return false;
        }
        // The symbol table names each source file, unless it is stripped.
        let bytes = files::read_up_to(self.dir.join(path), LARGEST_LIBRARY).unwrap_or_default();
        let names: BTreeSet<&[u8]> = changed.iter().map(|file| paths::name(file).as_bytes()).collect();
        changed.iter().any(|file| [stem(path), stem(path).trim_start_matches("lib")].contains(&stem(file)))
            || bytes.split(|byte| *byte == 0).any(|word| names.contains(word))
    }

    /// Whether the file seems to be generated from one of `inputs`, and is older than that.
    fn is_outdated_output(&self, path: &str, inputs: &[&str]) -> bool {
        if inputs.is_empty() {
            return false;
        }
        let (is_c, start) = (is_one_of("c cc cpp cxx h hh hpp", &extension(path)), OnceCell::new());
        let says = |words: &str| {
            start.get_or_init(|| String::from_utf8_lossy(&self.start_of(path)).to_lowercase()).contains(words)
        };
        let leads_here = |input: &str| {
            let without_extension = input.rsplit_once('.').map_or(input, |(rest, _)| rest);
            match path.strip_prefix(without_extension) {
                // Any of Cython's files may be included by the module's own.
                _ if is_one_of(CYTHONS_INPUTS, &extension(input)) => is_c && says("generated by cython"),
                Some("") => true,
                Some(rest) if rest.starts_with('.') && is_c && is_one_of("in y yy l ll", &extension(input)) => true,
                // As `a_wrap.c` and `a_pb2.py` come from `a.i` and `a.proto`.
                Some(rest) => rest.starts_with(['.', '_']) && !rest.contains('/') && says("generated by"),
                None => false,
            }
        };
        inputs.iter().any(|input| *input != path && leads_here(input) && self.time(input) > self.time(path))
    }

    fn has_compiled_language(&self) -> bool {
        self.with_extension(COMPILED_FROM).next().is_some()
    }

    fn with_extension(&self, kinds: &'static str) -> impl Iterator<Item = &str> {
        kinds.split(' ').filter_map(|kind| self.by_extension.get(kind)).flatten().copied()
    }

    /// Whether the folder has one of these files, ignored or not.
    fn has(&self, folder: &str, names: &str) -> bool {
        names.split_whitespace().any(|name| self.dir.join(folder).join(name).is_file())
    }

    /// `.obj` is also the extension of 3D models, which are text.
    fn is_binary(&self, path: &str) -> bool {
        self.start_of(path).contains(&0)
    }

    fn is_program(&self, path: &str) -> bool {
        self.start_of(path).starts_with(b"\x7fELF")
    }

    fn start_of(&self, path: &str) -> Vec<u8> {
        // Reading a pipe would never end.
        let file = Some(self.dir.join(path)).filter(|file| file.is_file());
        file.and_then(|file| files::read_up_to(file, 256).ok()).unwrap_or_default()
    }

    fn time(&self, path: &str) -> Option<SystemTime> {
        self.dir.join(path).metadata().and_then(|file| file.modified()).ok()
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
