//! Carries out one planned call: from the cache, or by the real compiler within the run's budget.

use std::{io::Write, time::Instant};

use spokeshave_digest::{CacheKey, Sha256};
use spokeshave_host::Invocation;
use spokeshave_recipe::{Layout, ToolKind};

use crate::{
    budget,
    cache::{Cacheable, History, LastCompile, Object},
    error::Result,
    protocol::{CompileReport, Entry, Journal, Settings},
    rewrite::{Call, response},
    shard,
};

/// The memory that a compile is assumed to need until it has been measured.
const FIRST_GUESS_FOR_KERNELS: u64 = 2 << 30;
const FIRST_GUESS: u64 = 400 << 20;

/// Runs the calls that one start of the shim was rewritten into.
pub(crate) struct Executor<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) kind: ToolKind,
    /// The real compiler, with no arguments yet.
    pub(crate) compiler: Invocation,
    pub(crate) journal: Journal,
}

impl Executor<'_> {
    /// Returns the compiler's exit code.
    pub(crate) fn run(&self, call: &Call) -> Result<i32> {
        let started = Instant::now();
        let cacheable = self.settings.caching.as_ref().zip(Cacheable::of(self.kind, &call.args));
        let object = cacheable
            .map(|(caching, cacheable)| Object::new(self.settings, caching, self.kind, &self.compiler, cacheable))
            .transpose()?;
        let is_compiler_test = shard::is_compiler_test(self.settings, &self.compiler.cwd, call);
        let shard_files =
            self.settings.shard.as_ref().filter(|_| !is_compiler_test && shard::is_divided(self.settings, call));
        if let Some(object) = object.as_ref().filter(|_| {
            shard_files
                .is_some_and(|shard_files| !shard_files.includes(call.sources.first().map_or("", String::as_str)))
        }) {
            return object.write_empty().map(|()| 0);
        }
        if let Some(library) = call.library.as_ref().filter(|_| self.settings.shard.is_some() && !is_compiler_test) {
            return Ok(fs_err::write(self.compiler.cwd.join(library), "").map(|()| 0)?);
        }
        if object.as_ref().map_or(Ok(false), Object::restore)? {
            return self.report(call, started.elapsed().as_secs_f64(), 0, None).map(|()| 0);
        }

        let history = History::of(self.settings, call);
        let earlier = history.read();
        let compiler = match &object {
            Some(object) => object.listing(self.with_arguments(&object.call.args)?),
            None => self.with_arguments(&call.args)?,
        };
        let announce = |after| {
            let mut entries = call.sources.iter().map(|file| Entry::Started { file: file.clone(), after });
            Ok(entries.try_for_each(|entry| self.journal.write(&entry))?)
        };
        let guess = if call.has_gpu_code() { FIRST_GUESS_FOR_KERNELS } else { FIRST_GUESS };
        let expected = earlier.as_ref().map_or(guess, |earlier| earlier.peak);
        let done = budget::run(self.settings, &compiler, expected, &announce)?;
        std::io::stdout().write_all(&done.output.stdout)?;
        std::io::stderr().write_all(&done.output.stderr)?;
        if !done.output.success() && shard_files.is_some() && !call.sources.is_empty() {
            self.journal.write(&Entry::Failed)?;
        }
        match done.output.code {
            Some(0) => {}
            Some(code) => return Ok(code),
            // A signal ended the compiler. Report that as a shell would.
            None => return Ok(writeln!(std::io::stderr(), "Killed").map(|()| 137)?),
        }

        let key = object.as_ref().map(Object::store).transpose()?.flatten();
        // ccache ignores a server that is down, and a shard's only output is on that server, so look the object up again.
        if shard_files.is_some() && key.is_some() && !object.as_ref().is_some_and(Object::is_stored) {
            return Ok(self.journal.write(&Entry::NotShared).map(|()| 1)?);
        }
        let miss = self.miss(key.as_ref(), earlier.as_ref());
        let key = key.or(earlier.map(|earlier| earlier.key)).unwrap_or_default();
        history.write(&LastCompile { peak: done.peak, key });
        self.report(call, done.seconds, done.peak, Some(miss)).map(|()| 0)
    }

    fn miss(&self, key: Option<&CacheKey>, earlier: Option<&LastCompile>) -> String {
        let Some(caching) = &self.settings.caching else { return "the cache is off".to_owned() };
        let Some(key) = key else { return "such a call cannot be cached".to_owned() };
        let Some(earlier) = earlier.filter(|earlier| !earlier.key.is_empty()) else {
            return "first compile".to_owned();
        };
        let unchanged = if caching.ccache.is_some() { "not in the cache any more" } else { CompileReport::WOULD_HIT };
        key.changes_since(&earlier.key).into_iter().next().unwrap_or_else(|| unchanged.to_owned())
    }

    fn report(&self, call: &Call, seconds: f64, memory: u64, miss: Option<String>) -> Result<()> {
        let object = Cacheable::of(self.kind, &call.args).map(|cacheable| self.compiler.cwd.join(cacheable.object));
        let size = object.and_then(|object| Some(object.metadata().ok()?.len()));
        for file in &call.sources {
            self.journal.write(&Entry::Finished(CompileReport {
                file: file.clone(),
                seconds,
                memory,
                size,
                miss: miss.clone(),
            }))?;
        }
        Ok(())
    }

    /// The arguments go into a response file when Windows would refuse the line.
    fn with_arguments(&self, args: &[String]) -> Result<Invocation> {
        let contents = self.kind.is_microsoft_style().then(|| response::overflow(args)).flatten();
        let Some(contents) = contents else { return Ok(self.compiler.clone().args(args)) };
        let name = format!("{}/{}.rsp", Layout::TEMP, Sha256::of(&contents).short(16));
        let file = self.settings.os.join(&self.settings.root, &name);
        fs_err::write(&file, contents)?;
        Ok(self.compiler.clone().arg(format!("@{file}")))
    }
}
