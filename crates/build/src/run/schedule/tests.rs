//! The scheduler's decisions, with a stand-in for the work on cells.

use std::sync::{Condvar, Mutex};

use spokeshave_recipe::{Document, Recipe, Rules, Toolchain, plan};

use super::*;
use crate::{
    run::work::CellResult,
    session::{Delivered, Result},
};

/// Makes a wheel with `tag`, in which `PY` is the cell's own Python, and records what it is asked to do.
#[derive(Default)]
struct StandIn {
    at_once: usize,
    tag: &'static str,
    stored: &'static [&'static str],
    failing: &'static [&'static str],
    /// Whether a build gets as far as its compile.
    compiles: bool,
    not_installed: &'static [&'static str],
    /// The cell's build ends only after this event.
    waits_for: Option<(&'static str, &'static str)>,
    events: Mutex<Vec<String>>,
    changed: Condvar,
}

impl StandIn {
    fn record(&self, what: &str, plan: &CellPlan) {
        self.events.lock().unwrap().push(format!("{what} {}", plan.cell.python));
        self.changed.notify_all();
    }

    fn attempt(&self, plan: &CellPlan, reused: bool) -> Attempt<String> {
        let wheel = format!("a-1-{}.whl", self.tag.replace("PY", &plan.cell.python.tag()));
        let result = match is_in(self.failing, plan) {
            true => Err(BuildError::failed("it broke", "")),
            false => Ok(Some(CellResult { wheel, reused })),
        };
        Attempt { result, trace: Trace::default(), time: Duration::ZERO }
    }

    /// Each cell's Python and status, in the order that they finished.
    fn schedule(&self, groups: &[&str], deadline: Option<Instant>) -> Vec<String> {
        let plans: Vec<Vec<CellPlan>> = groups.iter().map(|pythons| plans(pythons)).collect();
        let outcomes = run(self, plans.iter().map(|group| group.iter().collect()).collect(), deadline);
        outcomes
            .iter()
            .map(|outcome| format!("{} {}", outcome.id.replace("linux-cp3", "3."), outcome.status()))
            .collect()
    }

    fn events(&self, what: &str) -> Vec<String> {
        self.events.lock().unwrap().iter().filter(|event| event.starts_with(what)).cloned().collect()
    }
}

impl CellWork for StandIn {
    type Wheel = String;

    fn cells_at_once(&self) -> usize {
        self.at_once
    }

    fn lacks_python(&self, plan: &CellPlan) -> bool {
        is_in(self.not_installed, plan)
    }

    fn find(&self, plan: &CellPlan) -> Option<Attempt<String>> {
        is_in(self.stored, plan).then(|| self.attempt(plan, true))
    }

    fn build(&self, plan: &CellPlan, on_compile: &dyn Fn()) -> Attempt<String> {
        self.record("start", plan);
        if self.compiles {
            on_compile();
        }
        if let Some((_, event)) = self.waits_for.filter(|(own, _)| is_in(&[own], plan)) {
            let is_running = |events: &mut Vec<String>| !events.iter().any(|past| past == event);
            let waited =
                self.changed.wait_timeout_while(self.events.lock().unwrap(), Duration::from_secs(60), is_running);
            assert!(!waited.unwrap().1.timed_out(), "`{event}` did not come during the build");
        }
        self.record("end", plan);
        self.attempt(plan, false)
    }

    fn prepare(&self, plan: &CellPlan) -> bool {
        self.record("prepare", plan);
        true
    }

    fn prepared(&self, _: &CellPlan) {}

    fn deliver(&self, plan: &CellPlan, CellResult { wheel, reused }: CellResult<String>) -> Result<Delivered> {
        self.record("deliver", plan);
        Ok(Delivered {
            wheel: wheel.into(),
            sha256: spokeshave_digest::Sha256::of(""),
            reused,
            same_as: None,
            needs: Vec::new(),
        })
    }

    fn share(&self, _: &CellPlan, shared: Delivered) -> Result<Delivered> {
        Ok(shared)
    }

    fn finished(&self, _: &Outcome) {}
}

fn is_in(pythons: &[&str], plan: &CellPlan) -> bool {
    pythons.contains(&plan.cell.python.to_string().as_str())
}

