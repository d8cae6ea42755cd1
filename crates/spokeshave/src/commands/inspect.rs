use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use spokeshave_provenance::Record;
use spokeshave_wheel::{Card, Code, Inspection, Module, Runs, Wheel};

use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
    user_machine::NamedGpu,
};

/// More targets than this do not fit as columns, so each module lists its own.
const MOST_COLUMNS: usize = 8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Anyone's wheel, for either system
    wheel: Utf8PathBuf,
    /// Say whether it runs on this card, such as gfx1201 or "RTX 4070"; exits with 1 if not
    #[arg(long, value_name = "CARD")]
    gpu: Option<NamedGpu>,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let wheel = Wheel::open_untrusted(&args.wheel)?;
    let inspection = wheel.inspect()?;
    let metadata = wheel.metadata()?;
    let record = wheel.dist_info_text(Record::FILE).ok().and_then(|text| serde_json::from_str::<Value>(&text).ok());
    let card = args.gpu.as_ref().map(NamedGpu::understood);
    let runs = card.map(|card| inspection.runs_on(card));
    let license = metadata.get("License-Expression").or(metadata.get("License")).and_then(|text| text.lines().next());
    let document = json!({
        "name": metadata.get("Name"),
        "version": metadata.get("Version"),
        "tags": wheel.name().tags(),
        "earned_tag": inspection.linux_tag(),
        "requires_python": metadata.get("Requires-Python"),
        "requires": metadata.get_all("Requires-Dist").collect::<Vec<_>>(),
        "license": license,
        "license_files": wheel.legal_files().collect::<Vec<_>>(),
        "record": record,
        "extension_modules": inspection.extension_modules(),
        "torch_abi": inspection.torch_abi(),
        "modules": inspection.modules.iter().map(|module| module_json(&inspection, module, card)).collect::<Vec<_>>(),
        "gpu": card.map(|card| json!({ "target": card.target, "runs": runs })),
    });
    if context.json {
        output::json(&document);
    } else {
        print_summary(&document);
        print_targets(&inspection, card);
        print_linkage(&inspection);
        print_stack_warnings(&inspection);
        print_unstable_symbols(&inspection);
        if let Some((debug, whole)) = wheel.mostly_debug(&inspection) {
            output::line(&format!(
                "\nDebug information is {} of its {}, unpacked.",
                HumanBytes(debug),
                HumanBytes(whole)
            ));
        }
        if let Some((card, runs)) = card.zip(runs) {
            output::line(&format!("\nRuns on {}: {}", card.target, answer(runs)));
        }
    }
    Ok(if runs == Some(Runs::No) { Exit::Failed } else { Exit::Done })
}

fn module_json(inspection: &Inspection, module: &Module, card: Option<&Card>) -> Value {
    let (linkage, targets) = (&module.linkage, module.gpu_targets());
    let others: BTreeSet<String> = other_entries(module);
    json!({
        "path": module.path,
        "format": module.format,
        "machine": linkage.machine,
        "size": module.size,
        "gpu_targets": targets.keys().map(ToString::to_string).collect::<Vec<_>>(),
        "gpu_sizes": targets.iter().map(|(code, size)| (code.to_string(), json!(size))).collect::<serde_json::Map<_, _>>(),
        "gpu_faults": module.gpu_faults(),
        "gpu_other": others,
        "translation_units": module.units.len(),
        "kpack": module.kpack,
        "needed": linkage.needed,
        "runpath": linkage.run_paths,
        "glibc": linkage.newest("GLIBC"),
        "glibcxx": linkage.newest("GLIBCXX"),
        "cxxabi": linkage.newest("CXXABI"),
        "cxx_abi": linkage.cxx_abi,
        "debug_size": module.debug_size(),
        "torch_abi": inspection.torch_abi_of(module),
        "unstable_torch_symbols": inspection.unstable_torch_imports(module).collect::<Vec<_>>(),
        "executable_stack": module.executable_stack,
        "runs": card.map(|card| module.runs_on(card)),
    })
}

fn other_entries(module: &Module) -> BTreeSet<String> {
    let codes = module.units.iter().flat_map(|unit| &unit.objects).map(|object| &object.code);
    codes.filter(|code| code.backend().is_none()).map(Code::to_string).collect()
}

