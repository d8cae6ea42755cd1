//! One unit of work, a whole call or one pass of it: from the cache, or by the real compiler within the run's budget.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Instant,
};

use camino::Utf8PathBuf;
use spokeshave_digest::CacheKey;
use spokeshave_host::{Invocation, Stream};

use crate::{
    budget::{self, Work},
    cache::{
        AssemblyCheck, CallKey, History, LastCompile, Listing, ListingStyle, Lookups, SearchPath, Slot, Stored,
        Uncached,
    },
    compiler::Compiler,
    error::Result,
    printed::Printed,
    protocol::{Entry, Journal, Setback, Settings},
    rewrite::Call,
};

/// The memory that a compile is assumed to need until it has been measured.
const FIRST_GUESS_FOR_KERNELS: u64 = 2 << 30;
const FIRST_GUESS: u64 = 400 << 20;

/// One planned call, with what its jobs have in common.
pub(crate) struct Task<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) compiler: &'a Compiler,
    pub(crate) call: &'a Call,
    pub(crate) journal: Journal,
    pub(crate) lookups: Lookups,
    /// Whether the call is divided between shards, whose only output is what reaches the shared cache.
    pub(crate) is_sharded: bool,
    /// The journal is told of the first start only, however many passes follow.
    pub(crate) has_started: AtomicBool,
    /// Passes that still wait are not started after one has failed.
    pub(crate) has_failed: AtomicBool,
}

/// Commands that are cached, and admitted to the budget, as one.
pub(crate) struct Job<'a> {
    /// The commands run one after another.
    pub(crate) commands: Vec<Invocation>,
    /// The GPU targets that it compiles for, as text.
    pub(crate) targets: String,
    pub(crate) product: Option<Product<'a>>,
    pub(crate) key: Result<CallKey, Uncached>,
    /// Whether it is only looked up, because another shard compiles it.
    pub(crate) is_elsewhere: bool,
}

/// The one file that a job makes, and how its inputs are learnt.
pub(crate) struct Product<'a> {
    pub(crate) path: Utf8PathBuf,
    pub(crate) source: &'a str,
    /// Which of the commands reads the source.
    pub(crate) front_end: usize,
    pub(crate) listing: ListingStyle,
    pub(crate) search_path: SearchPath<'a>,
    pub(crate) assembly: AssemblyCheck,
}

pub(crate) enum Ending {
    Made(Made),
    Failed(i32),
    /// The job is another shard's and not in the cache yet, or another pass has failed.
    NotRun,
}

pub(crate) struct Made {
    pub(crate) seconds: f64,
    pub(crate) peak: u64,
    /// Why it was compiled. `None` when the cache had it.
    pub(crate) miss: Option<String>,
    /// The files that it was made from, if they were listed.
    pub(crate) files: Vec<String>,
}

impl Job<'_> {
    pub(crate) fn run(self, task: &Task, printed: &mut Printed) -> Result<Ending> {
        let Self { mut commands, targets, product, key, is_elsewhere } = self;
        let mut slot = key.and_then(|key| Slot::open(task.settings, task.compiler, key));
        let (started, history) = (Instant::now(), History::of(task.settings, task.call, &targets));
        let earlier = history.read();
        // A sample needs each compile's cost, so a cached object serves it only if that is on record.
        let cost = earlier.as_ref().map(|earlier| (earlier.seconds, earlier.peak));
        let cost = task.settings.sampling.as_ref().map(|_| cost);
        if let (Some(product), Ok(slot)) = (&product, &slot)
            && cost != Some(None)
            && let Some(stored) = slot.restore(&task.lookups, &product.path, printed)
        {
            let (seconds, peak) = cost.flatten().unwrap_or((started.elapsed().as_secs_f64(), 0));
            let made = Made { seconds, peak, miss: None, files: stored.files.clone() };
            return task.unless_unshared(slot, &stored, made);
        }
        if is_elsewhere {
            return Ok(Ending::NotRun);
        }
        match (&mut slot, &product) {
            (Ok(slot), Some(product)) => slot.watch(product.source),
            _ => printed.stop_recording(),
        }

        let guess = if task.call.has_gpu_code() { FIRST_GUESS_FOR_KERNELS } else { FIRST_GUESS };
        let mut listing = product.as_ref().map(|product| {
            Listing::ask(product.listing, task.settings, &task.compiler.command, &mut commands[product.front_end])
        });
        let mut run = Run {
            task,
            commands,
            listing: listing.as_mut().and_then(|asked| asked.as_mut().ok()),
            printed,
            was_run: false,
        };
        let expected_peak = earlier.as_ref().map_or(guess, |earlier| earlier.peak);
        let done = budget::run(&task.settings.budget, &task.settings.out_of_memory, &mut run, expected_peak)?;
        if !run.was_run {
            return Ok(Ending::NotRun);
        }
        if done.code != Some(0) {
            // A signal ended the compiler if there is no code. Report that as a shell would.
            printed.write(Stream::Stderr, if done.code.is_none() { b"Killed\n" } else { b"" });
            return Ok(Ending::Failed(done.code.unwrap_or(137)));
        }

        let listing = product.as_ref().zip(listing);
        let listed =
            listing.as_ref().map(|(product, listing)| listing.as_ref().map_err(Clone::clone)?.files(product.source));
        let stored = slot.as_ref().map_err(Clone::clone).and_then(|slot| match listing.zip(listed.clone()) {
            Some(((product, listing), files)) => {
                let files = listing?.with_assemblers_files(&task.compiler.command.cwd, files?)?;
                slot.store(&product.path, printed, files, &product.search_path, &product.assembly)
            }
            None => Uncached::because("it has no object"),
        });
        let miss = reason_for_miss(task.settings, stored.as_ref().map(|stored| &stored.key), earlier.as_ref());
        let key = stored.as_ref().map(|stored| stored.key.clone()).ok().or(earlier.map(|earlier| earlier.key));
        history.write(&LastCompile { peak: done.peak, seconds: done.seconds, key: key.unwrap_or_default() });
        let files = listed.and_then(Result::ok).unwrap_or_default();
        let made = Made { seconds: done.seconds, peak: done.peak, miss: Some(miss), files };
        match (&slot, &stored) {
            (Ok(slot), Ok(stored)) => task.unless_unshared(slot, stored, made),
            _ => Ok(Ending::Made(made)),
        }
    }
}