fn plans(pythons: &str) -> Vec<CellPlan> {
    let file = |text: String| Document { name: "a.toml".to_owned(), text: format!("format = 1\n{text}") };
    let pythons: Vec<&str> = pythons.split(' ').collect();
    let recipe = format!("package = {{ name = 'a', version = '1' }}\nsource.path = 'a'\nmatrix.python = {pythons:?}");
    let toolchain = Toolchain::parse(Rules::NEWEST, file("linux.compiler = 'gcc'".to_owned())).unwrap();
    plan(&Recipe::parse(Rules::NEWEST, "a", file(recipe)).unwrap(), &toolchain).unwrap()
}

const NATIVE: &str = "PY-PY-linux_x86_64";
const ABI3: &str = "PY-abi3-linux_x86_64";

#[test]
fn the_oldest_python_is_built_alone_and_the_rest_side_by_side_but_delivered_in_order() {
    let work = StandIn { at_once: 4, tag: NATIVE, waits_for: Some(("3.11", "end 3.12")), ..StandIn::default() };
    assert_eq!(work.schedule(&["3.12 3.10 3.11"], None), ["3.10 built", "3.11 built", "3.12 built"]);
    assert_eq!(work.events("")[..3], ["start 3.10", "end 3.10", "deliver 3.10"]);
    assert_eq!(work.events("end"), ["end 3.10", "end 3.12", "end 3.11"]);
    assert_eq!(work.events("deliver"), ["deliver 3.10", "deliver 3.11", "deliver 3.12"]);
}

#[test]
fn groups_run_side_by_side_only_if_there_is_room() {
    let work = StandIn { at_once: 2, tag: NATIVE, waits_for: Some(("3.10", "end 3.11")), ..StandIn::default() };
    work.schedule(&["3.10", "3.11"], None);
    assert_eq!(work.events("end"), ["end 3.11", "end 3.10"]);

    let work = StandIn { at_once: 1, tag: NATIVE, ..StandIn::default() };
    work.schedule(&["3.10", "3.11"], None);
    assert_eq!(work.events(""), ["start 3.10", "end 3.10", "deliver 3.10", "start 3.11", "end 3.11", "deliver 3.11"]);
}

#[test]
fn waiting_cells_are_prepared_while_the_first_compiles_if_there_is_room_and_no_deadline() {
    let compiling = |at_once| StandIn { at_once, tag: NATIVE, compiles: true, ..StandIn::default() };
    let work = StandIn { waits_for: Some(("3.10", "prepare 3.12")), ..compiling(2) };
    assert_eq!(work.schedule(&["3.10 3.11 3.12"], None), ["3.10 built", "3.11 built", "3.12 built"]);
    assert_eq!(work.events("")[..4], ["start 3.10", "prepare 3.11", "prepare 3.12", "end 3.10"]);
    assert_eq!(work.events("prepare").len(), 2);

    let later = Instant::now() + Duration::from_secs(3600);
    for (work, deadline) in [(compiling(1), None), (compiling(4), Some(later))] {
        work.schedule(&["3.10 3.11"], deadline);
        assert_eq!(work.events("prepare"), [""; 0]);
    }
}

#[test]
fn an_abi3_wheel_serves_later_pythons_and_spares_their_download() {
    let work = StandIn { at_once: 4, tag: ABI3, not_installed: &["3.10", "3.13"], ..StandIn::default() };
    assert_eq!(
        work.schedule(&["3.10 3.11 3.12 3.13"], None),
        ["3.11 built", "3.12 cached", "3.13 cached", "3.10 built"]
    );
    assert_eq!(work.events("start"), ["start 3.11", "start 3.10"]);
}

#[test]
fn a_failed_cell_stops_no_other_and_leaves_the_next_to_go_alone() {
    let work = StandIn { at_once: 4, tag: NATIVE, failing: &["3.10"], ..StandIn::default() };
    assert_eq!(work.schedule(&["3.10 3.11 3.12"], None), ["3.10 failed", "3.11 built", "3.12 built"]);
    assert_eq!(work.events("")[..5], ["start 3.10", "end 3.10", "start 3.11", "end 3.11", "deliver 3.11"]);
}

#[test]
fn past_the_deadline_stored_wheels_are_still_delivered_and_nothing_starts() {
    let work = StandIn { at_once: 4, tag: NATIVE, stored: &["3.11"], ..StandIn::default() };
    assert_eq!(work.schedule(&["3.10 3.11"], Some(Instant::now())), ["3.10 deferred", "3.11 cached"]);
    assert_eq!(work.events(""), ["deliver 3.11"]);
}
