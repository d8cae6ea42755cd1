use camino::Utf8PathBuf;
use serde_json::{Value, json};
use spokeshave_wheel::{Comparison, Verdict, Wheel, diff};

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Anyone's wheel
    a: Utf8PathBuf,
    /// Another
    b: Utf8PathBuf,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let comparison = diff(&Wheel::open_untrusted(&args.a)?, &Wheel::open_untrusted(&args.b)?)?;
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
