//! Installs the shim in a build folder, under each compiler's name, and writes its settings.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use spokeshave_digest::{CacheKey, KeyInput, key_list};
use spokeshave_host::{Host, Workspace, files};
use spokeshave_recipe::{Layout, LockedPackage, Os};
use spokeshave_shim::protocol::{Caching, Place, Server, Settings, ShardFiles, SharedCache};
use spokeshave_toolchain::BuildEnv;

use super::{
    inputs::{BuildInputs, Scope},
    known_errors,
};
use crate::session::{Result, Session};

/// Placeholders whose values tell a project what to compile for, and how many files at once.
const FOR_THE_PROJECT: [&str; 7] = ["gfx", "sm", "sm-dotted", "targets", "family", "first-gfx", "jobs"];
const CMAKE_LANGUAGES: [&str; 4] = ["C", "CXX", "HIP", "CUDA"];

/// The folder with what a recipe's compiles took last time.
pub(crate) fn history_folder(host: &Host, recipe: &str) -> Utf8PathBuf {
    host.store.root().join("history").join(recipe)
}

/// Writes the header that gives nvcc its seed under CUDA 12, and returns its path as the build sees it.
fn seed_header(inputs: &BuildInputs, layout: &Layout) -> Result<Option<Utf8PathBuf>> {
    const NAME: &str = "seed.h";
    if inputs.lock.nvcc().is_none_or(|nvcc| nvcc.release()[0] > 12) {
        return Ok(None);
    }
    fs_err::write(layout.outside(NAME), Settings::SEED_HEADER)?;
    // Debug information records a header's time.
    files::set_mtime(layout.outside(NAME), inputs.rules.epoch)?;
    Ok(Some(layout.inside(NAME)))
}

pub(super) fn install(
    session: &Session,
    inputs: &BuildInputs,
    workspace: &mut Workspace,
    layout: &Layout,
    env: &mut BuildEnv,
) -> Result<()> {
    let (host, cell) = (session.host, &inputs.plan.cell);
    let (history, budget) = (history_folder(host, inputs.recipe), session.resources.budget(host)?);
    for folder in [&history, &budget.queue] {
        workspace.enclosure.allow_writes(folder)?;
    }
    let is_cached = !session.options.no_cache && session.resources.is_cache_on(host);
    let caching = is_cached.then(|| caching(session, inputs, workspace, env)).transpose()?;
    let has_server = caching.as_ref().is_some_and(|caching| matches!(caching.shared, Some(Place::Server(_))));
    let has_launcher = inputs.rules.launches_from_cmake && inputs.plan.build.shim;
    let (shard, sampling) = match &inputs.scope {
        Scope::Whole => (None, None),
        Scope::Shard(shard) => {
            (Some(ShardFiles::new(*shard, !cell.targets.is_empty(), &names_in_source(layout))), None)
        }
        Scope::Sample(sampling) => (None, Some(sampling.clone())),
    };
    let settings = Settings {
        rules: inputs.rules,
        os: layout.os,
        root: layout.inside.clone(),
        tools: env.tools.clone(),
        python: cell.python,
        python_headers: inputs.toolchain.python.include.clone(),
        path_maps: env.path_maps.clone(),
        targets: cell.targets.clone(),
        torch: cell.torch.as_ref().map(ToString::to_string),
        seed_header: seed_header(inputs, layout)?,
        flag_rules: inputs.plan.build.flags.to_vec(),
        budget,
        out_of_memory: known_errors::out_of_memory_signs(),
        history,
        caching,
        shard,
        sampling,
    };
    settings.write(&layout.outside)?;
    fs_err::create_dir_all(layout.outside(Layout::SCRATCH))?;

    // The build gets its own link to this program, so that it survives an upgrade. Windows gets a copy, because it
    // cannot remove a link to a running program.
    let own = layout.outside("shim");
    match layout.os {
        Os::Linux => files::link_or_copy(&host.exe, &own)?,
        Os::Windows => drop(fs_err::copy(&host.exe, &own)?),
    }
    let helpers = [has_server.then_some(Server::STUB_COMPILER), has_launcher.then_some(Settings::LAUNCHER)];
    let helpers = helpers.into_iter().flatten().map(|at| layout.os.exe(at));
    for at in env.tools.iter().map(|tool| tool.at.clone()).chain(helpers) {
        files::link_or_copy(&own, layout.outside(&at))?;
    }
    let launcher = layout.inside(&layout.os.exe(Settings::LAUNCHER)).as_str().replace('\\', "/");
    for name in CMAKE_LANGUAGES.map(|language| format!("CMAKE_{language}_COMPILER_LAUNCHER")) {
        // The recipe's own value stays.
        if has_launcher && env.env.get(&name).is_none() {
            env.env.set(name, &launcher);
        }
    }
    Ok(())
}

