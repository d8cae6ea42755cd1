//! This checkout, and the programs that chores run in it.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, Invocation};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The checkout that xtask was built in.
pub(crate) struct Repository {
    pub(crate) host: Host,
    pub(crate) top: Utf8PathBuf,
    /// Where the test toolchains are set up.
    pub(crate) lab: Utf8PathBuf,
}

impl Repository {
    pub(crate) fn find() -> Result<Self> {
        let mut host = Host::capture()?;
        // `cargo run` sets these variables for xtask. If a nested cargo saw them, it would rerun some build scripts.
        let own = |name: &&str| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.starts_with(start));
        let names: Vec<String> = host.env.iter().map(|(name, _)| name).filter(own).map(Into::into).collect();
        names.iter().for_each(|name| host.env.remove(name));
        let top = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).parent().ok_or("xtask is in no folder")?.to_owned();
        let lab = host.env.non_empty("SPOKESHAVE_LAB").map_or_else(|| top.join("target/lab"), |lab| host.cwd.join(lab));
        host.env.set("SPOKESHAVE_LAB", lab.as_str());
        Ok(Self { host, top, lab })
    }

    pub(crate) fn command(&self, program: &str) -> Result<Invocation> {
        let program = self.host.env.which(program).ok_or_else(|| format!("`{program}` is not on PATH; install it"))?;
        Ok(Invocation::new(program, &self.host.env, &self.top))
    }

    /// Runs `ci/NAME/setup.sh`, which fills the lab's folder of that name, and returns that folder.
    pub(crate) fn set_up(&self, name: &str) -> Result<Utf8PathBuf> {
        let folder = self.lab.join(name);
        run(&self.command("bash")?.args([&format!("ci/{name}/setup.sh"), folder.as_str()]))?;
        Ok(folder)
    }
}

pub(crate) fn run(command: &Invocation) -> Result {
    eprintln!("$ {command}");
    match command.passthrough()? {
        Some(0) => Ok(()),
        _ => Err(format!("`{command}` failed").into()),
    }
}
