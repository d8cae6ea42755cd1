use camino::Utf8PathBuf;
use miette::Diagnostic;
use spokeshave_host::HostError;
use thiserror::Error;

/// The most paths that one message lists.
const SHOWN: usize = 8;

/// Why a source or a patch cannot be used. URLs in here are already redacted.
#[derive(Debug, Error, Diagnostic)]
pub enum SourceError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Host(#[from] HostError),

    #[error("`{value}` is not a valid `{key}`")]
    #[diagnostic(code(input::pin), help("give all {digits} hexadecimal digits"))]
    BadPin { key: &'static str, value: String, digits: usize },

    #[error("wrong sha256 for `{url}`\nexpected {expected}\nactual   {actual}")]
    #[diagnostic(
        code(input::digest),
        help(
            "if you changed the source on purpose, set `sha256` to the actual digest; if not, compare its files with an old copy: a server may have repacked them, which a `git` source survives"
        )
    )]
    ArchiveDigest { url: String, expected: String, actual: String },

    #[error("wrong tree-sha256 for `{url}` at `{commit}`\nexpected {expected}\nactual   {actual}")]
    #[diagnostic(
        code(input::digest),
        help("if you changed the commit or the submodules on purpose, set `tree-sha256` to the actual digest")
    )]
    TreeDigest { url: String, commit: String, expected: String, actual: String },

    #[error("{origin} is not of the pinned commit\nexpected {expected}\nactual   {}", actual.as_deref().unwrap_or("none recorded"))]
    #[diagnostic(
        code(input::commit),
        help(
            "correct `commit` or the archive's address; remove `commit` if the archive was not made by `git archive`"
        )
    )]
    ArchiveCommit { origin: String, expected: String, actual: Option<String> },

    #[error("cannot use {origin}: {reason}")]
    #[diagnostic(code(input::source), help("check that the recipe names the right source, or repack it and pin that"))]
    Unusable { origin: String, reason: String },

    #[error("cannot write the source's `{path}` on Windows: {reason}")]
    #[diagnostic(code(input::source), help("leave out the submodule that holds it, or pin an archive without it"))]
    NotOnWindows { path: String, reason: &'static str },

    #[error("the source folder `{dir}` does not exist")]
    #[diagnostic(code(input::path), help("correct `path`, which is relative to the folder that holds `recipes/`"))]
    NoFolder { dir: Utf8PathBuf },

    #[error("`{path}` changed while it was being read")]
    #[diagnostic(code(source::changed), help("run the command again once nothing is writing to the source"))]
    Changed { path: Utf8PathBuf },

    #[error("the store's copy of `{path}` is damaged")]
    #[diagnostic(code(source::damaged), help("run the command again, which fetches the source afresh"))]
    Damaged { path: String },

    #[error("{origin} is not in the store, and we are offline")]
    #[diagnostic(code(machine::offline), help("run once without `--offline`"))]
    Offline { origin: String },

    #[error("cannot fetch `{url}`:\n{stderr}")]
    #[diagnostic(
        code(machine::git),
        help("check the network, and that `git ls-remote {url}` works without asking for a password")
    )]
    GitFetch { url: String, stderr: String },

    #[error("there is no git repository at `{url}`:\n{stderr}")]
    #[diagnostic(code(input::repository), help("check the address; a private repository also needs git credentials"))]
    NoRepository { url: String, stderr: String },

    #[error("`{url}` has no commit `{commit}`")]
    #[diagnostic(code(input::commit), help("check that the commit was pushed to this repository, and not to a fork"))]
    NoCommit { url: String, commit: String },

    #[error("`{url}` has no tag or branch `{revision}`")]
    #[diagnostic(code(input::commit))]
    NoRevision {
        url: String,
        revision: String,
        #[help]
        help: String,
    },

    #[error("cannot read the fetched git objects")]
    #[diagnostic(
        code(source::git),
        help("run the command again; if it still fails, check the repository with `git fsck`")
    )]
    GitObjects(#[from] git2::Error),

    #[error("cannot fetch the submodule `{path}`: {reason}")]
    #[diagnostic(code(input::submodule), help("set `submodules` to the paths that the build needs"))]
    Submodule { path: String, reason: String },

    #[error("the source has a Git LFS pointer in place of the file `{}`{}", paths[0], and_more(paths.len() - 1))]
    #[diagnostic(
        code(input::lfs),
        help(
            "use `path` on a clone after `git lfs pull`, or pin an archive that holds the real files; if the build does not need them, delete them in `spokeshave shell` and save that with `spokeshave patch`"
        )
    )]
    Lfs { paths: Vec<String> },

    #[error("the source `{dir}` has compiled files that may be left from an earlier build: `{}`{}", paths[..paths.len().min(SHOWN)].join("`, `"), if paths.len() > SHOWN { " and more" } else { "" })]
    #[diagnostic(
        code(input::source),
        help(
            "list each in the source's `.gitignore`, or delete it; if the build needs it as it is, add it to git, or list it there after a `!`"
        )
    )]
    Compiled { dir: Utf8PathBuf, paths: Vec<String> },

    #[error("git cannot list the files of `{dir}`: {reason}")]
    #[diagnostic(
        code(machine::git),
        help("make `git ls-files` work in that folder, since only git knows which of its files are ignored")
    )]
    Listing { dir: Utf8PathBuf, reason: String },

    #[error("{what} leads to `{target}`, which is outside the root and the source's repository")]
    #[diagnostic(code(input::source), help("if the build is to have those files, give `--allow-read` that path"))]
    OutOfReach { what: String, target: Utf8PathBuf },

    #[error("the link `{link}` leads to `{target}`, which git ignores")]
    #[diagnostic(
        code(input::source),
        help("list the link in `.gitignore` too; or, if that is no secret, add it with `git add --force`")
    )]
    LinkToIgnored { link: Utf8PathBuf, target: Utf8PathBuf },

    #[error("cannot use the patch `{patch}`: {reason}")]
    #[diagnostic(
        code(input::patch),
        help("write it afresh with `git diff --binary` or `git format-patch`, from the top folder of the source")
    )]
    BadPatch { patch: String, reason: String },

    #[error("the patch `{patch}` does not apply to `{file}`: {reason}")]
    #[diagnostic(
        code(input::stale_patch),
        help("update the patch for this source, or remove it from the recipe if upstream has taken the change")
    )]
    StalePatch { patch: String, file: String, reason: String },
}

fn and_more(count: usize) -> String {
    if count == 0 { String::new() } else { format!(", and of {count} more") }
}

impl From<std::io::Error> for SourceError {
    fn from(error: std::io::Error) -> Self {
        Self::Host(error.into())
    }
}

pub(crate) fn check_cancelled() -> Result<(), SourceError> {
    if spokeshave_host::is_cancelled() { Err(HostError::Cancelled.into()) } else { Ok(()) }
}
