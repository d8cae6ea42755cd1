//! Checks which crates, folders and files may import which.

mod cycles;
mod modules;
mod resolve;

use camino::Utf8Path;

use self::{modules::Modules, resolve::Import};
use crate::repository::Result;

/// The workspace crates that each crate may depend on, besides [`LEAF`]. Dev-dependencies are not checked.
const MAY_USE: &[(&str, &[&str])] = &[
    ("digest", &[]),
    ("recipe", &[]),
    ("host", &[]),
    ("wheel", &["recipe"]),
    ("source", &["host"]),
    ("toolchain", &["recipe", "host"]),
    ("provenance", &["recipe"]),
    ("shim", &["recipe", "host"]),
    ("verify", &["recipe", "host", "wheel", "provenance"]),
    ("build", &["recipe", "host", "wheel", "source", "toolchain", "provenance", "shim", "verify"]),
    ("index", &["recipe", "host", "wheel", "provenance", "verify"]),
    ("spokeshave", &[ANY]),
    ("xtask", &[ANY]),
];
const LEAF: &str = "digest";
const ANY: &str = "*";

/// The folders of `crates/build/src`. Each may import only those before it.
const BUILD_ORDER: &[&str] = &["session", "catalogue", "build_dir", "resolve", "stages", "store", "run", "authoring"];

pub(crate) fn run(top: &Utf8Path) -> Result {
    let problems = problems(top)?;
    problems.iter().for_each(|problem| eprintln!("{problem}\n"));
    match problems.len() {
        0 => Ok(()),
        count => Err(format!("the import check found {count} problem(s); its rules are in `{}`", file!()).into()),
    }
}

fn problems(top: &Utf8Path) -> Result<Vec<String>> {
    let crates = entries(&top.join("crates"))?.into_iter().map(|name| format!("crates/{name}"));
    let mut problems = Vec::new();
    for folder in crates.chain(["xtask".to_owned()]).filter(|folder| top.join(folder).join("Cargo.toml").is_file()) {
        let name = folder.trim_start_matches("crates/");
        problems.extend(forbidden_dependencies(name, &top.join(&folder))?);
        let roots = ["lib.rs", "main.rs"].map(|root| format!("{folder}/src/{root}"));
        for root in roots.iter().filter(|root| top.join(root).is_file()) {
            let imports = resolve::imports(&Modules::read(top, root.as_ref())?);
            problems.extend(cycles::describe(&imports));
            if name == "build" {
                problems.extend(out_of_order(&imports));
            }
        }
        if name == "build" {
            problems.extend(unlisted(&top.join(&folder).join("src"))?);
        }
    }
    Ok(problems)
}

fn entries(folder: &Utf8Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

fn forbidden_dependencies(name: &str, folder: &Utf8Path) -> Result<Vec<String>> {
    let Some((_, allowed)) = MAY_USE.iter().find(|(listed, _)| *listed == name) else {
        return Ok(vec![format!("crate `{name}` is not in the table of crates")]);
    };
    let manifest = toml::Value::Table(fs_err::read_to_string(folder.join("Cargo.toml"))?.parse()?);
    let targets = manifest.get("target").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::values);
    let tables = targets
        .chain([&manifest])
        .flat_map(|section| ["dependencies", "build-dependencies"].map(|kind| section.get(kind)?.as_table()));
    let packages =
        tables.flatten().flatten().map(|(key, value)| value.get("package").map_or(Some(&**key), |name| name.as_str()));
    let ours = packages.flatten().filter(|package| package.starts_with("spokeshave"));
    Ok(ours
        .map(|package| package.trim_start_matches("spokeshave-"))
        .filter(|used| *used != LEAF && !allowed.contains(used) && !allowed.contains(&ANY))
        .map(|used| format!("crate `{name}` may not depend on crate `{used}`"))
        .collect())
}

fn out_of_order(imports: &[Import]) -> impl Iterator<Item = String> {
    let position =
        |file: &[String]| BUILD_ORDER.iter().position(|folder| file.first().is_some_and(|top| top == folder));
    imports.iter().filter_map(move |import| {
        let (from, to) = position(&import.from).zip(position(&import.to)).filter(|(from, to)| from < to)?;
        Some(format!("`{}` may not import `{}`, which comes later:\n  {import}", BUILD_ORDER[from], BUILD_ORDER[to]))
    })
}

/// Rust code at the top of `crates/build/src` that has no place in [`BUILD_ORDER`].
fn unlisted(source: &Utf8Path) -> Result<Vec<String>> {
    let has_rust = |name: &String| {
        let mut files = walkdir::WalkDir::new(source.join(name)).into_iter().flatten();
        files.any(|file| file.path().extension().is_some_and(|ending| ending == "rs"))
    };
    let is_listed = |name: &str| name == "lib" || BUILD_ORDER.contains(&name);
    let names = entries(source)?.into_iter().filter(|name| !is_listed(name.trim_end_matches(".rs"))).filter(has_rust);
    Ok(names.map(|name| format!("`crates/build/src/{name}` belongs in one of: {}", BUILD_ORDER.join(", "))).collect())
}

#[cfg(test)]
mod tests;