fn words(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}={}", words(value))).collect::<Vec<_>>().join(", ")
        }
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn print_summary(document: &Value) {
    let record = &document["record"];
    let patches: Value =
        record["patches"].as_array().into_iter().flatten().map(|patch| patch["name"].clone()).collect();
    let is_plain = |requirement: &&Value| !words(requirement).contains("extra ==");
    let requires: Value = document["requires"].as_array().into_iter().flatten().filter(is_plain).cloned().collect();
    let rows = [
        ("Version", &document["version"]),
        ("Tags", &document["tags"]),
        ("Symbols allow", &document["earned_tag"]),
        ("Python", &document["requires_python"]),
        ("Requires", &requires),
        ("torch interface", &document["torch_abi"]),
        ("Licence", &document["license"]),
        ("Licence files", &document["license_files"]),
        ("Source", &record["source"]["location"]),
        ("Commit", &record["source"]["commit"]),
        ("Patches", &patches),
        ("Cell", &record["cell"]),
        ("Toolchain", &record["toolchain"]),
        ("Tools", &record["tools"]),
        ("Set to run", &record["runtime-env"]),
    ];
    let rows =
        rows.iter().map(|(title, value)| vec![(*title).to_owned(), words(value)]).filter(|row| !row[1].is_empty());
    output::table(&["Name", &words(&document["name"])], rows);
}

fn print_targets(inspection: &Inspection, card: Option<&Card>) {
    let modules: Vec<&Module> =
        inspection.modules.iter().filter(|module| !module.units.is_empty() || module.kpack).collect();
    if modules.is_empty() {
        return output::line("\nNo GPU code.");
    }
    let all: BTreeSet<&Code> = modules.iter().flat_map(|module| module.gpu_targets().into_keys()).collect();
    let as_columns = all.len() <= MOST_COLUMNS;
    let mut header = vec!["MODULE".to_owned()];
    header.extend(card.map(|card| card.target.to_string() + "?"));
    header.extend(if as_columns {
        all.iter().map(ToString::to_string).collect()
    } else {
        vec!["GPU CODE".to_owned(), "TARGETS".to_owned()]
    });
    let row = |module: &&Module| {
        let sizes = module.gpu_targets();
        let mut row = vec![module.path.clone()];
        row.extend(card.map(|card| words(&json!(module.runs_on(card)))));
        if as_columns {
            row.extend(
                all.iter().map(|code| sizes.get(code).map_or("-".to_owned(), |size| HumanBytes(*size).to_string())),
            );
        } else {
            row.extend([
                HumanBytes(sizes.values().sum()).to_string(),
                sizes.keys().map(ToString::to_string).collect::<Vec<_>>().join(" "),
            ]);
        }
        row
    };
    output::line("");
    output::table(&header.iter().map(String::as_str).collect::<Vec<_>>(), modules.iter().map(row));
    for module in modules {
        let kpack = module.kpack.then(|| "its device code is in kpack files, outside the module".to_owned());
        let others = other_entries(module).into_iter().map(|other| format!("it also holds a {other}"));
        module
            .gpu_faults()
            .into_iter()
            .chain(kpack)
            .chain(others)
            .for_each(|note| output::line(&format!("{}: {note}", module.path)));
    }
}

fn print_linkage(inspection: &Inspection) {
    let hosts: Vec<Value> = inspection
        .modules
        .iter()
        .filter(|module| !module.linkage.machine.is_empty())
        .map(|module| module_json(inspection, module, None))
        .collect();
    if !hosts.is_empty() {
        let cell = |value| Some(words(value)).filter(|text| !text.is_empty()).unwrap_or("-".to_owned());
        let row = |module| {
            ["path", "glibc", "glibcxx", "cxx_abi", "runpath", "needed"]
                .map(|key| cell(std::ops::Index::index(module, key)))
                .to_vec()
        };
        output::line("");
        output::table(&["MODULE", "GLIBC", "GLIBCXX", "C++ ABI", "RUNPATH", "NEEDS"], hosts.iter().map(row));
    }
}

fn print_stack_warnings(inspection: &Inspection) {
    let asking = inspection.modules.iter().filter(|module| module.executable_stack);
    let warnings: String = asking.map(|module| format!("\n{}: it {}", module.path, Module::STACK_PROBLEM)).collect();
    if !warnings.is_empty() {
        output::line(&format!("{warnings}\nhelp: {}", Module::STACK_CURE));
    }
}

fn print_unstable_symbols(inspection: &Inspection) {
    let describe = |module: &Module| {
        let symbols: Vec<&String> = inspection.unstable_torch_imports(module).collect();
        let (path, count, first) = (&module.path, symbols.len(), symbols.first()?);
        Some(format!("\n{path}: its symbols outside torch's stable interface number {count}, such as `{first}`"))
    };
    let lines: String = inspection.modules.iter().filter_map(describe).collect();
    if !lines.is_empty() {
        output::line(&lines);
    }
}

fn answer(runs: Runs) -> &'static str {
    match runs {
        Runs::Yes => "yes",
        Runs::AfterCompiling => {
            "yes, once the driver has compiled its portable code, which takes a recent enough driver"
        }
        Runs::Partly => "partly: only the modules marked `yes` above have all their kernels for it",
        Runs::No => "no: it has no code for this card",
        Runs::Unknown => "unknown: the device code is in kpack files",
        Runs::NoGpuCode => "the wheel has no compiled GPU code, so nothing in it rules the card out",
    }
}
