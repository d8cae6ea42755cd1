//! One object's way through the cache: its key, the files that it is made from, and its place.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::Sha256;
use spokeshave_toolchain::{Layout, ToolKind};

use super::{
    Caching, Settings,
    cacheable::Cacheable,
    ccache::{STAGER, Slot},
    depfile, paths,
};
use crate::{Result, parts::Parts};

/// Starts of the variables that compilers read, and the whole names of a few more.
const VARIABLE_STARTS: &str = "AMD CCC_ CLANG CUDA DEVICE_LIB GCC_ HCC_ HIP LLVM NVCC PTX ROCM";
const VARIABLES: &str = "CL _CL_ INCLUDE CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH COMPILER_PATH SOURCE_DATE_EPOCH";
/// A larger file in a flag is a program, which the toolchain's identity covers.
const LARGEST_NAMED_FILE: u64 = 4 << 20;

pub(super) struct Object<'a> {
    settings: &'a Settings,
    kind: ToolKind,
    cwd: &'a Utf8Path,
    pub(super) call: Cacheable,
    /// All that decides the object, but for the contents of its source and headers.
    key: Parts,
    scratch: Utf8PathBuf,
    slot: Option<Slot>,
}

impl<'a> Object<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        caching: &Caching,
        kind: ToolKind,
        compiler: &'a Invocation,
        call: Cacheable,
    ) -> Result<Self> {
        let (cwd, env) = (compiler.cwd.as_path(), &compiler.env);
        let source = paths::absolute(settings.os, cwd, &call.source);
        // Each map hides where one machine keeps Python or the SDK, and so is the one flag that must not count.
        let maps: Vec<String> = settings.path_map_flags().collect();
        let flags: Vec<&String> = call.deciding.iter().filter(|word| !maps.contains(word)).collect();
        let folder = call.records_folder().then_some(cwd);
        let mut key = caching.shared.clone();
        key.add("its flags", &(compiler.program.file_name(), &source, flags, folder, named_files(cwd, &call)));
        key.add("its variables", &variables(env));

        let digest = Sha256::of_json(&key);
        let scratch = paths::join(settings.os, &settings.root, &format!("obj/{}", &digest.as_str()[..16]));
        fs_err::create_dir_all(&scratch)?;
        let stager = paths::join(settings.os, &settings.root, &settings.os.exe(STAGER));
        let slot = caching.ccache.as_ref().map(|ccache| ccache.slot(env, &stager, &scratch, &source, &digest));
        Ok(Self { settings, kind, cwd, call, key, scratch, slot })
    }

    pub(super) fn path(&self) -> Utf8PathBuf {
        self.cwd.join(&self.call.object)
    }

    /// Whether the cache had it.
    pub(super) fn restore(&self) -> Result<bool> {
        let made_from = self.slot.as_ref().map(|slot| slot.restore(&self.path())).transpose()?.flatten();
        made_from.map_or(Ok(false), |files| self.tell_project(&files).map(|()| true))
    }

    pub(super) fn is_kept(&self) -> bool {
        self.slot.as_ref().is_some_and(Slot::is_filled)
    }

    /// Leaves an empty file in its place.
    pub(super) fn leave(&self) -> Result<()> {
        fs_err::write(self.path(), "")?;
        self.tell_project(&[])
    }

    /// Has the compiler list what it reads. clang's dependency file covers only the host's pass over a HIP file, but
    /// every pass adds to its list of headers.
    pub(super) fn listing(&self, compiler: Invocation) -> Invocation {
        let list = self.scratch.join("list");
        match self.kind {
            ToolKind::Hipcc | ToolKind::ClangCl => {
                compiler.env("CC_PRINT_HEADERS", "1").env("CC_PRINT_HEADERS_FILE", list)
            }
            _ => compiler.args(["-MD", "-MF", list.as_str()]),
        }
    }

    /// Keeps the object that the compiler made, and returns all that decided it. `None` if the compiler left no list.
    pub(super) fn keep(&self) -> Result<Option<Parts>> {
        let Ok(list) = fs_err::read_to_string(self.scratch.join("list")) else { return Ok(None) };
        let listed = match self.kind {
            ToolKind::Hipcc | ToolKind::ClangCl => depfile::parse_clang_list(&list),
            _ => depfile::parse(&list),
        };
        // Whole paths, since another Python's build runs in another folder.
        let whole = |file: &String| paths::slashed(self.settings.os, self.cwd.join(file).as_str());
        let files: Vec<String> =
            listed.iter().chain([&self.call.source]).map(whole).collect::<BTreeSet<_>>().into_iter().collect();
        self.tell_project(&files)?;
        if let Some(slot) = &self.slot {
            slot.keep(&self.path(), &files)?;
        }
        Ok(Some(self.parts(&files)))
    }

    fn tell_project(&self, made_from: &[String]) -> Result<()> {
        if let Some((file, target)) = &self.call.depfile {
            fs_err::write(self.cwd.join(file), depfile::write(target, made_from))?;
        }
        Ok(())
    }

    fn parts(&self, made_from: &[String]) -> Parts {
        let Settings { os, root, .. } = self.settings;
        let (mut parts, mut python, mut others) = (self.key.clone(), Vec::new(), Vec::new());
        for file in made_from {
            let digest = files::sha256_file(file).unwrap_or_default();
            match paths::below(*os, &paths::absolute(*os, self.cwd, file), root).split_once('/') {
                Some((Layout::SOURCE, name)) => parts.add(format!("`{name}`"), &digest),
                Some((Layout::PYTHON_HEADERS | Layout::PYTHON, _)) => python.push(digest),
                _ => others.push(digest),
            }
        }
        parts.add("Python's headers", &python);
        others.sort();
        parts.add("headers outside the project", &others);
        parts
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        // It goes with the build's folder anyway.
        let _ = files::remove_tree(&self.scratch);
    }
}

fn variables(env: &Env) -> Vec<(&str, &str)> {
    let counts = |name: &str| {
        VARIABLE_STARTS.split(' ').any(|start| name.starts_with(start))
            || VARIABLES.split(' ').any(|whole| name == whole)
    };
    env.iter().filter(|(name, _)| counts(&name.to_uppercase())).collect()
}

/// The digests of response files, plug-ins and the like.
fn named_files(cwd: &Utf8Path, call: &Cacheable) -> Vec<String> {
    let names = call.deciding.iter().filter_map(|word| word.rsplit(['=', '@']).next());
    let paths =
        names.filter(|name| ![&call.source, &call.object].contains(&&(*name).to_owned())).map(|name| cwd.join(name));
    let small =
        paths.filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_NAMED_FILE));
    small.filter_map(|path| files::sha256_file(path).ok()).collect()
}
