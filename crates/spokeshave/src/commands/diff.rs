use camino::Utf8Path;
use serde_json::{Value, json};
use spokeshave_host::redact;
use spokeshave_index::{Index, WheelChange};
use spokeshave_recipe::Problem;
use spokeshave_wheel::{Comparison, Verdict, Wheel, diff};

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Anyone's wheel; or an index, by its folder, its address or a copy of its manifest
    a: String,
    /// Another
    b: String,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let is_index = |name: &String| {
        !name.ends_with(".whl")
            && (name.contains("://") || name.ends_with(".json") || context.host.cwd.join(name).is_dir())
    };
    match [&args.a, &args.b].map(is_index) {
        [false, false] => compare_wheels(args.a.as_ref(), args.b.as_ref(), context),
        _ => compare_indexes(&open_index(&args.a, context)?, &open_index(&args.b, context)?, context),
    }
}

fn open_index(place: &str, context: &Context) -> Result<Index> {
    let index = (!place.ends_with(".whl")).then(|| Index::open(&context.host, place, &output::say)).transpose()?;
    let help = "give two wheels, or two indexes: each a folder, an address, or a copy of a `manifest.json`";
    let absent = || Problem::new(format!("there is no index at `{}`", redact(place)), help).into();
    index.filter(|index| index.manifest.serial > 0).ok_or_else(absent)
}

fn compare_indexes(before: &Index, after: &Index, context: &Context) -> Result {
    let changes = spokeshave_index::diff(before, after);
    let row =
        |WheelChange { file, change, why, .. }: &WheelChange| vec![(*change).to_owned(), file.clone(), why.join("; ")];
    match context.json {
        true => output::json(
            &json!({ "verdict": if changes.is_empty() { "identical" } else { "different" }, "wheels": changes }),
        ),
        false if changes.is_empty() => output::line("identical: the same wheels"),
        false => output::table(&["CHANGE", "WHEEL", "WHY"], changes.iter().map(row)),
    }
    Ok(if changes.is_empty() { Exit::Done } else { Exit::Failed })
}

fn compare_wheels(a: &Utf8Path, b: &Utf8Path, context: &Context) -> Result {
    let comparison = diff(&Wheel::open_untrusted(a)?, &Wheel::open_untrusted(b)?)?;
    if context.json {
        output::json(&to_json(&comparison));
    } else {
        print(&comparison);
    }
    Ok(exit(&comparison))
}

pub(super) fn to_json(comparison: &Comparison) -> Value {
    json!(comparison)
}

pub(super) fn exit(comparison: &Comparison) -> Exit {
    if comparison.verdict == Verdict::Different { Exit::Failed } else { Exit::Done }
}

pub(super) fn print(comparison: &Comparison) {
    output::line(match comparison.verdict {
        Verdict::Identical => "identical: the same bytes",
        Verdict::Equivalent => "equivalent: the same members in another container",
        Verdict::Different => "different",
    });
    for causes in comparison.differences.chunk_by(|first, second| first.path == second.path) {
        causes.iter().for_each(|difference| output::line(&format!("  {difference}")));
        let Some(native) = &causes[0].native else { continue };
        if !native.sections.is_empty() {
            output::line(&format!("    sections: {}", native.sections.join(" ")));
        }
        if native.only_host_code {
            output::line("    the device code is the same; only host code differs");
        } else if !native.gpu_targets.is_empty() {
            output::line(&format!("    device code differs for: {}", native.gpu_targets.join(" ")));
        }
    }
}
