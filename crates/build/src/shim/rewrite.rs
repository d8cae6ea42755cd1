//! Decides what the real compiler is called with. It touches nothing, so every rule is a unit test.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use glob::Pattern;
use spokeshave_recipe::{FlagRule, TargetSet};
use spokeshave_toolchain::{Layout, ToolKind};

use super::{
    Settings,
    arguments::{self, Argument},
    device, runpath, slashed,
};

/// Flags that ask a question and build nothing.
const QUERIES: [&str; 9] = ["-E", "-M", "-MM", "-###", "--version", "-V", "--dryrun", "-dryrun", "-fsyntax-only"];
/// Parts of the paths where CMake, meson and autoconf try a compiler out.
const PROBES: [&str; 5] = ["CMakeTmp", "CMakeScratch", "CMakeFiles/3.", "meson-private", "conftest"];
const COMPILE_ONLY: [&str; 5] = ["-c", "--compile", "-dc", "--device-c", "-dw"];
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
    /// Where it writes its object, when that place is ours, and where the caller wants it.
    pub(super) object: Option<Utf8PathBuf>,
    pub(super) copy_to: Option<Utf8PathBuf>,
}

/// The calls that do the work of `words`, or `None` for a query or probe, which passes through untouched.
pub(super) fn plan(settings: &Settings, kind: ToolKind, cwd: &Utf8Path, words: &[String]) -> Option<Vec<Call>> {
    let context = Context { settings, kind, cwd };
    let mut arguments = arguments::parse(kind, words.iter().map(|word| context.fix_paths(word)));
    let has = |flags: &[&str]| arguments.iter().any(|argument| argument.is_flag(flags));
    let files = arguments.iter().filter_map(|argument| match argument {
        Argument::Source(file) | Argument::Input(file) => Some(file.as_str()),
        _ => None,
    });
    let is_probe = |file: &str| {
        let path = slashed(&cwd.join(file), &settings.root);
        PROBES.iter().any(|part| path.contains(part)) || path.contains("/CompilerId")
    };
    if has(&QUERIES) || files.clone().next().is_none() || files.clone().any(is_probe) {
        return None;
    }
    let (compile_only, other_product) = (has(&COMPILE_ONLY), has(&OTHER_PRODUCTS));
    if has(&["-shared", "--shared"]) {
        arguments = runpath::drop_outside(arguments, &settings.root);
    }
    // These tie the wheel to the builder's processor.
    arguments.retain(|argument| !argument.is_flag(&["-march=native", "-mtune=native", "-mcpu=native"]));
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

struct Context<'a> {
    settings: &'a Settings,
    kind: ToolKind,
    cwd: &'a Utf8Path,
}

impl Context<'_> {
    /// Python's headers and packages, at paths that name neither this machine nor the Python version.
    fn fix_paths(&self, word: &str) -> String {
        let Settings { root, python, python_headers, .. } = self.settings;
        word.replace(python_headers.as_str(), root.join(Layout::PYTHON_HEADERS).as_str()).replace(
            &format!("{root}/{}/lib/python{python}/", Layout::ENV),
            &format!("{root}/{}/lib/python/", Layout::ENV),
        )
    }

    /// A file's name below the source's top, the same for every Python.
    fn name(&self, file: &str) -> String {
        let mut path = Utf8PathBuf::new();
        for part in self.cwd.join(file).components() {
            match part {
                Utf8Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        let python = self.settings.python;
        let versioned = [format!("cpython-3{}", python.minor), python.tag(), format!("-{python}")];
        let name = slashed(&path, &self.settings.root.join(Layout::SOURCE));
        versioned.iter().fold(name, |name, version| name.replace(version, ""))
    }

    /// Two objects from one source must differ too, or their device symbols clash in the link.
    fn seed(&self, arguments: &[Argument]) -> u32 {
        let files = sources(arguments).into_iter().chain(arguments.iter().find_map(Argument::output).map(Into::into));
        crc32fast::hash(files.map(|file| self.name(&file)).collect::<Vec<_>>().join("\n").as_bytes())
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
            let file = format!("{}.o", Utf8Path::new(&source).file_stem().unwrap_or_default());
            let object = self.settings.root.join("obj").join(format!("{seed:08x}")).join(&file);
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
        let applies = |rule: &&FlagRule| subjects.iter().any(|file| matches_any(&rule.files, file));
        let rules: Vec<&FlagRule> = self.settings.rules.iter().filter(applies).collect();
        for rule in &rules {
            arguments.retain(|argument| !matches_any(&rule.remove, &argument.words().join(" ")));
        }
        if self.kind != ToolKind::Gcc {
            device::set_targets(self.kind, &mut arguments, &self.targets(&rules));
        }
        if !sources.is_empty() {
            match self.kind {
                ToolKind::Gcc => arguments.push(Argument::Flag(format!("-frandom-seed={seed}"))),
                kind => device::set_identity(kind, &mut arguments, seed),
            }
            let maps = self.settings.path_maps.iter().filter(|_| self.kind != ToolKind::Nvcc);
            arguments.extend(maps.map(|(real, fixed)| Argument::Flag(format!("-ffile-prefix-map={real}={fixed}"))));
        }
        let mut args = arguments::words(&arguments);
        args.extend(rules.iter().flat_map(|rule| rule.add.iter().cloned()));
        Call { args, sources, ..Call::default() }
    }

    /// A file that has no target in this cell keeps its own, so that the project's build still goes through.
    fn targets(&self, rules: &[&FlagRule]) -> TargetSet {
        let cell = &self.settings.targets;
        let Some(own) = rules.iter().rev().find_map(|rule| rule.targets.as_ref()) else { return cell.clone() };
        Some(own.within(cell)).filter(|shared| !shared.is_empty()).unwrap_or_else(|| own.clone())
    }
}

fn matches_any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text)))
}
