//! What the rewriting of GNU-style and Microsoft-style calls has in common: file names, seeds and flag rules.

use camino::Utf8Path;
use glob::{MatchOptions, Pattern};
use spokeshave_recipe::{FlagRule, Layout, Os, TargetSet, ToolKind};

use crate::{paths, protocol::Settings};

/// Parts of the paths where CMake, meson and autoconf try a compiler out.
const PROBES: [&str; 5] = ["CMakeTmp", "CMakeScratch", "CMakeFiles/3.", "meson-private", "conftest"];

/// The build, the compiler and the folder that one call is made in.
pub(crate) struct Context<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) kind: ToolKind,
    pub(crate) cwd: &'a Utf8Path,
}

impl Context<'_> {
    pub(crate) fn is_probe(&self, file: &str) -> bool {
        let Settings { os, root, .. } = self.settings;
        // CMake compiles some probes from its own folder, so where the call is made counts too.
        let path = [file, "."].map(|file| paths::below(*os, &paths::absolute(*os, self.cwd, file), root)).join(" ");
        PROBES.iter().any(|part| path.contains(part)) || path.contains("/CompilerId")
    }

    /// A file's name below the source's top, the same for every Python.
    pub(crate) fn name(&self, file: &str) -> String {
        let Settings { os, root, .. } = self.settings;
        let python = self.settings.python;
        let versioned = [format!("cpython-3{}", python.minor), python.tag(), format!("-{python}")];
        let name = paths::below(*os, &paths::absolute(*os, self.cwd, file), &os.join(root, Layout::SOURCE));
        versioned.iter().fold(name, |name, version| name.replace(version, ""))
    }

    pub(crate) fn seed_of(&self, files: impl Iterator<Item = impl AsRef<str>>) -> u32 {
        let names = files.map(|file| self.name(file.as_ref())).collect::<Vec<_>>().join("\n");
        (self.settings.rules.seed)(
            if self.settings.os == Os::Windows { names.to_lowercase() } else { names }.as_bytes(),
        )
    }

    /// The recipe's flag rules for any of these files.
    pub(crate) fn flag_rules(&self, files: &[String]) -> Vec<&FlagRule> {
        let applies =
            |rule: &&FlagRule| files.iter().any(|file| matches_any(&rule.files, file, self.settings.os == Os::Linux));
        self.settings.flag_rules.iter().filter(applies).collect()
    }

    /// The cell's targets that the flag rules allow. If they allow none, the rules' own are used, so the build goes on.
    pub(crate) fn targets(&self, rules: &[&FlagRule]) -> TargetSet {
        let cell = &self.settings.targets;
        let Some(own) = rules.iter().rev().find_map(|rule| rule.targets.as_ref()) else { return cell.clone() };
        Some(own.within(cell)).filter(|shared| !shared.is_empty()).unwrap_or_else(|| own.clone())
    }
}

pub(crate) fn matches_any(patterns: &[String], text: &str, case_sensitive: bool) -> bool {
    let options = MatchOptions { case_sensitive, ..MatchOptions::new() };
    patterns.iter().any(|pattern| Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_with(text, options)))
}
