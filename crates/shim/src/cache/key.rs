//! The key of a compiler call: all that decides its object, but for the source and the headers.

use std::time::SystemTime;

use camino::Utf8PathBuf;
use spokeshave_digest::{CacheKey, KeyInput, key_list};
use spokeshave_host::{FilesRead, Invocation, files};
use spokeshave_recipe::{Layout, Os, ToolKind};

use super::{Programs, Uncached, command_line::CommandLine};
use crate::{
    compiler::Compiler,
    paths,
    protocol::{Caching, Settings},
};

/// Variables that no compiler reads, and that differ between runs, Pythons or GPU cells. All others are in the key.
/// The shim gives every GPU compile its targets as flags, which go before any variable.
const HARMLESS_VARIABLES: &str = "_ OLDPWD SHLVL MAKEFLAGS MFLAGS MAKELEVEL MAKE_TERMOUT MAKE_TERMERR MAX_JOBS \
    CMAKE_BUILD_PARALLEL_LEVEL NUMBER_OF_PROCESSORS PIP_BUILD_TRACKER _PYPROJECT_HOOKS_BUILD_BACKEND \
    _PYPROJECT_HOOKS_BACKEND_PATH __PYVENV_LAUNCHER__ SETUPTOOLS_SCM_PRETEND_VERSION PYTORCH_ROCM_ARCH HCC_AMDGPU_TARGET \
    GPU_ARCHS TORCH_CUDA_ARCH_LIST CUDAARCHS";
/// Programs that gcc and nvcc look for on PATH.
const HELPERS: [&str; 4] = ["as", "gcc", "g++", "cl"];

/// A call's key, and what it was made from.
pub(crate) struct CallKey {
    pub(super) parts: CacheKey,
    pub(super) line: CommandLine,
    /// Files whose digests are in the key. They must not change until the compile ends.
    pub(super) files: Vec<Utf8PathBuf>,
    /// When the first of them was read.
    pub(super) made_at: SystemTime,
    /// The files of the compiler, which must not change either.
    pub(super) programs: FilesRead,
}

impl CallKey {
    /// `flags` must not name the object, unless the compiler records that name. `source` is one of them.
    pub(crate) fn new(
        settings: &Settings,
        compiler: &Compiler,
        programs: &Programs,
        source: &str,
        flags: &[String],
    ) -> Result<Self, Uncached> {
        let (Invocation { cwd, env, program, .. }, made_at) = (&compiler.command, SystemTime::now());
        let (caching, line) = (Uncached::if_off(settings)?, CommandLine::new(flags, env));
        let mut parts = caching.common_key.clone();
        parts.add("its compiler", key_list![program.file_name(), &programs.digest]);

        // A prefix map names this machine's Python or SDK folder only to hide it.
        let is_map =
            |word: &str| settings.path_maps.iter().any(|(real, fixed)| word.ends_with(&format!("={real}={fixed}")));
        let flags = KeyInput::list(flags.iter().filter(|word| !is_map(word)));
        parts.add("its flags", key_list![paths::absolute(settings.os, cwd, source), flags]);

        // torch compiles in a folder that is named after the Python. Its kernels can be shared all the same, because
        // the inputs' paths are checked in full.
        let records_folder = compiler.kind == ToolKind::Cl || line.words().any(puts_folder_in_object);
        let folder = if records_folder { cwd.to_string() } else { settings.name_of(cwd, ".") };
        parts.add("its folder", folder);
        add_variables(&mut parts, settings, caching, &compiler.command, records_folder);

        let mut named = named_files(settings, &line, &compiler.command, source);
        named.extend(files_in_variables(settings, &compiler.command));
        for helper in helpers(settings, &compiler.command) {
            if !helper.starts_with(settings.path(Layout::ENV)) {
                return Uncached::because(format!(
                    "the project brings its own `{}`",
                    helper.file_name().unwrap_or_default()
                ));
            }
            named.push(helper);
        }
        let digests: Vec<_> = named.iter().map(files::digest_file).collect::<Result<_, _>>()?;
        parts.add("a file that a flag or a variable names", digests);
        Ok(Self { parts, line, files: named, made_at, programs: programs.files.clone() })
    }

    /// Adds the programs that the driver runs for the GPU's code.
    pub(crate) fn with_gpu_compiler(mut self, programs: &Programs) -> Self {
        self.programs = self.programs.after(&programs.files);
        self.with("its GPU compiler", key_list![&programs.digest])
    }

