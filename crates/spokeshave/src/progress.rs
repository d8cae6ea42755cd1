//! Progress, on stderr: a bar and a live line for each busy cell on a terminal, and plain lines anywhere else.

use std::{
    collections::BTreeMap,
    io::IsTerminal,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use spokeshave_build::{CellStatus, Event, Reporter};
use spokeshave_host::Host;
use spokeshave_shim::protocol::Setback;

use crate::{amounts::show_seconds, download_progress::Downloads, output};

/// Shows the pipeline's events.
pub(crate) struct Progress {
    live: Option<Live>,
    downloads: Downloads,
}

struct Live {
    all: MultiProgress,
    bar: ProgressBar,
    lines: Mutex<BTreeMap<String, ProgressBar>>,
}

impl Live {
    fn lines(&self) -> MutexGuard<'_, BTreeMap<String, ProgressBar>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a fixed template").progress_chars("=> ")
}

impl Progress {
    /// `cells` is the number of `Finished` events to expect.
    pub(crate) fn new(host: &Host, cells: usize) -> Self {
        let is_live = std::io::stderr().is_terminal()
            && host.env.non_empty("CI").is_none()
            && host.env.get("TERM") != Some("dumb");
        let live = is_live.then(|| {
            let all = MultiProgress::new();
            let bar = all
                .add(ProgressBar::new(cells as u64).with_style(style("{spinner} [{bar:20}] {pos}/{len} {elapsed:>3}")));
            bar.enable_steady_tick(Duration::from_millis(120));
            Live { all, bar, lines: Mutex::default() }
        });
        Self { live, downloads: Downloads::default() }
    }

    pub(crate) fn plain() -> Self {
        Self { live: None, downloads: Downloads::default() }
    }

    /// Prints a line that stays on the screen.
    pub(crate) fn say(&self, text: &str) {
        match &self.live {
            Some(live) => live.all.suspend(|| output::say(text)),
            None => output::say(text),
        }
    }

    pub(crate) fn finish(&self, cell: &str, status: CellStatus) {
        self.say(&format!("{cell}: {status}"));
        self.advance(cell);
    }

    pub(crate) fn advance(&self, cell: &str) {
        if let Some(live) = &self.live {
            live.lines().remove(cell).iter().for_each(ProgressBar::finish_and_clear);
            live.bar.inc(1);
        }
    }

    fn show(&self, subject: &str, doing: &str) {
        let Some(live) = &self.live else { return output::say(&format!("{subject}: {doing}")) };
        let mut lines = live.lines();
        // The recipe's own work is over once a cell has something to say.
        let is_cell = |name: &str| name.contains("-cp3");
        lines.extract_if(.., |name, _| !is_cell(name) && name != subject).for_each(|(_, line)| line.finish_and_clear());
        let add = || live.all.add(ProgressBar::no_length().with_style(style("  {wide_msg}")));
        lines.entry(subject.to_owned()).or_insert_with(add).set_message(output::inert(&format!("{subject}: {doing}")));
    }
}

impl Reporter for Progress {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::Stage { subject, doing } => self.show(subject, doing),
            Event::Download { subject, done, total } => {
                self.downloads.update(self.live.as_ref().map(|live| &live.all), subject, done, total);
            }
            Event::Compiling { subject, file, after: None } => self.show(subject, &format!("compiling {file}")),
            Event::Compiling { subject, file, after: Some(setback) } => self.say(&match setback {
                Setback::GaveWay => format!("{subject}: compiling {file} again, after giving way for lack of memory"),
                Setback::Killed => format!("{subject}: compiling {file} again, alone, after it was killed"),
            }),
            Event::Compiled { subject, unit, count, outlook } => {
                let of = outlook.map(|outlook| format!("/{}", outlook.total)).unwrap_or_default();
                let left = outlook.and_then(|outlook| outlook.time_left);
                let left =
                    left.map(|time| format!("; about {} left", show_seconds(time.as_secs_f64()))).unwrap_or_default();
                let done = match unit.miss {
                    Some(_) => format!("compiled {} in {}", unit.file, show_seconds(unit.seconds)),
                    None => format!("took {} from the cache", unit.file),
                };
                self.show(subject, &format!("[{count}{of}] {done}{left}"));
            }
            Event::Note(text) => self.say(&format!("note: {text}")),
            Event::Finished(outcome) => self.finish(&outcome.id, outcome.status()),
        }
    }
}

/// For a command that has no progress worth showing.
pub(crate) struct Silence;

impl Reporter for Silence {
    fn report(&self, _: Event<'_>) {}
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(live) = &self.live {
            live.lines().values().chain([&live.bar]).for_each(ProgressBar::finish_and_clear);
        }
    }
}
