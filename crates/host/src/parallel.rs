//! Work that is spread over the cores.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::ScopedJoinHandle;

/// More threads than this only wait for the file system.
const MOST_THREADS: usize = 8;

/// The result of `work` for each item, in the same order.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(positions.map_while(|position| Some((position, work(items.get(position)?)))))
    };
    // Asking takes several files of the cgroup's.
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    let threads = CORES.min(MOST_THREADS).min(items.len());
    std::thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|_| scope.spawn(take_turns)));
        let mut results = take_turns();
        for other in others {
            results.extend(result_of(other));
        }
        results.sort_unstable_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    })
}

/// Waits for a thread, and panics if it has.
pub fn result_of<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
