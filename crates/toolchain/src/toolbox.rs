//! The one value through which a run reaches uv, interpreters, indexes, environments and conda.

use std::sync::Arc;

use camino::Utf8PathBuf;
use spokeshave_host::{Host, ReadWatch};
use spokeshave_recipe::{CellLock, CellPlan, Compiler, Identity, LockedPackage, Rules};

use crate::{
    compiler::conda::{CondaChannel, CondaPrefixes},
    error::{Result, ToolchainError},
    machine::MachineSurvey,
    python::{
        environment::Environments,
        interpreter::Interpreter,
        interpreters::Interpreters,
        locked_files::LockedFiles,
        package_files::OnDownload,
        request::Request,
        resolver::Resolver,
        uv::{self, Uv},
    },
    recorded,
    sdk::conda_cuda,
};

/// Everything that finds, locks and installs packages. Make one for a whole run, since its parts cache their answers.
///
/// Its own methods are those that need both the Python indexes and conda.
pub struct Toolbox {
    pub uv: Uv,
    pub interpreters: Interpreters,
    pub resolver: Resolver,
    pub environments: Environments,
    pub conda: CondaPrefixes,
    conda_channel: Arc<CondaChannel>,
    locked_files: LockedFiles,
    pub(crate) machine: Arc<MachineSurvey>,
}

impl Toolbox {
    /// Runs no program and reads no file.
    pub fn new(host: &Host, offline: bool) -> Self {
        Self::with_uv(Uv::new(host, offline))
    }

    pub(crate) fn with_uv(uv: Uv) -> Self {
        let resolver = Resolver::new(&uv);
        let locked_files = LockedFiles::new(&uv, &resolver);
        let machine = Arc::default();
        let conda_channel = Arc::new(CondaChannel::new(uv.host(), uv.is_offline()));
        Self {
            interpreters: Interpreters::new(&uv),
            environments: Environments::new(&uv, &locked_files, &machine),
            conda: CondaPrefixes::new(uv.host(), &conda_channel),
            uv,
            resolver,
            conda_channel,
            locked_files,
            machine,
        }
    }

    /// Locks a cell for any system and Python. `interpreter` need not be the cell's: it runs uv's helpers, and
    /// sdists where the cell's Python cannot be had.
    pub fn lock(&self, request: &Request, interpreter: &Interpreter, on_download: OnDownload) -> Result<CellLock> {
        let lock = self.resolver.lock(request, interpreter, &self.interpreters, on_download)?;
        let Some(mut conda) = request.conda.clone() else { return Ok(lock) };
        if conda.has_nvcc() {
            conda.requires.0.extend(conda_cuda::version_spec(&lock));
        }
        Ok(CellLock { conda: self.conda_channel.lock(&conda, request.python)?, ..lock })
    }

    /// The interpreter that a cell builds with: its locked conda Python, the one in `wanted`, or any of its series.
    pub fn interpreter(
        &self,
        plan: &CellPlan,
        lock: &CellLock,
        wanted: &[Identity],
        rules: &Rules,
    ) -> Result<Interpreter> {
        if plan.platform.compiler == Compiler::Conda {
            let prefix = self.conda.get(&lock.conda, rules)?;
            let program = prefix.join("bin/python3");
            return Interpreter::probe_enclosed(self.uv.host(), &program)?.ok_or_else(|| {
                let cure = "run it to see why; it needs x86-64 Linux with glibc 2.28 or later";
                ToolchainError::missing(format!("conda-forge's Python at `{program}` does not run here"), cure)
            });
        }
        let series = plan.cell.python;
        let recorded = recorded::named(wanted, "python").map(|tool| self.interpreters.recorded(series, tool));
        recorded.transpose()?.flatten().map_or_else(|| self.interpreters.find_or_download(series), Ok)
    }

    /// Starts to note which of the system's and this Python's files are read.
    pub fn watch_reads(&self, python: &Interpreter) -> ReadWatch {
        self.machine.watch_reads(self.uv.host(), &python.prefix)
    }

    /// Whether the cell can be built without uv downloading an interpreter.
    pub fn has_python(&self, plan: &CellPlan) -> Result<bool> {
        Ok(plan.platform.compiler == Compiler::Conda || self.interpreters.installed(Some(plan.cell.python))?.is_some())
    }

    /// The name and path of each file that the cell needs on a machine with no network: its conda packages, its
    /// Python packages, `extra`, and uv.
    pub fn files_to_vendor(
        &self,
        plan: &CellPlan,
        lock: &CellLock,
        extra: &[LockedPackage],
        python: &Interpreter,
        on_download: OnDownload,
    ) -> Result<Vec<(String, Utf8PathBuf)>> {
        let packages = [&lock.build, extra, &[uv::pinned(plan.cell.os)?]].concat();
        let names = lock.conda.iter().map(|package| package.file.clone());
        let mut found: Vec<_> = names.zip(self.conda_channel.files(&lock.conda)?).collect();
        found.extend(self.locked_files.fetch(plan, &packages, python, on_download)?);
        Ok(found)
    }
}