fn reason_for_miss(settings: &Settings, key: Result<&CacheKey, &Uncached>, earlier: Option<&LastCompile>) -> String {
    match (key, earlier.filter(|earlier| !earlier.key.is_empty())) {
        _ if settings.caching.is_none() => "the cache is off".to_owned(),
        (Err(Uncached(reason)), _) => format!("not cached: {reason}"),
        (Ok(_), None) => "first compile".to_owned(),
        (Ok(key), Some(earlier)) => {
            key.changes_since(&earlier.key).into_iter().next().unwrap_or_else(|| "not in the cache any more".to_owned())
        }
    }
}

impl Task<'_> {
    /// Whether this shard, or a build that is not sharded, makes that pass of the call.
    pub(crate) fn includes(&self, pass: usize, passes: usize) -> bool {
        let file = self.call.sources.first().map_or("", String::as_str);
        !self.is_sharded || self.settings.shard.as_ref().is_some_and(|shard| shard.includes(file, pass, passes))
    }

    fn unless_unshared(&self, slot: &Slot, stored: &Stored, made: Made) -> Result<Ending> {
        if self.is_sharded && !slot.is_shared(stored) {
            self.journal.write(&Entry::NotShared)?;
            return Ok(Ending::Failed(1));
        }
        Ok(Ending::Made(made))
    }
}

/// A job's commands, as the budget runs them.
struct Run<'a> {
    task: &'a Task<'a>,
    commands: Vec<Invocation>,
    listing: Option<&'a mut Listing>,
    printed: &'a mut Printed,
    was_run: bool,
}

impl Work for Run<'_> {
    fn attempt(&mut self, after: Option<Setback>, may_go_on: &mut dyn FnMut(u64) -> bool) -> Result<Option<i32>> {
        let Self { task, commands, listing, printed, was_run } = self;
        *was_run = !task.has_failed.load(Ordering::SeqCst);
        if !*was_run {
            return Ok(Some(0));
        }
        if !task.has_started.swap(true, Ordering::SeqCst) || after.is_some() {
            let mut entries = task.call.sources.iter().map(|file| Entry::Started { file: file.clone(), after });
            entries.try_for_each(|entry| task.journal.write(&entry))?;
        }
        if after.is_some() {
            printed.clear();
        }
        let mut pass_on = |stream, bytes: &[u8]| match listing {
            Some(listing) => listing.filter(stream, bytes, &mut |bytes| printed.write(stream, bytes)),
            None => printed.write(stream, bytes),
        };
        for command in commands {
            let code = command.relay(may_go_on, &mut pass_on)?;
            [Stream::Stdout, Stream::Stderr].into_iter().for_each(|stream| pass_on(stream, b""));
            if code != Some(0) {
                return Ok(code);
            }
        }
        Ok(Some(0))
    }

    fn last_output(&self) -> String {
        self.printed.end()
    }

    fn can_restart(&self) -> bool {
        !self.task.call.reads_a_pipe()
    }
}
