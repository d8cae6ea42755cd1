//! The network side, left to the git program because it knows the user's credentials, proxies and `insteadOf` rules.

use std::collections::BTreeMap;
use std::io::Write;

use camino::Utf8Path;
use git2::{Oid, Repository, RepositoryInitOptions};
use spokeshave_host::{Host, Invocation, Output, Stream, files, redact};

use crate::{SourceError, paths};

/// A git hook sets these variables, which would point our git commands at the user's repository.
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

/// git streams a file of more bytes than this. libgit2 would hold it in memory.
pub(super) const LARGE_BLOB: usize = 16 << 20;

/// What running git against a remote needs.
#[derive(Clone, Copy)]
pub(crate) struct Network<'a> {
    pub(crate) host: &'a Host,
    /// Allows only repositories on this machine.
    pub(crate) offline: bool,
}

/// Whether git would take the address for a path on this machine.
pub(super) fn is_local(url: &str) -> bool {
    url.starts_with("file://")
        || paths::is_absolute(url)
        || url.split_once(':').is_none_or(|(host, _)| host.contains('/'))
}

/// Makes a bare repository under `scratch` that holds the commit.
pub(super) fn fetch(network: Network, url: &str, commit: Oid, scratch: &Utf8Path) -> Result<Repository, SourceError> {
    if network.offline && !is_local(url) {
        return Err(SourceError::Offline { origin: format!("`{}` at `{commit}`", redact(url)) });
    }
    let dir = scratch.join("git");
    Repository::init_opts(&dir, RepositoryInitOptions::new().bare(true).external_template(false))?;
    let quiet = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"];
    let git = command(network.host, &dir).args(quiet);
    let holding_commit =
        || Repository::open_bare(&dir).ok().filter(|repository| repository.find_commit(commit).is_ok());
    let mut attempt = 1;
    loop {
        // Some servers serve only commits that a ref names, so try the commit, then branches and tags, then all refs.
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
        wait_to_retry(network.host, url, &output, &mut attempt)?;
    }
}

/// A blob's contents, through a file beside the repository.
pub(super) fn large_blob(host: &Host, repository: &Repository, blob: Oid) -> Result<fs_err::File, SourceError> {
    let dir = files::utf8(repository.path().to_owned())?;
    let (mut file, mut written) = (fs_err::File::create(dir.join("blob"))?, Ok(()));
    let git = command(host, &dir).args(["cat-file", "blob", &blob.to_string()]);
    let code = git.relay(&mut |_| true, &mut |stream, bytes| {
        if stream == Stream::Stdout && written.is_ok() {
            written = file.write_all(bytes);
        }
    })?;
    written?;
    if code != Some(0) {
        return Err(git2::Error::from_str(&format!("git cannot read the blob {blob}")).into());
    }
    Ok(fs_err::File::open(dir.join("blob"))?)
}

/// The committer's time, in seconds since 1970.
pub(crate) fn commit_time(network: Network, url: &str, commit: &str) -> Result<i64, SourceError> {
    let (scratch, commit) = (network.host.store.temp_dir()?, commit.parse()?);
    Ok(fetch(network, url, commit, scratch.path())?.find_commit(commit)?.time().seconds())
}

/// What each ref points to. That of an annotated tag is its commit.
fn refs(network: Network, url: &str, revision: &str) -> Result<BTreeMap<String, String>, SourceError> {
    if network.offline && !is_local(url) {
        return Err(SourceError::Offline { origin: format!("`{}` at `{revision}`", redact(url)) });
    }
    let scratch = network.host.store.temp_dir()?;
    let mut attempt = 1;
    let listed = loop {
        let output = command(network.host, scratch.path()).args(["ls-remote", "--", url]).output()?;
        if output.success() {
            break output.stdout_text();
        }
        wait_to_retry(network.host, url, &output, &mut attempt)?;
    };
    let mut refs: Vec<_> = listed.lines().filter_map(|line| line.split_once('\t')).collect();
    refs.sort_by_key(|(_, name)| name.ends_with("^{}"));
    Ok(refs.into_iter().map(|(commit, name)| (name.trim_end_matches("^{}").to_owned(), commit.to_owned())).collect())
}

/// Each tag's commit.
pub(crate) fn tags(network: Network, url: &str) -> Result<BTreeMap<String, String>, SourceError> {
    let refs = refs(network, url, "its tags")?.into_iter();
    Ok(refs.filter_map(|(name, commit)| Some((name.strip_prefix("refs/tags/")?.to_owned(), commit))).collect())
}

/// A tag wins over a branch of the same name, as in git.
pub(crate) fn commit_of(network: Network, url: &str, revision: &str) -> Result<String, SourceError> {
    let refs = refs(network, url, revision)?;
    let found = ["", "refs/", "refs/tags/", "refs/heads/"]
        .into_iter()
        .find_map(|start| refs.get(&format!("{start}{revision}")));
    found.cloned().ok_or_else(|| {
        let tags = refs.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
        let alike: Vec<&str> = tags.filter(|tag| tag.contains(revision) || revision.contains(tag)).take(5).collect();
        let help = match alike.as_slice() {
            [] => "give a tag, a branch, or all 40 digits of a commit".to_owned(),
            alike => format!("did you mean `{}`?", alike.join("`, `")),
        };
        SourceError::NoRevision { url: redact(url), revision: revision.to_owned(), help }
    })
}

/// Sleeps before the next attempt, or fails if retrying would not help.
fn wait_to_retry(host: &Host, url: &str, failed: &Output, attempt: &mut u32) -> Result<(), SourceError> {
    let (url, stderr) = (redact(url), failed.stderr_end());
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    if says(&["does not appear to be a git repository", "' not found", "Repository not found"]) {
        return Err(SourceError::NoRepository { url, stderr });
    }
    let is_refused = says(&["Authentication failed", "could not read Username", "Permission denied", "error: 403"]);
    if is_refused || *attempt >= host.retries.attempts {
        return Err(SourceError::GitFetch { url, stderr });
    }
    host.retries.back_off(*attempt)?;
    *attempt += 1;
    Ok(())
}

/// git, with English messages for us to match, and without the repository of a hook that runs us.
pub(crate) fn program(host: &Host, cwd: &Utf8Path) -> Invocation {
    let mut env = host.env.clone();
    for name in REPOSITORY_VARIABLES {
        env.remove(name);
    }
    Invocation::new("git", &env, cwd).env("LC_ALL", "C")
}

fn command(host: &Host, dir: &Utf8Path) -> Invocation {
    let settings = [
        format!("core.hooksPath={}", dir.join("no-hooks")),
        "gc.auto=0".to_owned(),
        format!("core.bigFileThreshold={LARGE_BLOB}"),
        // A pack, unlike loose objects, is written and read in windows of a fixed size.
        "fetch.unpackLimit=1".to_owned(),
        "core.packedGitWindowSize=16m".to_owned(),
        "core.packedGitLimit=64m".to_owned(),
        "maintenance.auto=false".to_owned(),
        "http.lowSpeedLimit=1".to_owned(),
        format!("http.lowSpeedTime={}", host.retries.stall.as_secs().max(1)),
    ];
    program(host, &host.cwd)
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GCM_INTERACTIVE", "never")
        .args(["--git-dir", dir.as_str()])
        .args(settings.iter().flat_map(|setting| ["-c", setting]))
}
