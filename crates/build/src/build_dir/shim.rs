//! Installs the shim in a build folder, under each compiler's name, and writes its settings.

use camino::Utf8Path;
use spokeshave_digest::{CacheKey, key_list};
use spokeshave_host::{Workspace, files};
use spokeshave_recipe::{Layout, Os};
use spokeshave_shim::protocol::{Caching, Ccache, Settings, ShardFiles, SharedCache};
use spokeshave_toolchain::{BuildEnv, is_header};

use super::{inputs::BuildInputs, known_errors};
use crate::session::{Result, Session};

pub(super) fn install(
    session: &Session,
    inputs: &BuildInputs,
    workspace: &mut Workspace,
    layout: &Layout,
    env: &BuildEnv,
) -> Result<()> {
    let (host, cell) = (session.host, &inputs.plan.cell);
    // One folder for each recipe, because a build can write there and must not reach another recipe's objects.
    let [history, objects] = ["history", "objects"].map(|kind| host.store.root().join(kind).join(inputs.recipe));
    let budget = session.resources.budget(host)?;
    let names = names_in_source(layout);
    let caching = (!session.options.no_cache).then(|| Caching {
        ccache: session.resources.ccache(host).map(|found| Ccache {
            program: found.program.clone(),
            folder: objects,
            settings: remote_storage_settings(session, inputs),
        }),
        common_key: common_key(inputs, &names),
    });
    let ccache = caching.as_ref().and_then(|caching| caching.ccache.as_ref());
    for folder in [&history, &budget.queue].into_iter().chain(ccache.map(|ccache| &ccache.folder)) {
        workspace.allow_writes(folder)?;
    }
    match ccache.and(session.options.shared_cache.as_ref()) {
        Some(SharedCache::Folder(folder)) => workspace.allow_writes(folder)?,
        Some(SharedCache::Server(_)) => workspace.allow_network(),
        None => {}
    }
    let stub_compiler = ccache.map(|_| layout.os.exe(Ccache::STUB_COMPILER));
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
        flag_rules: inputs.plan.build.flags.to_vec(),
        budget,
        out_of_memory: known_errors::out_of_memory_signs(),
        history,
        caching,
        shard: inputs.shard.map(|shard| ShardFiles::new(shard, !cell.targets.is_empty(), &names)),
    };
    settings.write(&layout.outside)?;
    // The build gets its own link to this program, so that it survives an upgrade. Windows gets a copy, because it
    // cannot remove a link to a running program.
    let own = layout.outside("shim");
    match layout.os {
        Os::Linux => files::link_or_copy(&host.exe, &own)?,
        Os::Windows => drop(fs_err::copy(&host.exe, &own)?),
    }
    let mut places = env.tools.iter().map(|tool| &tool.at).chain(&stub_compiler);
    Ok(places.try_for_each(|at| files::link_or_copy(&own, layout.outside(at)))?)
}

fn remote_storage_settings(session: &Session, inputs: &BuildInputs) -> Vec<(String, String)> {
    let Some(cache) = &session.options.shared_cache else { return Vec::new() };
    // A shard must fill the shared cache, so a local hit does not count. Other builds upload their local hits.
    let mode = if inputs.shard.is_some() { "REMOTE_ONLY" } else { "RESHARE" };
    let settings =
        [("REMOTE_STORAGE", cache.for_ccache()), ("NAMESPACE", inputs.recipe.to_owned()), (mode, "1".to_owned())];
    settings.map(|(name, value)| (name.to_owned(), value)).into()
}

fn names_in_source(layout: &Layout) -> Vec<String> {
    let source = layout.outside(Layout::SOURCE);
    let entries = walkdir::WalkDir::new(&source).sort_by_file_name().into_iter().flatten();
    entries.filter_map(|entry| Some(entry.path().strip_prefix(&source).ok()?.to_str()?.replace('\\', "/"))).collect()
}

/// The inputs that every object of the cell has in its cache key.
fn common_key(inputs: &BuildInputs, names: &[String]) -> CacheKey {
    let (lock, mut key) = (inputs.lock, CacheKey::default());
    let tools: Vec<_> = inputs.toolchain.identities.iter().filter(|tool| tool.name != "python").collect();
    // Compilers and device libraries come in wheels that have a platform tag and no ABI tag.
    let is_toolchain = |file: &&String| file.contains("-none-") && !file.ends_with("-any.whl");
    let packages: Vec<_> = lock.build.iter().map(|package| &package.file).filter(is_toolchain).collect();
    let conda = lock.conda.iter().filter(|package| package.name.contains("_linux-64")).map(|package| &package.file);
    key.add("the toolchain", key_list![inputs.rules.object_generation, tools, packages, conda.collect::<Vec<_>>()]);

    // A dependency list cannot show that a new header would now be found ahead of the one that it names.
    let headers: Vec<_> = names.iter().filter(|name| is_header(Utf8Path::new(name))).collect();
    key.add("the set of header files", headers);
    key
}
