//! The other names under which a build can find a C or C++ compiler, such as `gcc-12` and `clang++`.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, files};
use spokeshave_recipe::{Layout, ToolKind};

use crate::build_env::BuildEnv;

const DRIVERS: [&str; 10] = ["gcc", "g++", "cc", "c++", "c89", "c99", "clang", "clang++", "amdclang", "amdclang++"];

/// The first program of each name on the build's PATH, as the build sees it.
pub(crate) fn on_builds_path(env: &Env, layout: &Layout) -> BTreeMap<String, Utf8PathBuf> {
    let mut found = BTreeMap::new();
    let folders = env.get("PATH").unwrap_or_default().split(':').map(Utf8Path::new);
    for folder in folders.filter(|folder| folder.is_absolute()) {
        let in_build = folder.strip_prefix(&layout.inside).ok().map(|rest| layout.outside.join(rest));
        for entry in in_build.as_deref().unwrap_or(folder).read_dir_utf8().into_iter().flatten().flatten() {
            let name = entry.file_name();
            // A link in the build's folder may lead somewhere that only the build sees.
            if driver_in(name).is_some()
                && !found.contains_key(name)
                && (in_build.is_some() || is_compiler(entry.path()))
            {
                found.insert(name.to_owned(), folder.join(name));
            }
        }
    }
    found
}

/// Puts the shim in front of each program that it does not stand in for yet. A toolchain without a compiler gets none.
pub(crate) fn put_behind_shim(
    programs: &BTreeMap<String, Utf8PathBuf>,
    has_compiler: bool,
    build: &mut BuildEnv,
    layout: &Layout,
) {
    for (name, real) in programs {
        let at = format!("{}/{name}", Layout::SHIMS);
        if build.tools.iter().all(|tool| tool.at != at) {
            build.add_tool(layout, at, ToolKind::Gcc, has_compiler.then_some(real));
        }
    }
}

/// `gcc` for `x86_64-linux-gnu-gcc-12`. `None` for any other program, such as `gcc-ar`.
pub(super) fn driver_in(name: &str) -> Option<&'static str> {
    let is_number = |letter: char| letter.is_ascii_digit() || letter == '.';
    let last = name.rsplit('-').find(|part| !part.chars().all(is_number) && !["posix", "win32"].contains(part))?;
    DRIVERS.into_iter().find(|driver| last.strip_prefix(driver).is_some_and(|version| version.chars().all(is_number)))
}

/// A link to ccache is none: it would hide the real compiler, and find the shim when it looks for that.
pub(super) fn is_compiler(path: &Utf8Path) -> bool {
    files::canonicalize(path).is_ok_and(|real| real.is_file() && !real.as_str().ends_with("ccache"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_is_known_with_any_target_and_version() {
        let drivers =
            "gcc-12 g++-4.9 gcc13 x86_64-linux-gnu-gcc-12 x86_64-w64-mingw32-g++-12-posix c99 c99-gcc clang++-19";
        let found = drivers.split(' ').map(|name| driver_in(name).unwrap_or(name));
        assert_eq!(Vec::from_iter(found).join(" "), "gcc g++ gcc gcc g++ c99 gcc clang++");
        for other in ["gcc-ar-12", "c++filt", "clang-format-19", "clang-cl", "ccache", "nvcc", "hipcc", "12"] {
            assert_eq!(driver_in(other), None, "{other}");
        }
    }
}
