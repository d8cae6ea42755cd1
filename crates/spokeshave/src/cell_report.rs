//! What `build` prints of one cell: as a row, in a CI summary, and as JSON.

use camino::Utf8Path;
use serde_json::{Value, json};
use spokeshave_build::{Outcome, Product, Sample};
use spokeshave_shim::protocol::Compiles;

use crate::{
    amounts::{show_seconds, show_size},
    failure,
};

pub(crate) const SUMMARY_HEADER: &[&str] = &["Cell", "Status", "Time", "Compiled", "Cached", "Result"];

pub(crate) fn row(outcome: &Outcome, cwd: &Utf8Path) -> Vec<String> {
    let result = match &outcome.result {
        Ok(Product::Shard | Product::Sample) => forecast(outcome),
        Ok(Product::Wheel(delivered)) => match &delivered.same_as {
            Some(cell) => format!("the same as {cell}"),
            None => delivered.wheel.strip_prefix(cwd).unwrap_or(&delivered.wheel).to_string(),
        },
        Err(_) => {
            let files = outcome.sample.as_ref().map(|sample| format!("{} files; ", sample.files)).unwrap_or_default();
            outcome.log.as_ref().map(|log| format!("{files}see {log}")).unwrap_or_default()
        }
    };
    vec![outcome.id.clone(), outcome.status().to_string(), show_seconds(outcome.time.as_secs_f64()), result]
}

pub(crate) fn summary_row(outcome: &Outcome) -> Vec<String> {
    let Compiles { run, cached } = Compiles::count(&outcome.units);
    let result = match &outcome.result {
        Ok(Product::Wheel(delivered)) => delivered.wheel.file_name().unwrap_or_default().to_owned(),
        Ok(Product::Shard | Product::Sample) => forecast(outcome),
        Err(error) => failure::render(error),
    };
    let time = show_seconds(outcome.time.as_secs_f64());
    vec![outcome.id.clone(), outcome.status().to_string(), time, run.to_string(), cached.to_string(), result]
}

/// Empty unless a sample has passed.
fn forecast(outcome: &Outcome) -> String {
    let describe = |sample: &Sample| {
        let [whole, left] = [sample.estimated_seconds?, sample.remaining_seconds?].map(show_seconds);
        let (Sample { files, compiled, .. }, memory) = (sample, show_size(sample.peak_memory?));
        Some(format!("{files} files, {compiled} compiled; about {whole} ({left} from here), with {memory} of memory"))
    };
    outcome.sample.as_ref().and_then(describe).unwrap_or_default()
}

pub(crate) fn to_json(outcome: &Outcome) -> Value {
    let delivered = outcome.delivered();
    json!({
        "id": outcome.id,
        "status": outcome.status().to_string(),
        "wheel": delivered.map(|delivered| &delivered.wheel),
        "sha256": delivered.map(|delivered| &delivered.sha256),
        "compiles": Compiles::count(&outcome.units),
        "units": outcome.units,
        "sample": outcome.sample,
        "same_as": delivered.and_then(|delivered| delivered.same_as.as_ref()),
        "seconds": outcome.time.as_secs_f64(),
        "log": outcome.log,
        "error": outcome.result.as_ref().err().map(|error| failure::to_json(error)),
    })
}
