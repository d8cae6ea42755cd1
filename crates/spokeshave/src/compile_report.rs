//! After a build: where the compilers' time and memory went, and why the cache missed.

use std::collections::BTreeMap;

use spokeshave_build::Outcome;
use spokeshave_shim::protocol::{CompileReport, Compiles};

use crate::amounts::{show_seconds, show_size};

const SHOWN: usize = 3;

pub(crate) fn lines(outcomes: &[&Outcome]) -> Vec<String> {
    let units: Vec<CompileReport> = outcomes.iter().flat_map(|outcome| outcome.units.clone()).collect();
    if units.is_empty() {
        return Vec::new();
    }
    let Compiles { run, cached } = Compiles::count(&units);
    let mut lines = vec![format!("objects: {run} compiled, {cached} from the cache")];
    let compiled: Vec<&CompileReport> = units.iter().filter(|unit| unit.miss.is_some()).collect();
    let mut rank = |title: &str, amount: &dyn Fn(&CompileReport) -> f64, show: &dyn Fn(f64) -> String| {
        let mut most: BTreeMap<&str, f64> = BTreeMap::new();
        for unit in compiled.iter().filter(|unit| amount(unit) > 0.0) {
            most.entry(&unit.file).and_modify(|most| *most = most.max(amount(unit))).or_insert(amount(unit));
        }
        let mut most: Vec<_> = most.into_iter().collect();
        most.sort_by(|one, other| other.1.total_cmp(&one.1));
        let top: Vec<String> =
            most.iter().take(SHOWN).map(|(file, amount)| format!("{file} ({})", show(*amount))).collect();
        lines.extend((!top.is_empty()).then(|| format!("  {title}: {}", top.join(", "))));
    };
    rank("slowest", &|unit| unit.seconds, &show_seconds);
    rank("most memory", &|unit| unit.memory as f64, &|bytes| show_size(bytes as u64));
    rank("largest", &|unit| unit.size.unwrap_or(0) as f64, &|bytes| show_size(bytes as u64));

    let mut misses: BTreeMap<&str, usize> = BTreeMap::new();
    compiled.iter().filter_map(|unit| unit.miss.as_deref()).for_each(|reason| *misses.entry(reason).or_default() += 1);
    let mut misses: Vec<_> = misses.into_iter().collect();
    misses.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    lines.extend(misses.iter().take(2 * SHOWN).map(|(reason, count)| format!("  {count} missed: {reason}")));
    lines
}
