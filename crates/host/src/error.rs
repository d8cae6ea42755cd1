use camino::Utf8PathBuf;
use miette::Diagnostic;
use thiserror::Error;

/// A failure of the file system, the network or a child process. URLs and command lines in here are already redacted.
#[derive(Debug, Error, Diagnostic)]
pub enum HostError {
    #[error(transparent)]
    #[diagnostic(
        code(host::io),
        help(
            "check the path's permissions and the free space on its disk; `spokeshave cache --prune SIZE` frees some"
        )
    )]
    Io(#[from] std::io::Error),

    #[error("interrupted")]
    #[diagnostic(code(host::cancelled))]
    Cancelled,

    #[error("the path `{path}` is not valid UTF-8")]
    #[diagnostic(code(machine::path), help("rename it, or work in another folder"))]
    NotUtf8 { path: String },

    #[error("found no home folder to keep the store in")]
    #[diagnostic(code(machine::home), help("set `SPOKESHAVE_HOME` to a folder that you can write to"))]
    NoHome,

    #[error("cannot write to the store at `{root}`")]
    #[diagnostic(code(machine::store), help("set `SPOKESHAVE_HOME` to a folder that you can write to"))]
    StoreUnusable { root: Utf8PathBuf, source: std::io::Error },

    #[error("cannot find the program `{program}`")]
    #[diagnostic(code(machine::program), help("install it, or add its folder to `PATH`"))]
    MissingProgram { program: Utf8PathBuf },

    #[error("cannot start `{program}` in `{cwd}`")]
    #[diagnostic(code(machine::spawn), help("check that the folder exists and that the program runs on this machine"))]
    Spawn { program: Utf8PathBuf, cwd: Utf8PathBuf, source: std::io::Error },

    #[error("`{command}` {}", ending(*code, stderr))]
    #[diagnostic(code(host::failed), help("run that command yourself to see all that it prints"))]
    Failed { command: String, code: Option<i32>, stderr: String },

    #[error("cannot download `{url}`: {reason}")]
    #[diagnostic(code(input::url), help("give a full URL that starts with `https://`, `http://` or `file://`"))]
    BadUrl { url: String, reason: String },

    #[error("`{url}` does not exist ({reason})")]
    #[diagnostic(code(input::gone), help("check the address; if the file was withdrawn, pin another or use a mirror"))]
    Gone { url: String, reason: String },

    #[error("the vendored file `{path}` does not have the digest that it is filed under")]
    #[diagnostic(code(check::vendored), help("it was damaged or changed; get the vendored inputs again"))]
    DamagedInput { path: Utf8PathBuf },

    #[error("the server refused `{url}` ({status})")]
    #[diagnostic(code(machine::refused), help("check the credentials for this server and for your proxy"))]
    Refused { url: String, status: String },

    #[error("cannot reach `{url}` in {attempts} attempts: {reason}")]
    #[diagnostic(
        code(machine::network),
        help("check the network and try again; behind a proxy, set `HTTPS_PROXY` and perhaps `SSL_CERT_FILE`")
    )]
    Network { url: String, attempts: u32, reason: String },

    #[error("cannot set up downloads: {reason}")]
    #[diagnostic(code(machine::network_settings), help("correct or unset the proxy variables and `SSL_CERT_FILE`"))]
    NetworkSettings { reason: String },

    #[error("no sandbox could be set up for other people's code:\n{}", reasons.join("\n"))]
    #[diagnostic(
        code(machine::sandbox),
        help(
            "allow user namespaces or Landlock (Linux 5.19 or later), or pick another `--sandbox`; \
             `--sandbox none` runs that code with your files and the network in reach"
        )
    )]
    NoSandbox { reasons: Vec<String> },

    #[error("the build has put a link at `{path}`, where spokeshave reads or writes a file of its own")]
    #[diagnostic(code(build::link), help("have the build leave a real file or folder there"))]
    PlantedLink { path: Utf8PathBuf },

    #[error("cannot build at `{path}`: {reason}")]
    #[diagnostic(
        code(machine::workspace),
        help(
            "every build uses this path, so that wheels come out the same: move away what is there, or use bubblewrap"
        )
    )]
    WorkspaceTaken { path: Utf8PathBuf, reason: String },
}

impl From<walkdir::Error> for HostError {
    fn from(error: walkdir::Error) -> Self {
        Self::Io(error.into())
    }
}

fn ending(code: Option<i32>, stderr: &str) -> String {
    let how = code.map_or_else(|| "was ended by a signal".to_owned(), |code| format!("failed with exit code {code}"));
    if stderr.is_empty() { how } else { format!("{how}:\n{stderr}") }
}