/// Each recipe has its own folders, because a build can write there and must not reach another recipe's objects.
fn caching(session: &Session, inputs: &BuildInputs, workspace: &mut Workspace, env: &BuildEnv) -> Result<Caching> {
    let host = session.host;
    let local = host.store.root().join("objects").join(inputs.recipe);
    let locks = session.resources.folder(host)?.join("locks");
    workspace.enclosure.allow_writes(&local)?;
    workspace.enclosure.allow_writes(&locks)?;
    let shared = match &session.options.shared_cache {
        Some(SharedCache::Folder(top)) => {
            let folder = top.join(inputs.recipe);
            // A folder that we may only read still serves its objects.
            workspace.enclosure.show(&folder);
            workspace
                .enclosure
                .allow_writes(&folder)
                .or_else(|error| if top.is_dir() { Ok(()) } else { Err(error) })?;
            Some(Place::Folder(folder))
        }
        Some(server @ SharedCache::Server(_)) => session.resources.ccache(host).map(|found| {
            workspace.enclosure.allow_network();
            spokeshave_toolchain::show_program(&mut workspace.enclosure, &found.program);
            let namespace = inputs.recipe.to_owned();
            Place::Server(Server { ccache: found.program.clone(), address: server.for_ccache(), namespace })
        }),
        None => None,
    };
    let variables = inputs.plan.platform.env.iter().chain(&inputs.plan.build.env).collect::<BTreeMap<_, _>>();
    let for_project = variables.into_iter().filter(|(_, template)| template.is_one_of(&FOR_THE_PROJECT));
    let project_variables =
        for_project.filter_map(|(name, _)| Some((name.clone(), env.env.get(name)?.to_owned()))).collect();
    Ok(Caching { local: Place::Folder(local), shared, locks, common_key: common_key(inputs), project_variables })
}

fn names_in_source(layout: &Layout) -> Vec<String> {
    let source = layout.outside(Layout::SOURCE);
    let entries = walkdir::WalkDir::new(&source).sort_by_file_name().into_iter().flatten();
    entries.filter_map(|entry| Some(entry.path().strip_prefix(&source).ok()?.to_str()?.replace('\\', "/"))).collect()
}

/// The inputs that every object of the cell has in its cache key.
fn common_key(inputs: &BuildInputs) -> CacheKey {
    let (lock, mut key) = (inputs.lock, CacheKey::default());
    let tools: Vec<_> = inputs.toolchain.identities.iter().filter(|tool| tool.name != "python").collect();
    let packages = lock.build.iter().filter(|package| may_hold_a_compiler(package)).map(|package| &package.sha256);
    let conda = lock.conda.iter().filter(|package| package.name.contains("_linux-64")).map(|package| &package.sha256);
    let generation = inputs.rules.object_generation;
    key.add("the toolchain", key_list![generation, tools, KeyInput::list(packages), KeyInput::list(conda)]);
    key
}

/// Compilers and device bitcode come in the SDKs' packages, or in wheels that have a platform tag and no ABI tag.
/// AMD's packages for one GPU hold only its libraries' kernels, and would keep GPU cells from sharing objects.
fn may_hold_a_compiler(package: &LockedPackage) -> bool {
    let is_of_sdk = ["rocm-sdk", "nvidia-"].iter().any(|start| package.name.starts_with(start));
    let has_programs = package.file.contains("-none-") && !package.file.ends_with("-any.whl");
    (is_of_sdk || has_programs) && !package.name.contains("-gfx")
}
