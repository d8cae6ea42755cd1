//! Decides what the real compiler is called with. It touches nothing, so every rule is a unit test.

use camino::{Utf8Path, Utf8PathBuf};
use glob::{MatchOptions, Pattern};
use spokeshave_recipe::{FlagRule, Os, TargetSet};
use spokeshave_toolchain::{Layout, ToolKind};

use super::{
    Settings,
    arguments::{self, Argument},
    device, msvc, paths, runpath,
};

/// Flags that ask a question and build nothing.
const QUERIES: [&str; 9] = ["-E", "-M", "-MM", "-###", "--version", "-V", "--dryrun", "-dryrun", "-fsyntax-only"];
/// Parts of the paths where CMake, meson and autoconf try a compiler out.
const PROBES: [&str; 5] = ["CMakeTmp", "CMakeScratch", "CMakeFiles/3.", "meson-private", "conftest"];
pub(super) const COMPILE_ONLY: [&str; 5] = ["-c", "--compile", "-dc", "--device-c", "-dw"];
/// A device compiler writes something other than an object or a library.
const OTHER_PRODUCTS: [&str; 10] = [
    "-S",
    "-ptx",
    "--ptx",
    "-cubin",
    "--cubin",
    "-fatbin",
    "--fatbin",
    "--genco",
    "--offload-device-only",
    "--cuda-device-only",
];

#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) args: Vec<String>,
    /// What it compiles, relative to the source's top.
    pub(super) sources: Vec<String>,
    /// What it writes, named likewise.
    pub(super) output: Option<String>,
    /// Where it writes its object, when that place is ours, and where the caller wants it.
    pub(super) object: Option<Utf8PathBuf>,
    pub(super) copy_to: Option<Utf8PathBuf>,
    /// Where it writes a shared library, if that is what it links.
    pub(super) library: Option<String>,
}

impl Call {
    /// We give each file with GPU code an identity.
    pub(super) fn has_gpu_code(&self) -> bool {
        self.args.iter().any(|word| word.contains("-cuid=") || word.starts_with("--frandom-seed="))
    }
}

/// Native tuning ties a wheel to the builder's processor. Probes lose it too, or a project would find instructions
/// there that its real compiles then lack.
pub(super) fn without_native_tuning(words: &[String]) -> Vec<String> {
    words
        .iter()
        .filter(|word| !["-march=native", "-mtune=native", "-mcpu=native"].contains(&word.as_str()))
        .cloned()
        .collect()
}

/// The calls that do the work of `words`, or `None` for a query or probe, which passes through untouched.
pub(super) fn plan(settings: &Settings, kind: ToolKind, cwd: &Utf8Path, words: &[String]) -> Option<Vec<Call>> {
    let context = Context { settings, kind, cwd };
    if kind.is_microsoft_style() {
        return Some(vec![msvc::plan(&context, words)?]);
    }
    let mut arguments = arguments::parse(kind, words.iter().map(|word| context.fix_paths(word)));
    let has = |flags: &[&str]| arguments.iter().any(|argument| argument.is_flag(flags));
    let files = arguments.iter().filter_map(|argument| match argument {
        Argument::Source(file) | Argument::Input(file) => Some(file.as_str()),
        _ => None,
    });
    if has(&QUERIES) || files.clone().next().is_none() || files.clone().any(|file| context.is_probe(file)) {
        return None;
    }
    let (compile_only, other_product) = (has(&COMPILE_ONLY), has(&OTHER_PRODUCTS));
    if has(&["-shared", "--shared"]) {
        arguments = runpath::drop_outside(arguments, &settings.root);
    }
    if kind == ToolKind::Gcc || other_product || sources(&arguments).is_empty() {
        return Some(vec![context.finish(arguments)]);
    }
    Some(context.one_call_for_each_source(arguments, compile_only))
}

fn sources(arguments: &[Argument]) -> Vec<String> {
    let source = |argument: &Argument| if let Argument::Source(file) = argument { Some(file.clone()) } else { None };
    arguments.iter().filter_map(source).collect()
}

fn is_for_linker(argument: &Argument) -> bool {
    match argument {
        Argument::Input(file) => !file.starts_with('@'),
        Argument::Flag(flag) => ["-Wl,", "-L", "-shared", "--shared"].iter().any(|start| flag.starts_with(start)),
        Argument::Pair(name, _) => ["-l", "-L", "-Xlinker"].contains(&name.as_str()),
        Argument::Source(_) => false,
    }
}

pub(super) struct Context<'a> {
    settings: &'a Settings,
    pub(super) kind: ToolKind,
    cwd: &'a Utf8Path,
}

