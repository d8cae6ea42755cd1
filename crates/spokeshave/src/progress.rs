//! Progress, on stderr: a live line on a terminal, and plain lines anywhere else.

use std::{io::IsTerminal, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};
use spokeshave_build::{Event, Outcome, Reporter};
use spokeshave_host::Host;

pub(crate) struct Progress {
    bar: Option<ProgressBar>,
}

impl Progress {
    /// `cells` is the number of `Finished` events to expect.
    pub(crate) fn new(host: &Host, cells: usize) -> Self {
        let live = std::io::stderr().is_terminal()
            && host.env.non_empty("CI").is_none()
            && host.env.get("TERM") != Some("dumb");
        let bar = live.then(|| {
            let style = ProgressStyle::with_template("{spinner} [{bar:20}] {pos}/{len} {elapsed:>3} {wide_msg}");
            let bar = ProgressBar::new(cells as u64).with_style(style.expect("a fixed template").progress_chars("=> "));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        Self { bar }
    }

    /// A line that stays.
    pub(crate) fn say(&self, text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| eprintln!("{text}")),
            None => eprintln!("{text}"),
        }
    }

    pub(crate) fn advance(&self) {
        self.bar.iter().for_each(|bar| bar.inc(1));
    }

    fn show(&self, text: String) {
        match &self.bar {
            Some(bar) => bar.set_message(text),
            None => eprintln!("{text}"),
        }
    }
}

impl Reporter for Progress {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::Stage { subject, doing } => self.show(format!("{subject}: {doing}")),
            Event::Download { subject, done, total } if self.bar.is_some() => {
                let of = total.map(|total| format!(" of {}", indicatif::HumanBytes(total))).unwrap_or_default();
                self.show(format!("{subject}: downloaded {}{of}", indicatif::HumanBytes(done)));
            }
            Event::Download { .. } => {}
            Event::Compiled { subject, file, seconds, count } => {
                self.show(format!("{subject}: [{count}] compiled {file} in {seconds:.1} s"));
            }
            Event::Note(text) => self.say(&format!("note: {text}")),
            Event::Finished(outcome) => {
                self.say(&format!("{}: {}", outcome.id, status(outcome)));
                self.advance();
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

pub(crate) fn status(outcome: &Outcome) -> &'static str {
    match &outcome.result {
        Ok(delivered) if delivered.reused => "cached",
        Ok(_) => "built",
        Err(_) => "failed",
    }
}
