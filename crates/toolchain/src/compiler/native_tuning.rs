//! Makes gcc and clang themselves drop `-march=native`, for the calls that do not pass through the shim.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::{Layout, Rules};

use super::names;
use crate::error::Result;

/// Below the build's root. gcc looks for a file named `specs` in each folder of `LIBRARY_PATH`.
const SPECS: &str = "obj/specs";

/// `programs` are the compilers on the PATH of `env`, whose other variables must be set by now.
///
/// Returns paths and their texts for [`Enclosure::add_file`](spokeshave_host::Enclosure::add_file), because SCons and
/// Bazel call compilers without these variables.
pub(crate) fn turn_off(
    programs: &BTreeMap<String, Utf8PathBuf>,
    env: &mut Env,
    layout: &Layout,
    rules: &Rules,
) -> Result<Vec<(Utf8PathBuf, String)>> {
    let is_machines_gcc = |name: &str, path: &Utf8Path| {
        let is_for_linux = name.starts_with("gcc") || name == "cc" || name.contains("-linux-");
        matches!(names::driver_in(name), Some("gcc" | "cc")) && is_for_linux && !path.starts_with(&layout.inside)
    };
    let gccs = programs.iter().filter(|(name, path)| is_machines_gcc(name, path));
    // A wrapper may need its own name, so the link is run, and not the file that it leads to.
    let mut seen = BTreeSet::new();
    let mut added_files = Vec::new();
    for (_, gcc) in gccs.filter(|(_, path)| files::canonicalize(path).is_ok_and(|real| seen.insert(real))) {
        if let Some(Specs { file, own_place, text }) = specs_of(gcc, &layout.outside(SPECS)) {
            let text = with_rule(&text, rules);
            fs_err::create_dir_all(file.with_file_name(""))?;
            fs_err::write(file, &text)?;
            added_files.extend(own_place.map(|place| (place, text)));
        }
    }
    let folders = env.non_empty("LIBRARY_PATH").map_or(String::new(), |own| format!("{own}:"));
    env.set("LIBRARY_PATH", folders + layout.inside(SPECS).as_str());
    // For clang, `#` silences the report of these edits, and `x` deletes an argument.
    let edits = env.non_empty("CCC_OVERRIDE_OPTIONS").unwrap_or("#").to_owned();
    env.set("CCC_OVERRIDE_OPTIONS", rules.dropped_flags.iter().fold(edits, |edits, flag| edits + " x" + flag));
    Ok(added_files)
}

/// For a gcc in the build's folder, which reads its own `specs` file first.
pub(super) fn add_to_specs(file: &Utf8Path, rules: &Rules) -> Result<()> {
    Ok(files::write_atomic(file, with_rule(&fs_err::read_to_string(file)?, rules).as_bytes())?)
}

/// One gcc's specs, and the places for a file that replaces them all.
struct Specs {
    /// Where this gcc alone looks, below a folder of `LIBRARY_PATH`.
    file: Utf8PathBuf,
    /// Where it looks by itself: the machine's own file, or else one in a folder that the machine lacks.
    own_place: Option<Utf8PathBuf>,
    text: String,
}

/// `None` for a program that is no gcc, such as a clang under that name.
fn specs_of(gcc: &Utf8Path, top: &Utf8Path) -> Option<Specs> {
    let mut env = Env::case_sensitive();
    env.set("PATH", format!("{}:/usr/bin:/bin", gcc.parent()?));
    env.set("LIBRARY_PATH", top.as_str());
    let ask = |question: &str| Invocation::new(gcc, &env, "/").arg(question).read().ok();
    let answer = ask("-print-search-dirs")?;
    let folders = answer.lines().find_map(|line| line.strip_prefix("libraries: ="))?.split(':');
    let (ours, others): (Vec<_>, Vec<_>) =
        folders.map(|folder| Utf8Path::new(folder).join("specs")).partition(|file| file.starts_with(top));
    let machines = others.iter().find(|file| file.is_file());
    let text = machines.map_or_else(|| ask("-dumpspecs"), |file| fs_err::read_to_string(file).ok())?;
    let own_place = machines.or_else(|| others.iter().find(|file| !file.with_file_name("").exists()));
    let own_place = own_place.and_then(|file| files::canonicalize_existing_part(file));
    Some(Specs { file: ours.into_iter().next()?, own_place, text })
}

/// gcc applies `self_spec` to its command line before all else, and `%<` deletes a flag.
fn with_rule(specs: &str, rules: &Rules) -> String {
    let deletions = String::from_iter(rules.dropped_flags.iter().map(|flag| flag.replacen('-', " %<", 1)));
    format!("{}\n\n*self_spec:\n+{deletions}\n\n", specs.trim_end())
}