impl Context<'_> {
    /// Python's headers and packages, at paths that name neither this machine nor the Python version.
    fn fix_paths(&self, word: &str) -> String {
        let Settings { os, root, python, python_headers, .. } = self.settings;
        if *os == Os::Windows {
            // There the whole interpreter is below the root already.
            return word.to_owned();
        }
        word.replace(python_headers.as_str(), paths::join(*os, root, Layout::PYTHON_HEADERS).as_str()).replace(
            &format!("{root}/{}/lib/python{python}/", Layout::ENV),
            &format!("{root}/{}/lib/python/", Layout::ENV),
        )
    }

    pub(super) fn is_probe(&self, file: &str) -> bool {
        let Settings { os, root, .. } = self.settings;
        // CMake compiles some probes from its own folder, so where the call is made counts too.
        let path = [file, "."].map(|file| paths::below(*os, &paths::absolute(*os, self.cwd, file), root)).join(" ");
        PROBES.iter().any(|part| path.contains(part)) || path.contains("/CompilerId")
    }

    /// A file's name below the source's top, the same for every Python.
    pub(super) fn name(&self, file: &str) -> String {
        let Settings { os, root, .. } = self.settings;
        let python = self.settings.python;
        let versioned = [format!("cpython-3{}", python.minor), python.tag(), format!("-{python}")];
        let name = paths::below(*os, &paths::absolute(*os, self.cwd, file), &paths::join(*os, root, Layout::SOURCE));
        versioned.iter().fold(name, |name, version| name.replace(version, ""))
    }

    /// Two objects from one source must differ too, or their device symbols clash in the link.
    fn seed(&self, arguments: &[Argument]) -> u32 {
        let files = sources(arguments).into_iter().chain(arguments.iter().find_map(Argument::output).map(Into::into));
        self.seed_of(files)
    }

    pub(super) fn seed_of(&self, files: impl Iterator<Item = impl AsRef<str>>) -> u32 {
        let names = files.map(|file| self.name(file.as_ref())).collect::<Vec<_>>().join("\n");
        crc32fast::hash(if self.settings.os == Os::Windows { names.to_lowercase() } else { names }.as_bytes())
    }

    /// The recipe's rules for any of these files.
    pub(super) fn rules(&self, files: &[String]) -> Vec<&FlagRule> {
        let applies =
            |rule: &&FlagRule| files.iter().any(|file| matches_any(&rule.files, file, self.settings.os == Os::Linux));
        self.settings.rules.iter().filter(applies).collect()
    }

    /// Each device file needs a seed of its own, and its object's path, which reaches the code, must name no Python.
    fn one_call_for_each_source(&self, mut link: Vec<Argument>, compile_only: bool) -> Vec<Call> {
        let wanted = link.iter().find_map(Argument::output).map(Utf8PathBuf::from);
        let whole = link.clone();
        let mut calls = Vec::new();
        for slot in &mut link {
            let Argument::Source(source) = slot.clone() else { continue };
            let mut arguments = whole.clone();
            arguments.retain(|argument| !matches!(argument, Argument::Source(other) if *other != source));
            if !compile_only {
                arguments.retain(|argument| !is_for_linker(argument));
                arguments.push(Argument::Flag("-c".to_owned()));
            }
            let seed = self.seed(&arguments);
            let Settings { os, root, .. } = self.settings;
            let path = Utf8PathBuf::from(paths::absolute(*os, self.cwd, &source));
            let ending = if *os == Os::Windows { "obj" } else { "o" };
            let file = format!("{}.{ending}", path.file_stem().unwrap_or_default());
            let object = paths::join(*os, root, &format!("obj/{seed:08x}/{file}"));
            arguments.retain(|argument| argument.output().is_none());
            arguments.push(Argument::Pair("-o".to_owned(), object.to_string()));
            *slot = Argument::Input(object.to_string());
            let copy_to = compile_only.then(|| wanted.clone().unwrap_or(file.into()));
            calls.push(Call { object: Some(object), copy_to, ..self.finish(arguments) });
        }
        if !compile_only {
            link.retain(|argument| argument.value_of(&["-x"]).is_none() && !argument.is_flag(&["-xhip", "-xcu"]));
            calls.push(self.finish(link));
        }
        calls
    }

    fn finish(&self, mut arguments: Vec<Argument>) -> Call {
        let sources: Vec<String> = sources(&arguments).iter().map(|source| self.name(source)).collect();
        let seed = self.seed(&arguments);
        let output = arguments.iter().find_map(Argument::output).map(|output| self.name(output));
        let subjects = if sources.is_empty() { output.as_slice() } else { sources.as_slice() };
        let rules = self.rules(subjects);
        for rule in &rules {
            arguments.retain(|argument| !matches_any(&rule.remove, &argument.words().join(" "), true));
        }
        if self.kind != ToolKind::Gcc {
            device::set_targets(self.kind, &mut arguments, &self.targets(&rules));
        }
        if !sources.is_empty() {
            match self.kind {
                ToolKind::Gcc => arguments.push(Argument::Flag(format!("-frandom-seed={seed}"))),
                kind => device::set_identity(kind, &mut arguments, seed),
            }
            arguments
                .extend(self.settings.path_map_flags().filter(|_| self.kind != ToolKind::Nvcc).map(Argument::Flag));
        }
        if self.settings.os == Os::Windows {
            arguments.push(Argument::Flag(device::without_time_stamps(self.kind, sources.is_empty()).to_owned()));
        }
        let mut args = arguments::words(&arguments);
        args.extend(rules.iter().flat_map(|rule| rule.add.iter().cloned()));
        let is_library = arguments.iter().any(|argument| argument.is_flag(&["-shared", "--shared"]));
        let library = arguments.iter().find_map(Argument::output).filter(|_| is_library).map(Into::into);
        Call { args, sources, output, library, ..Call::default() }
    }

    /// A file that has no target in this cell keeps its own, so that the project's build still goes through.
    pub(super) fn targets(&self, rules: &[&FlagRule]) -> TargetSet {
        let cell = &self.settings.targets;
        let Some(own) = rules.iter().rev().find_map(|rule| rule.targets.as_ref()) else { return cell.clone() };
        Some(own.within(cell)).filter(|shared| !shared.is_empty()).unwrap_or_else(|| own.clone())
    }
}

pub(super) fn matches_any(patterns: &[String], text: &str, case_sensitive: bool) -> bool {
    let options = MatchOptions { case_sensitive, ..MatchOptions::new() };
    patterns.iter().any(|pattern| Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_with(text, options)))
}
