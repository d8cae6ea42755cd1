use camino::Utf8Path;
use serde_json::json;
use spokeshave_build::{
    Options, Session,
    authoring::{Address, Sketch, scaffold},
};
use spokeshave_host::files;
use spokeshave_recipe::{Backend, Compiler, Os, Problem, TargetSet, TorchVersion};

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
    progress::Progress,
    user_machine::{NamedGpu, python_series},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The recipe's name, which is its file's
    name: String,
    #[command(flatten)]
    source: Source,
    /// With `--git`, a tag, a branch or a full commit id [default: the default branch]. With `--pypi`, a version
    #[arg(long, value_name = "REV", conflicts_with_all = ["url", "path"])]
    rev: Option<String>,
    /// The project's folder inside the source
    #[arg(long, value_name = "DIR")]
    subdir: Option<String>,
    /// The toolchain [default: rocm with `--gfx`, cuda with `--sm`, cc for native code, or else none]
    #[arg(long, value_name = "NAME")]
    toolchain: Option<String>,
    /// Systems [default: all that the toolchain has]
    #[arg(long, value_name = "O", value_delimiter = ',', help_heading = "Matrix")]
    os: Vec<Os>,
    /// Python series, or an interpreter, environment or ComfyUI folder that has one [default: the Python on PATH]
    #[arg(long, value_name = "V", help_heading = "Matrix")]
    python: Vec<String>,
    /// Versions of torch
    #[arg(long, value_name = "V", value_delimiter = ',', help_heading = "Matrix")]
    torch: Vec<TorchVersion>,
    /// The AMD targets of one wheel. Repeat it for more wheels
    #[arg(long, value_name = "G", help_heading = "Matrix")]
    gfx: Vec<TargetSet>,
    /// The NVIDIA targets of one wheel. Repeat it for more wheels
    #[arg(long, value_name = "S", help_heading = "Matrix")]
    sm: Vec<TargetSet>,
    /// A target or a card's name, for one more wheel
    #[arg(long, value_name = "CARD", help_heading = "Matrix")]
    gpu: Vec<NamedGpu>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Source {
    /// A git repository
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// An sdist on your index, as NAME or NAME==VERSION [default version: the latest]
    #[arg(long, value_name = "NAME")]
    pypi: Option<String>,
    /// A tar or zip archive
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// A local folder
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
}

pub(super) fn run(args: Args, context: &Context) -> Result {
    let Args { name, source, rev, subdir, toolchain, os, python, torch, mut gfx, mut sm, gpu } = args;
    let python = python_series(&context.host, &python)?;
    for target in gpu.iter().map(|named| named.understood().target.clone()) {
        let sets = if target.backend() == Backend::Rocm { &mut gfx } else { &mut sm };
        sets.push(TargetSet::from_iter([target]));
    }
    if rev.is_some() && source.pypi.as_ref().is_some_and(|pin| pin.contains("==")) {
        return Err(Problem::new("both `--pypi` and `--rev` name a version", "leave out `--rev`").into());
    }
    let name = name.trim_end_matches(".toml").to_owned();
    let sketch = Sketch { name, address: source.address(rev, context), subdir, toolchain, os, python, torch, gfx, sm };
    let project = {
        let progress = Progress::new(&context.host, 1);
        let session = Session::new(&context.host, Options::default(), &progress);
        scaffold(&session, &context.catalogue, sketch)?
    };
    let (recipe, package) = (&project.recipe, &project.recipe.package);
    let file = project.catalogue.root.join(&recipe.text.own().name);
    if context.json {
        output::json(&json!({
            "recipe": recipe.name, "file": file, "package": package.name, "version": package.version,
            "license": package.license, "toolchain": recipe.build.toolchain,
        }));
    } else {
        let file = file.strip_prefix(&context.host.cwd).unwrap_or(&file);
        output::line(&format!("Wrote {file} for {} {}", package.name, package.version));
        let build = format!("spokeshave build {}", output::recipe_options(context, &recipe.name));
        output::line(&format!("Next: {build}"));
        if project.plans.iter().any(|plan| plan.platform.compiler != Compiler::None) {
            output::line(&format!("To learn in minutes whether a long build will pass: {build} --sample"));
        }
    }
    Ok(Exit::Done)
}

impl Source {
    fn address(self, revision: Option<String>, context: &Context) -> Address {
        // The user means a local path from here, and a recipe means it from the root.
        let from_root = |given: String| {
            let (root, path) = (&context.catalogue.root, context.host.cwd.join(&given));
            if given.contains(':') || *root == context.host.cwd || Utf8Path::new(&given).is_absolute() {
                return given;
            }
            let [root, path] = [root, &path].map(|path| files::canonicalize(path).unwrap_or(path.clone()));
            let shared =
                root.ancestors().enumerate().find_map(|(ups, above)| Some((ups, path.strip_prefix(above).ok()?)));
            shared.map_or(path.to_string(), |(ups, rest)| {
                format!("{}{rest}", if ups == 0 { "./".to_owned() } else { "../".repeat(ups) })
            })
        };
        match self {
            Self { git: Some(url), .. } => Address::Git { url: from_root(url), revision },
            Self { url: Some(url), .. } => Address::Archive { url },
            Self { pypi: Some(pin), .. } => match pin.split_once("==") {
                Some((name, version)) => {
                    Address::Pypi { name: name.trim().to_owned(), version: Some(version.to_owned()) }
                }
                None => Address::Pypi { name: pin, version: revision },
            },
            Self { path, .. } => Address::Path { path: from_root(path.unwrap_or_default()) },
        }
    }
}
