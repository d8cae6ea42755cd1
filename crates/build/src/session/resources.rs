//! What all of a run's compiles share: cores, memory and the cache.

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Host, Invocation, TempFolder, available_memory};
use spokeshave_recipe::Version;
use spokeshave_shim::protocol::Budget;

use super::error::Result;

/// Names the ccache that reaches a cache server. `off` turns the whole cache off.
const CCACHE_VARIABLE: &str = "SPOKESHAVE_CCACHE";
/// The first release that has `remote_storage`.
const OLDEST_CCACHE: [u64; 2] = [4, 7];
/// A cell's backend and checks run outside the queue, and importing torch takes a good part of a gigabyte.
const MEMORY_FOR_A_CELL: u64 = 4 << 30;

pub(crate) struct FoundCcache {
    pub(crate) program: Utf8PathBuf,
    pub(crate) version: Version,
}

/// Each part is looked for when it is first needed.
pub(crate) struct Resources {
    memory: OnceLock<u64>,
    /// Holds the queue and the locks.
    folder: OnceLock<TempFolder>,
    ccache: OnceLock<Option<FoundCcache>>,
}

impl Resources {
    /// With no figure, the budget is what is available when it is first needed.
    pub(crate) fn new(memory: Option<u64>) -> Self {
        Self {
            memory: memory.map(OnceLock::from).unwrap_or_default(),
            folder: OnceLock::new(),
            ccache: OnceLock::new(),
        }
    }

    pub(crate) fn memory(&self) -> u64 {
        *self.memory.get_or_init(|| available_memory().unwrap_or(u64::MAX >> 2))
    }

    /// Cells may outnumber cores by half: a cell often waits for a package index, and the queue limits its compiles.
    pub(crate) fn cells_at_once(&self, host: &Host) -> usize {
        let by_cores = host.cores.saturating_add(host.cores / 2);
        usize::try_from(self.memory() / MEMORY_FOR_A_CELL).unwrap_or(usize::MAX).clamp(1, by_cores)
    }

    pub(crate) fn budget(&self, host: &Host) -> Result<Budget> {
        Ok(Budget { queue: self.folder(host)?.join("queue"), jobs: host.cores, memory: self.memory() })
    }

    /// A folder of this run that all of its shims may write to.
    pub(crate) fn folder(&self, host: &Host) -> Result<&Utf8Path> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder.path());
        }
        let made = host.store.temp_dir()?;
        Ok(self.folder.get_or_init(|| made).path())
    }

    pub(crate) fn is_cache_on(&self, host: &Host) -> bool {
        host.env.get(CCACHE_VARIABLE) != Some("off")
    }

    pub(crate) fn ccache(&self, host: &Host) -> Option<&FoundCcache> {
        let find = || {
            let name = host.env.non_empty(CCACHE_VARIABLE).unwrap_or("ccache");
            let program = host.env.which(name).filter(|_| name != "off")?;
            let banner = Invocation::new(&program, &host.env, &host.cwd).arg("--version").read().ok()?;
            let version: Version = banner.strip_prefix("ccache version ")?.split_whitespace().next()?.parse().ok()?;
            (version >= Version::new(OLDEST_CCACHE)).then_some(FoundCcache { program, version })
        };
        self.ccache.get_or_init(find).as_ref()
    }
}
