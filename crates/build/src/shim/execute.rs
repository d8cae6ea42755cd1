//! Carries out one planned call: from the cache, or by the real compiler within the run's budget.

use std::{io::Write, time::Instant};

use spokeshave_host::{Invocation, files};
use spokeshave_toolchain::{Layout, ToolKind};

use super::{
    Entry, Journal, Settings, admission,
    cacheable::Cacheable,
    history::{Earlier, History},
    object::Object,
    paths, response,
    rewrite::Call,
    shard,
};
use crate::{Result, Unit, parts::Parts};

/// What a call is taken to need until it has been measured.
const FIRST_GUESS_FOR_KERNELS: u64 = 2 << 30;
const FIRST_GUESS: u64 = 400 << 20;

pub(super) struct Executor<'a> {
    pub(super) settings: &'a Settings,
    pub(super) kind: ToolKind,
    /// The real compiler, with no arguments yet.
    pub(super) compiler: Invocation,
    pub(super) journal: Journal,
}

impl Executor<'_> {
    /// Returns the compiler's exit code.
    pub(super) fn run(&self, call: &Call) -> Result<i32> {
        let started = Instant::now();
        let cacheable = self.settings.caching.as_ref().zip(Cacheable::of(self.kind, &call.args));
        let object = cacheable
            .map(|(caching, cacheable)| Object::new(self.settings, caching, self.kind, &self.compiler, cacheable))
            .transpose()?;
        let is_trial = shard::is_trial(self.settings, &self.compiler.cwd, call);
        let share = self.settings.share.as_ref().filter(|_| !is_trial && shard::is_dealt_out(self.settings, call));
        if let Some(object) = object.as_ref().filter(|_| share.is_some_and(|share| !share.takes(call))) {
            return object.leave().map(|()| 0);
        }
        if let Some(library) = call.library.as_ref().filter(|_| self.settings.share.is_some() && !is_trial) {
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
        let done = admission::run(&self.settings.queue, &compiler, expected, &announce)?;
        std::io::stdout().write_all(&done.output.stdout)?;
        std::io::stderr().write_all(&done.output.stderr)?;
        if !done.output.success() && share.is_some() && !call.sources.is_empty() {
            self.journal.write(&Entry::Failed)?;
        }
        match done.output.code {
            Some(0) => {}
            Some(code) => return Ok(code),
            // As a shell reports it.
            None => return Ok(writeln!(std::io::stderr(), "Killed").map(|()| 137)?),
        }

        let parts = object.as_ref().map(Object::keep).transpose()?.flatten();
        // ccache says nothing of a server that is down, and a shard's only product is what the server holds.
        if share.is_some() && parts.is_some() && !object.as_ref().is_some_and(Object::is_kept) {
            return Ok(self.journal.write(&Entry::NotShared).map(|()| 1)?);
        }
        let miss = self.miss(parts.as_ref(), earlier.as_ref());
        let parts = parts.or(earlier.map(|earlier| earlier.parts)).unwrap_or_default();
        history.write(&Earlier { peak: done.peak, parts });
        self.report(call, done.seconds, done.peak, Some(miss)).map(|()| 0)
    }

    fn miss(&self, parts: Option<&Parts>, earlier: Option<&Earlier>) -> String {
        let Some(caching) = &self.settings.caching else { return "the cache is off".to_owned() };
        let Some(parts) = parts else { return "such a call cannot be cached".to_owned() };
        let Some(earlier) = earlier.filter(|earlier| earlier.parts != Parts::default()) else {
            return "first compile".to_owned();
        };
        let unchanged = if caching.ccache.is_some() { "not in the cache any more" } else { Unit::WOULD_HIT };
        parts.changes_since(&earlier.parts).into_iter().next().unwrap_or_else(|| unchanged.to_owned())
    }

    fn report(&self, call: &Call, seconds: f64, memory: u64, miss: Option<String>) -> Result<()> {
        let object = Cacheable::of(self.kind, &call.args).map(|cacheable| self.compiler.cwd.join(cacheable.object));
        let size = object.and_then(|object| Some(object.metadata().ok()?.len()));
        for file in &call.sources {
            self.journal.write(&Entry::Finished(Unit {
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
        let name = format!("{}/{}.rsp", Layout::TEMP, &files::sha256_bytes(&contents)[..16]);
        let file = paths::join(self.settings.os, &self.settings.root, &name);
        fs_err::write(&file, contents)?;
        Ok(self.compiler.clone().arg(format!("@{file}")))
    }
}
