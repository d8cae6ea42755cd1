//! The network side, left to the git program because it knows the user's credentials, proxies and `insteadOf` rules.

use camino::Utf8Path;
use git2::{Oid, Repository, RepositoryInitOptions};
use spokeshave_host::{Host, Invocation, redact};

use crate::{Fetch, SourceError, paths};

/// Set when we run inside a git hook, they would point git at the user's repository.
const REPOSITORY_VARIABLES: [&str; 10] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Whether git would take the address for a path on this machine.
pub(super) fn is_local(url: &str) -> bool {
    url.starts_with("file://")
        || paths::is_absolute(url)
        || url.split_once(':').is_none_or(|(host, _)| host.contains('/'))
}

/// Makes a bare repository under `scratch` that holds the commit.
pub(super) fn fetch(fetch: &Fetch, url: &str, commit: Oid, scratch: &Utf8Path) -> Result<Repository, SourceError> {
    if fetch.offline && !is_local(url) {
        return Err(SourceError::Offline { origin: format!("`{}` at `{commit}`", redact(url)) });
    }
    let dir = scratch.join("git");
    Repository::init_opts(&dir, RepositoryInitOptions::new().bare(true).external_template(false))?;
    let git = fetch_command(fetch.host, &dir);
    let holding_commit =
        || Repository::open_bare(&dir).ok().filter(|repository| repository.find_commit(commit).is_ok());
    let mut attempt = 1;
    loop {
        // Some servers give out only what a ref names, so we ask for ever more: the commit, the branches, every ref.
        let mut output = git.clone().args(["--depth=1", "--", url, &commit.to_string()]).output()?;
        let mut wider =
            [&["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"][..], &["+refs/*:refs/all/*"]]
                .into_iter();
        while !output.success() || holding_commit().is_none() {
            let Some(refspecs) = wider.next() else { break };
            output = git.clone().args(["--", url]).args(refspecs).output()?;
            if !output.success() {
                break;
            }
        }
        if output.success() {
            return holding_commit()
                .ok_or_else(|| SourceError::NoCommit { url: redact(url), commit: commit.to_string() });
        }
        let (url, stderr) = (redact(url), output.stderr_end());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
        if says(&["does not appear to be a git repository", "' not found", "Repository not found"]) {
            return Err(SourceError::NoRepository { url, stderr });
        }
        let is_refused = says(&["Authentication failed", "could not read Username", "Permission denied", "error: 403"]);
        if is_refused || attempt >= fetch.host.retries.attempts {
            return Err(SourceError::GitFetch { url, stderr });
        }
        fetch.host.retries.back_off(attempt)?;
        attempt += 1;
    }
}

fn fetch_command(host: &Host, dir: &Utf8Path) -> Invocation {
    let mut env = host.env.clone();
    REPOSITORY_VARIABLES.iter().for_each(|name| env.remove(name));
    let settings = [
        format!("core.hooksPath={}", dir.join("no-hooks")),
        "gc.auto=0".to_owned(),
        "maintenance.auto=false".to_owned(),
        "http.lowSpeedLimit=1".to_owned(),
        format!("http.lowSpeedTime={}", host.retries.stall.as_secs().max(1)),
    ];
    Invocation::new("git", &env, &host.cwd)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GCM_INTERACTIVE", "never")
        // We read its messages.
        .env("LC_ALL", "C")
        .args(["--git-dir", dir.as_str()])
        .args(settings.iter().flat_map(|setting| ["-c", setting]))
        .args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"])
}
