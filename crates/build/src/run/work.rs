//! What the scheduler asks of a cell. It knows nothing else of recipes, the store or the machine.

use std::time::Duration;

use camino::Utf8PathBuf;
use spokeshave_recipe::CellPlan;
use spokeshave_shim::protocol::CompileReport;

use crate::{
    resolve::BuiltWheel,
    session::{Delivered, Outcome, Result},
};

/// The work on cells that the scheduler puts in order.
pub(super) trait CellWork: Sync {
    /// A wheel that is ready to deliver.
    type Wheel: Send;

    /// How many cells may be built at the same time.
    fn cells_at_once(&self) -> usize;
    /// Whether the cell's Python would have to be downloaded.
    fn lacks_python(&self, plan: &CellPlan) -> bool;
    /// The result of a cell that has nothing to do. It must be quick, as it runs on the scheduler's thread.
    fn find(&self, plan: &CellPlan) -> Option<Attempt<Self::Wheel>>;
    /// Runs on a thread of its own. It calls `on_compile` once the cell has its packages and goes on to compile.
    fn build(&self, plan: &CellPlan, on_compile: &dyn Fn()) -> Attempt<Self::Wheel>;
    /// Fetches the packages of a cell that waits for another, and says whether it has. Runs on a thread of its own.
    fn prepare(&self, plan: &CellPlan) -> bool;
    /// Called for a cell that has its packages, and is still waiting.
    fn prepared(&self, plan: &CellPlan);
    fn deliver(&self, plan: &CellPlan, result: CellResult<Self::Wheel>) -> Result<Delivered>;
    /// Completes a cell that another's delivered wheel serves.
    fn share(&self, plan: &CellPlan, shared: Delivered) -> Result<Delivered>;
    fn finished(&self, outcome: &Outcome);
}

/// A cell's wheel, before it is delivered.
pub(super) struct CellResult<W> {
    pub(super) wheel: W,
    /// It was in the store already.
    pub(super) reused: bool,
}

/// One try at a cell.
pub(super) struct Attempt<W> {
    /// `None` for a shard, which makes no wheel.
    pub(super) result: Result<Option<CellResult<W>>>,
    pub(super) trace: Trace,
    pub(super) time: Duration,
}

/// What a build leaves, whether or not it succeeds.
#[derive(Default)]
pub(crate) struct Trace {
    pub(super) log: Option<Utf8PathBuf>,
    pub(super) compiles: Vec<CompileReport>,
    /// Stored wheels that have failed a later check, and may be in the output folder already.
    pub(super) refused: Vec<BuiltWheel>,
}
