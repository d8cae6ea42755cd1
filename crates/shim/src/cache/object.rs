//! One object in the cache: its key, the files that it is made from, and its look-up and storing.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{CacheKey, KeyInput, Sha256, key_list};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::{Layout, ToolKind};

use super::{cacheable::Cacheable, ccache::Slot, depfile};
use crate::{
    error::Result,
    paths,
    protocol::{Caching, Ccache, Settings},
};

/// Prefixes of the variables that compilers read. `VARIABLES` has whole names.
const VARIABLE_STARTS: &str = "AMD CCC_ CLANG CUDA DEVICE_LIB GCC_ HCC_ HIP LLVM NVCC PTX ROCM";
const VARIABLES: &str = "CL _CL_ INCLUDE CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH COMPILER_PATH SOURCE_DATE_EPOCH";
/// A larger file that a flag names is taken for a program, which the toolchain's identity covers.
const LARGEST_NAMED_FILE: u64 = 4 << 20;

/// One cacheable compile, with its key and its place in ccache.
pub(crate) struct Object<'a> {
    settings: &'a Settings,
    kind: ToolKind,
    cwd: &'a Utf8Path,
    pub(crate) call: Cacheable,
    /// All that decides the object, but for the contents of its source and headers.
    key: CacheKey,
    scratch: Utf8PathBuf,
    slot: Option<Slot>,
}

impl<'a> Object<'a> {
    pub(crate) fn new(
        settings: &'a Settings,
        caching: &Caching,
        kind: ToolKind,
        compiler: &'a Invocation,
        call: Cacheable,
    ) -> Result<Self> {
        let (cwd, env) = (compiler.cwd.as_path(), &compiler.env);
        let source = paths::absolute(settings.os, cwd, &call.source);
        // A prefix map names this machine's Python or SDK folder only to hide it, so it is left out of the key.
        let maps: Vec<String> = settings.path_map_flags().collect();
        let flags: Vec<&String> = call.deciding.iter().filter(|word| !maps.contains(word)).collect();
        let folder = call.records_folder().then_some(cwd.as_str());
        let mut key = caching.common_key.clone();
        key.add("its flags", key_list![compiler.program.file_name(), &source, flags, folder, named_files(cwd, &call)]);
        key.add("its variables", variables(env));

        let digest = key.digest();
        let scratch = settings.os.join(&settings.root, &format!("obj/{}", digest.short(16)));
        fs_err::create_dir_all(&scratch)?;
        let stub_compiler = settings.os.join(&settings.root, &settings.os.exe(Ccache::STUB_COMPILER));
        let slot =
            caching.ccache.as_ref().map(|ccache| Slot::new(ccache, env, &stub_compiler, &scratch, &source, &digest));
        Ok(Self { settings, kind, cwd, call, key, scratch, slot })
    }

    pub(crate) fn path(&self) -> Utf8PathBuf {
        self.cwd.join(&self.call.object)
    }

    /// Takes the object from the cache, and returns whether it was there.
    pub(crate) fn restore(&self) -> Result<bool> {
        let made_from = self.slot.as_ref().map(|slot| slot.restore(&self.path())).transpose()?.flatten();
        made_from.map_or(Ok(false), |files| self.write_depfile(&files).map(|()| true))
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.slot.as_ref().is_some_and(Slot::is_filled)
    }

    /// Writes an empty object, for a compile that another shard makes.
    pub(crate) fn write_empty(&self) -> Result<()> {
        fs_err::write(self.path(), "")?;
        self.write_depfile(&[])
    }

    /// Makes the compiler list the files that it reads. For HIP, clang's dependency file covers only the host pass,
    /// while `CC_PRINT_HEADERS` covers the device passes too.
    pub(crate) fn listing(&self, compiler: Invocation) -> Invocation {
        let list = self.scratch.join("list");
        match self.kind {
            ToolKind::Hipcc | ToolKind::ClangCl => {
                compiler.env("CC_PRINT_HEADERS", "1").env("CC_PRINT_HEADERS_FILE", list)
            }
            _ => compiler.args(["-MD", "-MF", list.as_str()]),
        }
    }

    /// Stores the compiled object, and returns its key with the files' contents. `None` if the compiler listed no files.
    pub(crate) fn store(&self) -> Result<Option<CacheKey>> {
        let Ok(list) = fs_err::read_to_string(self.scratch.join("list")) else { return Ok(None) };
        let listed = match self.kind {
            ToolKind::Hipcc | ToolKind::ClangCl => depfile::parse_clang_list(&list),
            _ => depfile::parse(&list),
        };
        // Absolute paths, since another Python's build runs in another folder.
        let whole = |file: &String| paths::slashed(self.settings.os, self.cwd.join(file).as_str());
        let files: Vec<String> =
            listed.iter().chain([&self.call.source]).map(whole).collect::<BTreeSet<_>>().into_iter().collect();
        self.write_depfile(&files)?;
        if let Some(slot) = &self.slot {
            slot.store(&self.path(), &files)?;
        }
        Ok(Some(self.whole_key(&files)))
    }

    fn write_depfile(&self, made_from: &[String]) -> Result<()> {
        if let Some((file, target)) = &self.call.depfile {
            fs_err::write(self.cwd.join(file), depfile::write(target, made_from))?;
        }
        Ok(())
    }

    fn whole_key(&self, made_from: &[String]) -> CacheKey {
        let Settings { os, root, .. } = self.settings;
        let (mut key, mut python, mut others) = (self.key.clone(), Vec::new(), Vec::new());
        for file in made_from {
            let digest = files::digest_file(file).ok();
            match paths::below(*os, &paths::absolute(*os, self.cwd, file), root).split_once('/') {
                Some((Layout::SOURCE, name)) => key.add(format!("`{name}`"), &digest),
                Some((Layout::PYTHON_HEADERS | Layout::PYTHON, _)) => python.push(digest),
                _ => others.push(digest),
            }
        }
        key.add("Python's headers", &python);
        others.sort();
        key.add("headers outside the project", &others);
        key
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        // A folder that stays is removed with the build's.
        let _ = files::remove_tree(&self.scratch);
    }
}

fn variables(env: &Env) -> KeyInput {
    let counts = |name: &str| {
        VARIABLE_STARTS.split(' ').any(|start| name.starts_with(start))
            || VARIABLES.split(' ').any(|whole| name == whole)
    };
    KeyInput::list(
        env.iter().filter(|(name, _)| counts(&name.to_uppercase())).map(|(name, value)| key_list![name, value]),
    )
}

/// The digests of response files, plug-ins and the like.
fn named_files(cwd: &Utf8Path, call: &Cacheable) -> Vec<Sha256> {
    let names = call.deciding.iter().filter_map(|word| word.rsplit(['=', '@']).next());
    let paths =
        names.filter(|name| ![&call.source, &call.object].contains(&&(*name).to_owned())).map(|name| cwd.join(name));
    let small =
        paths.filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_NAMED_FILE));
    small.filter_map(|path| files::digest_file(path).ok()).collect()
}
