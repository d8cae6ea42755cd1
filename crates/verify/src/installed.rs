//! Checks an installed package: whether spokeshave built it, and whether its files have changed.

use camino::Utf8Path;
use serde::Deserialize;
use spokeshave_host::{Host, Invocation};
use spokeshave_provenance::Record;
use spokeshave_recipe::Check;

use crate::{error::Result, verification::Verification};

#[derive(Deserialize)]
struct Installed {
    name: String,
    version: String,
    record: Option<String>,
    files: usize,
    faults: Vec<String>,
}

/// `name` is a distribution's or an import package's, which differ for a renamed companion.
pub fn verify_installed(host: &Host, python: &Utf8Path, name: &str) -> Result<Verification> {
    // An empty folder, since Python would look for distributions in the current one too.
    let folder = host.store.temp_dir()?;
    let ask = Invocation::new(python, &host.env, folder.path()).args(["-X", "utf8", "-", name]);
    let answer = ask.stdin(include_str!("installed.py")).read()?;
    let found: Vec<Installed> =
        serde_json::from_str(answer.lines().last().unwrap_or_default()).map_err(std::io::Error::from)?;
    let label = |installed: &Installed| format!("{} {}", installed.name, installed.version);
    let record = |installed: &Installed| serde_json::from_str::<Record>(installed.record.as_ref()?).ok();

    let mut unmanaged: Vec<String> = found
        .iter()
        .filter(|installed| record(installed).is_none())
        .map(|other| format!("{} was not built by spokeshave", label(other)))
        .collect();
    if found.is_empty() {
        unmanaged.push(format!("`{name}` is not installed for `{python}`"));
    }
    let ours = found.iter().filter_map(|installed| {
        let source = record(installed)?.source;
        Some(format!(
            "{}, from {}",
            label(installed),
            source.location.unwrap_or_else(|| source.tree_sha256.to_string())
        ))
    });
    let help = "uninstall any other distribution of this package, then install the wheel that you mean to use";
    let mut checks = vec![Check::of_faults("origin", unmanaged, help, ours.collect::<Vec<_>>().join("\n"))];
    let count: usize = found.iter().map(|installed| installed.files).sum();
    let faults = found.iter().flat_map(|installed| installed.faults.clone()).collect();
    checks.push(match count {
        0 => Check::not_run("files", "there is no RECORD to compare with"),
        _ => Check::of_faults(
            "files",
            faults,
            "reinstall the wheel with `--force-reinstall`, and remove added files",
            format!("all {count} are as installed"),
        ),
    });
    Ok(Verification { cell: found.iter().find_map(|installed| record(installed)?.cell), checks })
}
