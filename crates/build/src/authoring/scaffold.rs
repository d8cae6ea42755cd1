//! Writes a first recipe for a source.

use std::collections::BTreeSet;

use spokeshave_host::{Host, Invocation};
use spokeshave_recipe::{
    Document, Os, Problem, PythonVersion, Recipe, Rules, TargetSet, TorchVersion, is_distribution_name, is_requirement,
    requirement_name,
};
use spokeshave_source::Fetch;
use toml::Value;

use super::{address::Address, hints::Hints, imports, metadata::Metadata};
use crate::{
    build_dir::{PatchedSource, git_version},
    catalogue::{Catalogue, LoadedRecipe},
    resolve::{Declared, RecipeGraph},
    session::{Result, Session},
    stages::licences,
};

const SCHEMA: &str = ".schema.json";
/// For a machine that has no Python yet.
const USUAL_PYTHON: &str = "3.12";
/// Git for Windows would otherwise change the line endings inside patches.
const ATTRIBUTES: [&str; 3] = ["patches/** -text", "recipes/*.toml text eol=lf", "recipes/*.lock text eol=lf"];

/// What the user says of a new recipe. The source tells the rest.
pub struct Sketch {
    pub name: String,
    pub address: Address,
    pub subdir: Option<String>,
    pub toolchain: Option<String>,
    pub os: Vec<Os>,
    pub python: Vec<PythonVersion>,
    pub torch: Vec<TorchVersion>,
    pub gfx: Vec<TargetSet>,
    pub sm: Vec<TargetSet>,
}

/// Reads the source, and writes `recipes/NAME.toml` for it.
pub fn scaffold(session: &Session, catalogue: &Catalogue, mut sketch: Sketch) -> Result<LoadedRecipe> {
    let path = format!("recipes/{}.toml", sketch.name);
    if !is_distribution_name(&sketch.name) {
        let message = format!("`{}` cannot name a recipe", sketch.name);
        return Err(Problem::new(message, "use letters, digits, `-`, `_` and `.`").into());
    }
    if catalogue.root.join(&path).exists() {
        let help = "choose another name, or move its pin with `spokeshave lock --rev`";
        return Err(Problem::new(format!("`{path}` exists already"), help).into());
    }
    if sketch.python.is_empty() {
        sketch.python.extend(python_on_path(session.host).or(USUAL_PYTHON.parse().ok()));
    }
    let newest = sketch.python.iter().copied().max();
    let newest = newest.ok_or_else(|| Problem::new("the recipe needs a Python", "name one with `--python`"))?;
    let pinned = sketch.address.pin(session, catalogue, newest)?;
    let version = pinned.version.as_ref().map_or("0".to_owned(), ToString::to_string);
    let mut keys: Vec<(&str, Value)> = pinned.keys.iter().map(|(key, text)| (*key, text.as_str().into())).collect();
    if let [("git", url), ("commit", commit)] = pinned.keys.as_slice() {
        let ask = |fetch: &Fetch| Ok(fetch.submodules_if_some_are_skipped(&catalogue.git_address(url), commit)?);
        session.stage(&sketch.name, "fetching the source");
        keys.extend(session.fetching(&sketch.name, ask)?.map(|paths| ("submodules", list(paths))));
    }

    let read_only = session.read_only();
    let open = |file| {
        RecipeGraph::new(&read_only, LoadedRecipe::from_file(catalogue.clone(), file)?, None).with_tree_digests()
    };
    let unread = open(Document { name: path.clone(), text: draft(&sketch, &version, keys) })?;
    let source = PatchedSource::new(session.host, unread.source.get()?, &[], &unread.recipe().plans[0])?;
    let hints = Hints::read(&source.project()?)?;
    if hints.needs_torch() && sketch.torch.is_empty() {
        let help =
            "name it and the GPU, such as `--torch 2.13.0+rocm10.0.0 --gfx gfx1201` or `--torch 2.13.0+cu130 --sm 90`";
        return Err(Problem::new("the source's build needs torch", help).into());
    }
    let mut file =
        unread.recipe().recipe.text.own().with("build", "toolchain", Some(toolchain(&sketch, hints.is_compiled)))?;
    file.text += &build_settings(&hints);

    let graph = open(file)?;
    let metadata = Metadata::of(&graph, graph.recipe().native_or_first_plan(), &source)?;
    // A named licence without its file would fail the build.
    let has_file =
        !licences::inventory(Rules::NEWEST, &source.top, sketch.subdir.as_deref(), [].iter())?.texts.is_empty();
    let mut file = (graph.recipe().recipe.text.own().with("package", "name", Some(&metadata.name))?)
        .with("package", "version", Some(&metadata.version.to_string()))?
        .with("package", "license", metadata.license.as_deref().filter(|_| has_file))?;
    let (imports, declared) = (imports::guess(&source.project()?, &metadata.name), Declared::read(&source.project()?)?);
    file.text += &verify_settings(&imports, &metadata, &sketch, &declared);
    LoadedRecipe::from_file(catalogue.clone(), file.clone())?;
    if git_version::is_fallback(&metadata.version) {
        let (version, cure) = (&metadata.version, git_version::CURE);
        session
            .note(&format!("warning: the source's version came out as `{version}`; set `package.version`, and {cure}"));
    }

    protect_line_endings(catalogue, &sketch.address)?;
    catalogue.write(&format!("recipes/{SCHEMA}"), format!("{:#}\n", Recipe::schema().as_value()).as_bytes())?;
    catalogue.write(&path, file.text.as_bytes())?;
    LoadedRecipe::from_file(catalogue.clone(), file)
}

