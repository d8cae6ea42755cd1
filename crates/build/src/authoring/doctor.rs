//! Probes the machine with the same checks that a build makes.

use spokeshave_host::{Host, Invocation, Sandbox};
use spokeshave_recipe::{CellPlan, Check, Document, Layout, Os};
use spokeshave_toolchain::gpus;

use crate::{
    build_dir::{BuildDir, Log},
    catalogue::{Catalogue, LoadedRecipe},
    resolve::{RecipeGraph, Relock},
    run::survey,
    session::{Result, Session, help_of},
    stages::{preflight, room},
};

fn check(name: &str, result: Result<String>) -> Check {
    match result {
        Ok(detail) => Check::passed(name, detail),
        Err(error) => Check::failed(name, error.to_string(), help_of(&error)),
    }
}

/// What a bug ticket should say about the machine.
pub fn machine(session: &Session) -> Vec<Check> {
    let host = session.host;
    let cards: Vec<String> = gpus(host)
        .iter()
        .map(|gpu| gpu.target.as_ref().map_or(gpu.name.clone(), |target| format!("{} ({target})", gpu.name)))
        .collect();
    let mut checks = vec![
        Check::passed("spokeshave", env!("CARGO_PKG_VERSION")),
        Check::passed(
            "system",
            format!(
                "{}, {} cores, {} GiB of memory available",
                system(host),
                host.cores,
                session.resources.memory() >> 30
            ),
        ),
        Check::passed(
            "gpu",
            if cards.is_empty() { "none found; building needs none".to_owned() } else { cards.join("; ") },
        ),
        check("store", host.store.temp_dir().map_err(Into::into).and_then(|folder| room::check_disk(folder.path()))),
        check("uv", session.toolbox.uv.version().map_err(Into::into)),
    ];
    checks.push(
        match host.env.which("git").map(|git| Invocation::new(git, &host.env, &host.cwd).arg("--version").read()) {
            Some(Ok(version)) => Check::passed("git", version),
            _ => Check::warning("git", "not found", "install git to build recipes that have a `git` source"),
        },
    );
    checks.push(match session.resources.ccache(host) {
        Some(ccache) => Check::passed("ccache", ccache.version.to_string()),
        None => Check::not_run("ccache", "not found; only a shared cache on a server needs it"),
    });
    checks.push(match host.sandbox() {
        Ok(Sandbox::None) if Os::NATIVE == Os::Linux => Check::warning(
            "sandbox",
            "none",
            "leave out `--sandbox none`, to keep builds from your files and the network",
        ),
        sandbox => check("sandbox", sandbox.map(|sandbox| sandbox.to_string()).map_err(Into::into)),
    });
    checks
}

fn system(host: &Host) -> String {
    let linux = fs_err::read_to_string("/etc/os-release").ok().filter(|_| Os::NATIVE == Os::Linux).and_then(|text| {
        text.lines().find_map(|line| Some(line.strip_prefix("PRETTY_NAME=")?.trim_matches('"').to_owned()))
    });
    let windows =
        || Invocation::new(host.env.get("COMSPEC")?, &host.env, &host.cwd).args(["/d", "/c", "ver"]).read().ok();
    linux.or_else(windows).unwrap_or_else(|| Os::NATIVE.to_string())
}

/// Tries toolchain `cc` with whichever Python is installed, through a recipe that builds nothing.
pub fn default_toolchain(session: &Session, catalogue: &Catalogue) -> Vec<Check> {
    try_default_toolchain(session, catalogue).unwrap_or_else(|error| vec![check("set-up", Err(error))])
}

fn try_default_toolchain(session: &Session, catalogue: &Catalogue) -> Result<Vec<Check>> {
    let Some(python) = session.toolbox.interpreters.installed(None)? else {
        return Ok(vec![Check::failed("python", "none found", "install CPython 3.8 or later for x86-64")]);
    };
    let series = python.version.rsplit_once('.').map_or("", |(series, _)| series);
    let source = session.host.store.temp_dir()?;
    fs_err::write(source.path().join("setup.py"), "")?;
    let text = format!(
        "format = 1\npackage = {{ name = 'doctor', version = '0' }}\nsource.path = {}\n\
         matrix = {{ os = '{}', python = '{series}' }}\nbuild = {{ method = 'setup.py', requires = [] }}\n",
        toml::Value::from(source.path().as_str()),
        Os::NATIVE
    );
    let file = Document { name: source.path().join("doctor.toml").into_string(), text };
    let graph = RecipeGraph::new(session, LoadedRecipe::from_file(catalogue.clone(), file)?, None);
    Ok(graph.recipe().plans.iter().flat_map(|plan| cell(&graph, plan)).collect())
}

/// Sets a cell up as a build would, and stops before the build. Later checks need the earlier ones to have passed.
pub fn cell(graph: &RecipeGraph, plan: &CellPlan) -> Vec<Check> {
    let mut checks: Vec<_> = survey::lacks(graph, plan).into_iter().map(|lack| check("set-up", Err(lack))).collect();
    if checks.is_empty()
        && let Err(error) = probe_cell(graph, plan, &mut checks)
    {
        checks.push(check("set-up", Err(error)));
    }
    checks
}

fn probe_cell(graph: &RecipeGraph, plan: &CellPlan, checks: &mut Vec<Check>) -> Result<()> {
    let session = graph.session;
    if !session.toolbox.has_python(plan)? {
        session.toolbox.interpreters.find_or_download(plan.cell.python)?;
    }
    let (lock, _) = graph.lock(plan, Relock::IfStale)?;
    // The wheels of `build.wheels` would take a build, and no check here needs them.
    let cell = graph.resolve(plan, lock, Vec::new())?;
    let lock = &cell.pinned.lock;
    checks.extend(cell.toolchain.identities.iter().map(|tool| Check::passed(&tool.name, &tool.description)));
    let of_sdk = ["rocm", "cuda-toolkit", "nvidia-cuda-nvcc"].into_iter().filter_map(|name| lock.package(name));
    checks.extend(of_sdk.map(|package| Check::passed(&package.name, package.version.to_string())));

    let build_dir = BuildDir::open(session, &cell.build_inputs(crate::build_dir::Scope::Whole))?;
    checks.extend(build_dir.env.notes.iter().map(|note| Check::warning("sdk", note, "provenance will say so")));
    checks.extend(build_dir.check_torch(plan, lock).transpose().map(|torch| check("torch", torch)));
    checks.push(check("disk", room::check_disk(&build_dir.layout.outside(Layout::TEMP))));
    checks.push(check("paths", room::check_paths(&build_dir.layout)));
    let mut log = Log::create(Log::path(session.host, "doctor", &plan.cell.id))?;
    checks
        .push(check("preflight", preflight::check_compiler(plan, &build_dir, &mut log, preflight::Headers::Compiled)));
    Ok(())
}
