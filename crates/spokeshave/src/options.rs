//! Options that several commands share: where inputs come from, the budget and the sandbox.

use std::num::NonZeroUsize;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_build::{BuildError, Options, Vendored};
use spokeshave_host::{Host, Policy, Sandbox};
use spokeshave_recipe::Problem;

use crate::{amounts, context::Context};

#[derive(clap::Args)]
pub(crate) struct InputOptions {
    /// Use no network
    #[arg(long)]
    pub(crate) offline: bool,
    /// Take inputs from this folder or archive, which `vendor` wrote
    #[arg(long, value_name = "PATH")]
    vendor: Option<Utf8PathBuf>,
}

impl InputOptions {
    /// The vendored inputs must be kept for as long as the options are used.
    pub(crate) fn options(&self, context: &mut Context) -> Result<(Options, Option<Vendored>), BuildError> {
        let vendored = self.vendor.as_ref().map(|path| Vendored::open(&mut context.host, path)).transpose()?;
        let manifest = vendored.as_ref().map(|vendored| vendored.manifest.clone());
        Ok((Options { offline: self.offline, vendored: manifest, ..Options::default() }, vendored))
    }
}

#[derive(clap::Args)]
pub(crate) struct Budget {
    /// How many compiles run at once, in all cells together [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How much memory they may hold together, such as 16G [default: what is available]
    #[arg(long, value_name = "SIZE", value_parser = amounts::size)]
    memory: Option<u64>,
}

impl Budget {
    /// Sets the host's cores, and returns the memory.
    pub(crate) fn apply(&self, host: &mut Host) -> Option<u64> {
        host.cores = self.jobs.map_or(host.cores, NonZeroUsize::get);
        self.memory
    }
}

#[derive(clap::Args)]
pub(crate) struct SandboxOptions {
    /// The sandbox that other people's code runs in
    #[arg(long, global = true, value_enum, default_value = "auto", env = "SPOKESHAVE_SANDBOX")]
    sandbox: SandboxName,
    /// Show that code one more folder. Repeat it for several, or list them in `SPOKESHAVE_ALLOW_READ` as in `PATH`
    #[arg(long, global = true, value_name = "DIR")]
    allow_read: Vec<Utf8PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SandboxName {
    Auto,
    Bubblewrap,
    Unshare,
    Landlock,
    None,
}

impl SandboxOptions {
    /// `root` is the folder of the user's recipes.
    pub(crate) fn policy(&self, host: &Host, root: &Utf8Path) -> Result<Policy, Problem> {
        let wanted = match self.sandbox {
            SandboxName::Auto => None,
            SandboxName::Bubblewrap => Some(Sandbox::Bubblewrap),
            SandboxName::Unshare => Some(Sandbox::Unshare),
            SandboxName::Landlock => Some(Sandbox::Landlock),
            SandboxName::None => Some(Sandbox::None),
        };
        let listed = std::env::split_paths(host.env.get("SPOKESHAVE_ALLOW_READ").unwrap_or_default());
        let listed = listed.filter_map(|path| Utf8PathBuf::from_path_buf(path).ok()).filter(|path| *path != "");
        let allowed = Vec::from_iter(self.allow_read.iter().cloned().chain(listed).map(|path| host.cwd.join(path)));
        if let Some(absent) = allowed.iter().find(|path| !path.exists()) {
            let help = "correct `--allow-read` or `SPOKESHAVE_ALLOW_READ`";
            return Err(Problem::new(format!("cannot show `{absent}` to builds: it does not exist"), help));
        }
        if let Some(top) =
            allowed.iter().find(|path| path.canonicalize_utf8().is_ok_and(|real| real.parent().is_none()))
        {
            let help = "name the folders that the build needs, or use `--sandbox none`";
            return Err(Problem::new(format!("`{top}` is the whole machine, which no sandbox can show"), help));
        }
        // Without recipes the root is only the current folder, which may be one of the system's.
        let private = root.join("recipes").is_dir().then(|| root.to_owned());
        Ok(Policy::new(wanted, allowed, private.into_iter().collect()))
    }
}
