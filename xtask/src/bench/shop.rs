//! A root and a store of a benchmark's own, with one recipe.

use camino::Utf8PathBuf;
use spokeshave_host::{Invocation, TempFolder, files};

use super::Bench;
use crate::repository::Result;

pub(super) struct Shop {
    pub(super) folder: TempFolder,
    program: Invocation,
}

impl Shop {
    /// All shops share uv's downloads, as the peers do, so that no figure is the network's.
    pub(super) fn new(bench: &Bench, recipe: &str) -> Result<Self> {
        let (repository, folder) = (bench.repository, bench.repository.host.store.temp_dir()?);
        files::write_atomic(folder.path().join("recipes/bench.toml"), recipe.as_bytes())?;
        let mut program = Invocation::new(&bench.program, &repository.host.env, folder.path())
            .env("SPOKESHAVE_HOME", folder.path().join("store"))
            .env("UV_CACHE_DIR", repository.top.join("target/tmp/uv-cache"));
        program.env.prepend_path("PATH", repository.set_up("bench")?.join("uv"));
        Ok(Self { folder, program })
    }

    pub(super) fn with_rocm(self, bench: &Bench) -> Result<Self> {
        Ok(Self { program: self.program.env("ROCM_PATH", bench.repository.set_up("hip")?.join("rocm")), ..self })
    }

    /// `line` is a command and its options, which get the recipe.
    pub(super) fn spokeshave(&self, line: &str) -> Invocation {
        self.program.clone().args(line.split(' ')).args(["--recipe", "bench"])
    }

    /// A shell line in the shop's folder and environment.
    pub(super) fn shell(&self, line: &str) -> Invocation {
        Invocation::new("sh", &self.program.env, self.folder.path()).args(["-ec", line])
    }

    /// The recipe's sdist, once it is fetched, under a name that the peers accept.
    pub(super) fn sdist(&self, name: &str, sha256: &str) -> Result<Utf8PathBuf> {
        let file = self.folder.path().join(name);
        files::link_or_copy(self.folder.path().join("store/blobs").join(sha256), &file)?;
        Ok(file)
    }

    /// The interpreter that uv finds for a series.
    pub(super) fn python(&self, series: &str) -> Result<String> {
        let pyenv = format!("for bin in ~/.pyenv/versions/{series}.*/bin; do PATH=$bin:$PATH; done");
        Ok(self.shell(&format!("{pyenv}; uv python find --system {series}")).read()?)
    }
}
