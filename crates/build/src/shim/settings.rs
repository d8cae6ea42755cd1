//! What the pipeline tells its shims, in a file at the build's root.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Workspace, files};
use spokeshave_recipe::{FlagRule, Os, PythonVersion, TargetSet};
use spokeshave_toolchain::{Active, Layout, Tool};

use super::{Ccache, Queue, ccache::STAGER, shard::Share};
use crate::{Pins, RULES, Result, SharedCache, job::Job, parts::Parts, resources::FoundCcache};

const FILE: &str = "shim.json";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Settings {
    pub(super) os: Os,
    pub(super) root: Utf8PathBuf,
    pub(super) tools: Vec<Tool>,
    pub(super) python: PythonVersion,
    pub(super) python_headers: Utf8PathBuf,
    pub(super) path_maps: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    pub(super) targets: TargetSet,
    pub(super) torch: Option<String>,
    pub(super) rules: Vec<FlagRule>,
    pub(super) queue: Queue,
    pub(super) history: Utf8PathBuf,
    /// `None` when no object is to be reused.
    pub(super) caching: Option<Caching>,
    /// Set when the build only fills the shared cache.
    pub(super) share: Option<Share>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Caching {
    /// Without it, keys are still worked out, to say what it would save.
    pub(super) ccache: Option<Ccache>,
    /// The parts that all of the cell's objects have in their key.
    pub(super) shared: Parts,
}

impl Settings {
    pub(super) fn read(root: &Utf8Path) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(root.join(FILE)).ok()?).ok()
    }

    pub(super) fn path_map_flags(&self) -> impl Iterator<Item = String> {
        self.path_maps.iter().map(|(real, fixed)| format!("-ffile-prefix-map={real}={fixed}"))
    }
}

pub(crate) fn install(
    pins: &Pins,
    job: &Job,
    workspace: &mut Workspace,
    layout: &Layout,
    active: &Active,
) -> Result<()> {
    let (session, host) = (pins.session, pins.session.host);
    // Each recipe has its own, because a build can write to them and must not reach another recipe's objects.
    let [history, objects] =
        ["history", "objects"].map(|kind| host.store.root().join(kind).join(&pins.project.recipe.name));
    let queue = session.resources.queue(host)?;
    let names = names_in_source(layout);
    let caching = (!session.options.no_cache).then(|| {
        let ccache =
            |found: &FoundCcache| Ccache { program: found.program.clone(), folder: objects, settings: sharing(pins) };
        Caching { ccache: session.resources.ccache(host).map(ccache), shared: shared_parts(job, &names) }
    });
    let ccache = caching.as_ref().and_then(|caching| caching.ccache.as_ref());
    for folder in [&history, &queue.folder].into_iter().chain(ccache.map(|ccache| &ccache.folder)) {
        workspace.allow_writes(folder)?;
    }
    match ccache.and(session.options.shared_cache.as_ref()) {
        Some(SharedCache::Folder(folder)) => workspace.allow_writes(folder)?,
        Some(SharedCache::Server(_)) => workspace.allow_network(),
        None => {}
    }
    let stager = ccache.map(|_| layout.os.exe(STAGER));
    let settings = Settings {
        os: layout.os,
        root: layout.inside.clone(),
        tools: active.tools.clone(),
        python: job.plan.cell.python,
        python_headers: job.found.python.include.clone(),
        path_maps: active.path_maps.clone(),
        targets: job.plan.cell.targets.clone(),
        torch: job.plan.cell.torch.as_ref().map(ToString::to_string),
        rules: job.plan.build.flags.to_vec(),
        queue,
        history,
        caching,
        share: pins.shard().map(|shard| Share::new(shard, !job.plan.cell.targets.is_empty(), &names)),
    };
    fs_err::write(layout.outside(FILE), serde_json::to_vec(&settings).map_err(std::io::Error::from)?)?;
    // A name of its own, so that a build outlives an upgrade. Windows could not remove a link to a running program.
    let own = layout.outside("shim");
    match layout.os {
        Os::Linux => files::link_or_copy(&host.exe, &own)?,
        Os::Windows => drop(fs_err::copy(&host.exe, &own)?),
    }
    let mut places = active.tools.iter().map(|tool| &tool.at).chain(&stager);
    Ok(places.try_for_each(|at| files::link_or_copy(&own, layout.outside(at)))?)
}

fn sharing(pins: &Pins) -> Vec<(String, String)> {
    let Some(cache) = &pins.session.options.shared_cache else { return Vec::new() };
    // A shard must not be content with its own machine's cache. Others offer what they have there.
    let reach = if pins.shard().is_some() { "REMOTE_ONLY" } else { "RESHARE" };
    let settings = [
        ("REMOTE_STORAGE", cache.for_ccache()),
        ("NAMESPACE", pins.project.recipe.name.clone()),
        (reach, "1".to_owned()),
    ];
    settings.map(|(name, value)| (name.to_owned(), value)).into()
}

fn names_in_source(layout: &Layout) -> Vec<String> {
    let source = layout.outside(Layout::SOURCE);
    let entries = walkdir::WalkDir::new(&source).sort_by_file_name().into_iter().flatten();
    entries.filter_map(|entry| Some(entry.path().strip_prefix(&source).ok()?.to_str()?.replace('\\', "/"))).collect()
}

fn shared_parts(job: &Job, names: &[String]) -> Parts {
    let mut parts = Parts::default();
    let tools: Vec<_> = job.found.identities.iter().filter(|tool| tool.name != "python").collect();
    // Compilers and device libraries come in wheels that are native and yet for any Python.
    let is_toolchain = |file: &&String| file.contains("-none-") && !file.ends_with("-any.whl");
    let packages: Vec<_> = job.lock.build.iter().map(|package| &package.file).filter(is_toolchain).collect();
    let conda = job.lock.conda.iter().filter(|package| package.name.contains("_linux-64")).map(|package| &package.file);
    parts.add("the toolchain", &(RULES, tools, packages, conda.collect::<Vec<_>>()));

    // A list of dependencies cannot show that a new header would now be found before the one that it names.
    let is_header = |name: &&String| spokeshave_toolchain::is_header(Utf8Path::new(name));
    parts.add("the set of header files", &names.iter().filter(is_header).collect::<Vec<_>>());
    parts
}
