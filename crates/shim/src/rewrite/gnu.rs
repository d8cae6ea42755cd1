//! The command lines of gcc, hipcc and nvcc, and the flags that make their output reproducible.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::{Layout, Os, ToolKind};

use super::{
    arguments::{self, Argument},
    call::Call,
    context::{Context, matches_any},
    device, runpath,
};
use crate::{paths, protocol::Settings};

/// Flags that ask a question and build nothing.
const QUERIES: [&str; 9] = ["-E", "-M", "-MM", "-###", "--version", "-V", "--dryrun", "-dryrun", "-fsyntax-only"];
pub(crate) const COMPILE_ONLY: [&str; 5] = ["-c", "--compile", "-dc", "--device-c", "-dw"];
pub(crate) const WRITES_DEPENDENCIES: [&str; 4] =
    ["-MD", "-MMD", "--generate-dependencies-with-compile", "--generate-nonsystem-dependencies-with-compile"];
pub(crate) const DEPENDENCY_FILE: [&str; 2] = ["-MF", "--dependency-output"];
pub(crate) const DEPENDENCY_TARGET: [&str; 2] = ["-MT", "-MQ"];
/// Flags with which a GPU compiler writes something other than an object or a library.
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

/// The calls that do the work of `words`, or `None` for a query or probe, which passes through untouched.
pub(crate) fn plan(context: &Context, words: &[String]) -> Option<Vec<Call>> {
    let kind = context.kind;
    let mut arguments = arguments::parse(kind, words.iter().map(|word| fix_paths(context, word)));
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
        arguments = runpath::drop_outside(arguments, &context.settings.root);
    }
    if kind == ToolKind::Gcc || other_product || sources(&arguments).is_empty() {
        return Some(vec![finish(context, arguments)]);
    }
    Some(one_call_for_each_source(context, arguments, compile_only))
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

/// Python's headers and packages, at paths that name neither this machine nor the Python version.
fn fix_paths(context: &Context, word: &str) -> String {
    let Settings { os, root, python, python_headers, .. } = context.settings;
    if *os == Os::Windows {
        // On Windows the whole interpreter is below the build's root already.
        return word.to_owned();
    }
    word.replace(python_headers.as_str(), os.join(root, Layout::PYTHON_HEADERS).as_str())
        .replace(&format!("{root}/{}/lib/python{python}/", Layout::ENV), &format!("{root}/{}/lib/python/", Layout::ENV))
}

fn seed_for(context: &Context, arguments: &[Argument]) -> u64 {
    context.seed_of(&sources(arguments), arguments.iter().find_map(Argument::output))
}

/// Each GPU source needs a seed of its own. Its object's path ends up in the code, so that path must not name a Python.
fn one_call_for_each_source(context: &Context, mut link: Vec<Argument>, compile_only: bool) -> Vec<Call> {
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
        let seed = seed_for(context, &arguments);
        let Settings { os, root, .. } = context.settings;
        let path = Utf8PathBuf::from(paths::absolute(*os, context.cwd, &source));
        let ending = if *os == Os::Windows { "obj" } else { "o" };
        let file = format!("{}.{ending}", path.file_stem().unwrap_or_default());
        let object = os.join(root, &format!("{}/{seed:08x}/{file}", Layout::SCRATCH));
        arguments.retain(|argument| argument.output().is_none());
        arguments.push(Argument::Pair("-o".to_owned(), object.to_string()));
        *slot = Argument::Input(object.to_string());
        let copy_to = compile_only.then(|| wanted.clone().unwrap_or(file.into()));
        if let Some(wanted) = copy_to.as_ref().filter(|_| context.settings.rules.names_dependency_files) {
            name_dependency_file(context.kind, &mut arguments, wanted);
        }
        calls.push(Call { object: Some(object), copy_to, ..finish(context, arguments) });
    }
    if !compile_only {
        link.retain(|argument| argument.value_of(&["-x"]).is_none() && !argument.is_flag(&["-xhip", "-xcu"]));
        calls.push(finish(context, link));
    }
    calls
}

/// The compiler would name the dependency file and its rule after our object, and not after the project's.
fn name_dependency_file(kind: ToolKind, arguments: &mut Vec<Argument>, object: &Utf8Path) {
    let target = if kind == ToolKind::Nvcc { "-MT" } else { "-MQ" };
    for (names, option, value) in
        [(DEPENDENCY_FILE, "-MF", &*object.with_extension("d")), (DEPENDENCY_TARGET, target, object)]
    {
        let is_named = arguments.iter().any(|argument| names.iter().any(|name| argument.words()[0].starts_with(name)));
        if !is_named && arguments.iter().any(|argument| argument.is_flag(&WRITES_DEPENDENCIES)) {
            arguments.push(Argument::Pair(option.to_owned(), value.to_string()));
        }
    }
}

fn finish(context: &Context, mut arguments: Vec<Argument>) -> Call {
    let sources: Vec<String> = sources(&arguments).iter().map(|source| context.name(source)).collect();
    let seed = seed_for(context, &arguments);
    let output = arguments.iter().find_map(Argument::output).map(|output| context.name(output));
    let subjects = if sources.is_empty() { output.as_slice() } else { sources.as_slice() };
    let rules = context.flag_rules(subjects);
    for rule in &rules {
        arguments.retain(|argument| !matches_any(&rule.remove, &argument.words().join(" "), true));
    }
    let mut call = Call::default();
    if context.kind != ToolKind::Gcc {
        call.targets = context.targets(&rules);
        call.asked_targets = device::set_targets(context.kind, &mut arguments, &call.targets);
    }
    if !sources.is_empty() {
        match context.kind {
            ToolKind::Gcc => arguments.push(Argument::Flag(format!("-frandom-seed={seed}"))),
            kind => device::set_identity(kind, &mut arguments, seed, context.settings.seed_header.as_deref()),
        }
        arguments
            .extend(context.settings.path_map_flags().filter(|_| context.kind != ToolKind::Nvcc).map(Argument::Flag));
    }
    if context.settings.os == Os::Windows {
        arguments.push(Argument::Flag(device::without_time_stamps(context.kind, sources.is_empty()).to_owned()));
    }
    let mut args = arguments::words(&arguments);
    args.extend(rules.iter().flat_map(|rule| rule.add.iter().cloned()));
    let is_library = arguments.iter().any(|argument| argument.is_flag(&["-shared", "--shared"]));
    let library = arguments.iter().find_map(Argument::output).filter(|_| is_library).map(Into::into);
    Call { args, sources, output, library, ..call }
}