/// The Python that the user will most likely install the wheel into.
fn python_on_path(host: &Host) -> Option<PythonVersion> {
    ["python3", "python"].into_iter().find_map(|name| {
        let ask = ["-I", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"];
        Invocation::new(host.env.which(name)?, &host.env, &host.cwd).args(ask).read().ok()?.parse().ok()
    })
}

fn toolchain(sketch: &Sketch, is_compiled: bool) -> &str {
    match &sketch.toolchain {
        Some(chosen) => chosen,
        None if !sketch.gfx.is_empty() => "rocm",
        None if !sketch.sm.is_empty() => "cuda",
        None if is_compiled => "cc",
        None => "none",
    }
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> Value {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().into()
}

/// Enough of a recipe to fetch the source. `[build]` comes last, so that settings can be appended.
fn draft(sketch: &Sketch, version: &str, pin: Vec<(&str, Value)>) -> String {
    let line = |key: &str, value: Value| format!("{key} = {value}\n");
    let subdir = sketch.subdir.iter().map(|subdir| ("subdir", subdir.as_str().into()));
    let source: String = pin.into_iter().chain(subdir).map(|(key, value)| line(key, value)).collect();
    let sets = |sets: &[TargetSet]| {
        let one = |set: &TargetSet| if set.iter().count() == 1 { set.to_string().into() } else { list(set.iter()) };
        Value::Array(sets.iter().map(one).collect())
    };
    let axes = [
        ("os", list(&sketch.os)),
        ("python", list(&sketch.python)),
        ("torch", list(&sketch.torch)),
        ("gfx", sets(&sketch.gfx)),
        ("sm", sets(&sketch.sm)),
    ];
    let given = axes.into_iter().filter(|(_, values)| values.as_array().is_some_and(|values| !values.is_empty()));
    let matrix: String = given.map(|(key, values)| line(key, values)).collect();
    format!(
        "#:schema ./{SCHEMA}\nformat = 1\n\n[package]\nname = \"{}\"\nversion = \"{version}\"\n\n\
         [source]\n{source}\n[matrix]\n{matrix}\n[build]\n{}",
        sketch.name,
        line("toolchain", toolchain(sketch, true).into()),
    )
}

fn build_settings(hints: &Hints) -> String {
    let requires = list(hints.declared.iter().chain(&hints.undeclared));
    // Without `requires`, the source's own list is used, and stays right when the pin moves. The matrix supplies torch.
    let mut text = if hints.undeclared.iter().all(|name| name == "torch") {
        format!("# The source's own requirements are used. To replace them:\n# requires = {}\n", list(&hints.declared))
    } else {
        format!("# setup.py imports more than it declares.\nrequires = {requires}\n")
    };
    if !hints.force_build.is_empty() {
        let switches: Vec<String> = hints.force_build.iter().map(|name| format!("{name} = \"TRUE\"")).collect();
        text += &format!("# Or else setup.py downloads a wheel.\nenv = {{ {} }}\n", switches.join(", "));
    }
    text
}

fn verify_settings(imports: &[String], metadata: &Metadata, sketch: &Sketch, declared: &Declared) -> String {
    if imports.is_empty() {
        return "\n[verify]\n# The modules that must import. Without any, only the extension modules are tried.\nimports = []\n".to_owned();
    }
    // An extra's requirements are not installed by default, and the matrix supplies torch. What the build requires is
    // locked already, at a version that the wheel's range may contradict.
    let is_built_with = |line: &str| {
        declared.requires.iter().any(|own| !own.contains(';') && requirement_name(own) == requirement_name(line))
    };
    let is_wanted = |line: &&String| {
        is_requirement(line)
            && !is_built_with(line)
            && !line.contains("extra ==")
            && !line.contains("extra==")
            && (sketch.torch.is_empty() || requirement_name(line) != "torch")
    };
    let requires: Vec<&String> = metadata.requires.iter().filter(is_wanted).collect();
    let requires = match requires.is_empty() {
        true => String::new(),
        false => {
            format!("# What the wheel requires, which the imports are tried with.\nrequires = {}\n", list(requires))
        }
    };
    format!("\n[verify]\nimports = {}\n{requires}", list(imports))
}

/// Adds to the user's file, and changes none of its lines.
fn protect_line_endings(catalogue: &Catalogue, address: &Address) -> Result<()> {
    let mut wanted = ATTRIBUTES.map(String::from).to_vec();
    // A source below the root is checked out with it, and its bytes are an input.
    if let Address::Path { path } = address {
        let folder = path.replace('\\', "/");
        let folder = folder.trim_start_matches("./").trim_end_matches('/');
        if !folder.is_empty() && !folder.starts_with(['.', '/']) && !folder.contains(':') {
            wanted.push(format!("\"{folder}/**\" -text"));
        }
    }
    let mut bytes = catalogue.read(".gitattributes")?.unwrap_or_default();
    let present: BTreeSet<String> =
        String::from_utf8_lossy(&bytes).lines().map(|line| line.trim().to_owned()).collect();
    let missing: String =
        wanted.iter().filter(|line| !present.contains(*line)).map(|line| format!("{line}\n")).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if bytes.last().is_some_and(|last| *last != b'\n') {
        bytes.push(b'\n');
    }
    bytes.extend(missing.as_bytes());
    catalogue.write(".gitattributes", &bytes)
}