    /// Adds an input that is no flag, such as the output of an earlier pass.
    pub(crate) fn with(mut self, name: &str, input: KeyInput) -> Self {
        self.parts.add(name, input);
        self
    }
}

/// Debug information has the folder, and so has the code that gcc keeps for link-time optimisation.
fn puts_folder_in_object(word: &str) -> bool {
    match word.strip_prefix("-g") {
        _ if word.starts_with("-flto") || word.starts_with("--gdwarf") || word.starts_with("--gen-debug") => true,
        Some(rest) => !["encode", "pu-", "no-", "0"].iter().any(|other| rest.starts_with(other)),
        None => {
            let flags = "-G --debug -debug --device-debug /Z7 -Z7 /Zi -Zi /FC -FC -fcoverage-mapping -debug-info-kind";
            flags.split(' ').any(|flag| word.split('=').next() == Some(flag))
        }
    }
}

fn add_variables(
    parts: &mut CacheKey,
    settings: &Settings,
    caching: &Caching,
    command: &Invocation,
    records_folder: bool,
) {
    let is_for_project = |name: &str, value: &str| {
        let is_search_path = name.ends_with("PATH") || name.ends_with("INCLUDE");
        !is_search_path && caching.project_variables.iter().any(|(known, given)| known == name && given == value)
    };
    for (name, value) in command.env.iter() {
        let folded = if settings.os == Os::Windows { name.to_uppercase() } else { name.to_owned() };
        let is_harmless = HARMLESS_VARIABLES.split_whitespace().any(|known| known == folded)
            || is_for_project(name, value)
            // A shell's name for the folder reaches only debug information. cmd keeps one for each drive, as `=C:`.
            || (folded == "PWD" && !records_folder)
            || name.starts_with('=');
        if folded == "PATH" {
            parts.add("the variable `PATH`", without_compiler_folders(settings, value));
        } else if !is_harmless {
            parts.add(format!("the variable `{folded}`"), value);
        }
    }
}

/// Machines that share a cache may have one compiler in different folders.
fn without_compiler_folders(settings: &Settings, path: &str) -> KeyInput {
    let folders: Vec<_> = settings.tools.iter().filter_map(|tool| tool.real.as_deref()?.parent()).collect();
    KeyInput::list(paths::split_list(settings.os, path).filter(|folder| !folders.iter().any(|own| own == folder)))
}

/// Device bitcode, lists for a sanitizer and the like.
fn named_files(settings: &Settings, line: &CommandLine, command: &Invocation, source: &str) -> Vec<Utf8PathBuf> {
    // nvcc's host compiler is the shim, and `Programs` covers the one behind it.
    let is_shim = |path: &Utf8PathBuf| settings.tool_at(path).is_some();
    let (mut named, mut previous) = (Vec::new(), "");
    for word in line.words() {
        let is_output = ["-o", "--output-file", "/Fo:", "-Fo:", "-main-file-name"].contains(&previous);
        if !is_output && word != source && !word.starts_with("-D") {
            let paths = word.split(['=', ',']).map(|piece| command.cwd.join(piece));
            named.extend(paths.filter(|path| path.is_file() && !is_shim(path)));
        }
        previous = word;
    }
    named
}

/// Files of the project that a variable names, such as a script for a wrapper to run.
fn files_in_variables(settings: &Settings, command: &Invocation) -> Vec<Utf8PathBuf> {
    let paths = command.env.iter().filter(|(name, _)| *name != "_").map(|(_, value)| Utf8PathBuf::from(value));
    paths.filter(|path| settings.is_projects(path) && path.is_file()).collect()
}

/// The helper programs that the project or one of its packages puts on PATH.
fn helpers(settings: &Settings, command: &Invocation) -> Vec<Utf8PathBuf> {
    let is_own = |folder: &Utf8PathBuf| settings.is_projects(folder) || folder.starts_with(settings.path(Layout::ENV));
    let folders = paths::split_list(settings.os, command.env.get("PATH").unwrap_or_default());
    folders
        .map(|folder| command.cwd.join(folder))
        .filter(is_own)
        .flat_map(|folder| HELPERS.map(|name| folder.join(settings.os.exe(name))))
        .filter(|path| path.is_file())
        .collect()
}
