//! A temporary project for one benchmark.

use camino::Utf8PathBuf;
use spokeshave_host::{Invocation, TempFolder, files};

use super::measure::Bench;
use crate::repository::Result;

/// A project root with one recipe, and an empty store of its own.
pub(super) struct Shop {
    pub(super) folder: TempFolder,
    program: Invocation,
}

impl Shop {
    /// All shops share one uv cache, as the compared tools do, so that no figure measures the network.
    pub(super) fn new(bench: &Bench, recipe: &str) -> Result<Self> {
        let (repository, folder) = (bench.repository, bench.repository.host.store.temp_dir()?);
        files::write_atomic(folder.path().join("recipes/bench.toml"), recipe.as_bytes())?;
        let mut program = Invocation::new(&bench.program, &repository.host.env, folder.path())
            .env("SPOKESHAVE_HOME", folder.path().join("store"))
            .env("SPOKESHAVE_CCACHE", "no-such-ccache")
            .env("UV_CACHE_DIR", repository.top.join("target/tmp/uv-cache"));
        program.env.prepend_path("PATH", repository.set_up("bench")?.join("uv"));
        Ok(Self { folder, program })
    }

    pub(super) fn with_rocm(self, bench: &Bench) -> Result<Self> {
        Ok(Self { program: self.program.env("ROCM_PATH", bench.repository.set_up("hip")?.join("rocm")), ..self })
    }

    pub(super) fn write(&self, path: &str, text: &str) -> Result {
        Ok(files::write_atomic(self.folder.path().join(path), text.as_bytes())?)
    }

    /// `words` is a spokeshave command and its options. `--recipe` is added.
    pub(super) fn spokeshave(&self, words: &str) -> Invocation {
        self.program.clone().args(words.split(' ')).args(["--recipe", "bench"])
    }

    /// A shell script in the shop's folder and environment.
    pub(super) fn shell(&self, script: &str) -> Invocation {
        Invocation::new("sh", &self.program.env, self.folder.path()).args(["-ec", script])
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
