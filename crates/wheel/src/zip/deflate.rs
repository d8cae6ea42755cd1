//! Deflates chunks on a pool of threads. A chunk's output depends on that chunk alone.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use spokeshave_recipe::Rules;
use zlib_rs::{Deflate, DeflateFlush, Status};

/// The version that the workspace pins. Another may give other bytes.
const VERSION: &str = "0.6.10";
const WINDOW_BITS: u8 = 15;

/// Names everything that decides the compressed bytes, for provenance.
pub fn compressor(rules: &Rules) -> String {
    format!("zlib-rs {VERSION}, level {}, {}-byte chunks", rules.compression_level, rules.compression_chunk)
}

struct Task {
    chunk: Vec<u8>,
    flush: DeflateFlush,
    done: Sender<io::Result<Vec<u8>>>,
}

pub(super) struct Pool {
    /// Dropped first, which tells the workers to stop.
    tasks: Option<Sender<Task>>,
    workers: Vec<JoinHandle<()>>,
}

/// A chunk that is being deflated.
pub(super) struct Ticket(Receiver<io::Result<Vec<u8>>>);

impl Pool {
    pub(super) fn new(level: i32, threads: usize) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<Task>();
        let queue = Arc::new(Mutex::new(queue));
        let spawn = |_| {
            let queue = Arc::clone(&queue);
            thread::Builder::new().name("deflate".into()).spawn(move || {
                let next = || queue.lock().ok()?.recv().ok();
                while let Some(task) = next() {
                    // Nobody is waiting if the writer has failed.
                    let _ = task.done.send(deflate(level, &task.chunk, task.flush));
                }
            })
        };
        Ok(Self { tasks: Some(tasks), workers: (0..threads).map(spawn).collect::<io::Result<_>>()? })
    }

    /// `SyncFlush` ends a chunk on a byte boundary, so that chunks join into one stream; the last takes `Finish`.
    pub(super) fn submit(&self, chunk: Vec<u8>, flush: DeflateFlush) -> Ticket {
        let (done, result) = mpsc::channel();
        if let Some(tasks) = &self.tasks {
            // A task that no worker can take is dropped, and its ticket reports that.
            let _ = tasks.send(Task { chunk, flush, done });
        }
        Ticket(result)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.tasks = None;
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}

impl Ticket {
    pub(super) fn wait(self) -> io::Result<Vec<u8>> {
        self.0.recv().map_err(|_| io::Error::other("a compression thread stopped"))?
    }
}

/// The most that `size` bytes can become. Deflate stores what it cannot shrink, at a few bytes a block.
pub(super) fn bound(size: u64) -> u64 {
    size.saturating_add(size / 256 + 64)
}

/// One call on a fresh compressor: zlib-rs's output varies with how the input is split, and with earlier use.
fn deflate(level: i32, chunk: &[u8], flush: DeflateFlush) -> io::Result<Vec<u8>> {
    let mut compressor = Deflate::new(level, false, WINDOW_BITS);
    let mut out = vec![0; bound(chunk.len() as u64) as usize];
    let status = compressor.compress(chunk, &mut out, flush).map_err(|error| io::Error::other(error.as_str()))?;
    let written = compressor.total_out() as usize;
    if status == Status::BufError || written == out.len() {
        return Err(io::Error::other("a chunk outgrew its buffer"));
    }
    out.truncate(written);
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compressor_is_named_truthfully() {
        let manifest: toml::Table = include_str!("../../../../Cargo.toml").parse().unwrap();
        assert_eq!(
            manifest["workspace"]["dependencies"]["zlib-rs"]["version"].as_str().unwrap(),
            format!("={VERSION}")
        );
        assert_eq!(compressor(Rules::ONE), "zlib-rs 0.6.10, level 6, 1048576-byte chunks");
    }

    /// Another user of the pinned crate could never get its fixes, and could need a version that changes wheels.
    #[test]
    fn only_this_crate_depends_on_the_pinned_compressor() {
        let lock: toml::Table = include_str!("../../../../Cargo.lock").parse().unwrap();
        // The lock adds the version only while it holds more than one.
        let spellings = ["zlib-rs".into(), format!("zlib-rs {VERSION}").into()];
        let is_user = |package: &&toml::Value| {
            let dependencies = package.get("dependencies").and_then(toml::Value::as_array);
            dependencies.is_some_and(|all| all.iter().any(|one| spellings.contains(one)))
        };
        let users = lock["package"].as_array().unwrap().iter().filter(is_user);
        assert_eq!(users.map(|package| package["name"].as_str().unwrap()).collect::<Vec<_>>(), ["spokeshave-wheel"]);
    }
}
