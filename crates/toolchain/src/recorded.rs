//! Matches a machine's tools against those that a provenance statement records.

use spokeshave_recipe::Identity;

use crate::error::ToolchainError;

pub(crate) fn named<'a>(tools: &'a [Identity], name: &str) -> Option<&'a Identity> {
    tools.iter().find(|tool| tool.name == name)
}

/// The best candidate that has the wanted version. The same digest counts most, then the same description.
pub(crate) fn closest<T>(wanted: &Identity, candidates: impl Iterator<Item = (Identity, T)>) -> Option<T> {
    let same_version = candidates.filter(|(found, _)| found.version == wanted.version);
    let distance = |found: &Identity| (found.digest != wanted.digest, found.description != wanted.description);
    same_version.min_by_key(|(found, _)| distance(found)).map(|(_, tool)| tool)
}

/// The error for the tools of `wanted` that are not among `found` in that version.
pub(crate) fn lacks(wanted: &[Identity], found: &[Identity]) -> Option<ToolchainError> {
    let is_lacking = |tool: &&Identity| match named(found, &tool.name) {
        Some(here) => here.version != tool.version,
        // The C++ compiler is recorded even if the build never called it. If it is needed, the shim reports that.
        None => tool.name != "c++",
    };
    let lacking: Vec<&Identity> = wanted.iter().filter(is_lacking).collect();
    let paragraph = |tool: &&Identity| {
        let here = named(found, &tool.name).map_or("none", |here| &here.description);
        let lines = [
            format!("{} {}", tool.name, tool.version),
            format!("  recorded: {}", tool.description),
            format!("  here:     {here}"),
            format!("  to get it: {}", cure(tool)),
        ];
        // The statement is untrusted, so its control characters must not reach the terminal.
        lines.map(|line| format!("\n{}", line.replace(char::is_control, " "))).concat()
    };
    let what =
        format!("this machine lacks tools that built the wheel:{}", lacking.iter().map(paragraph).collect::<String>());
    let cure = "install them, or go on with this machine's tools by `--any-toolchain`; the bytes may then differ";
    (!lacking.is_empty()).then(|| ToolchainError::missing(what, cure))
}

fn cure(tool: &Identity) -> String {
    let version = &tool.version;
    let major = version.split('.').next().unwrap_or_default();
    let installer = "in the Visual Studio Installer choose Modify, then Individual components, and add";
    match tool.name.as_str() {
        "python" => format!("`uv python install {version}` or `pyenv install {version}`"),
        "cc" => format!("put that compiler anywhere on PATH as `gcc`, `cc` or `gcc-{major}`"),
        "c++" => format!("put that compiler anywhere on PATH as `g++`, `c++` or `g++-{major}`"),
        "ld" | "libc" => "it comes with the system, so use a container of the release that built the wheel".to_owned(),
        "hip" | "hip-clang" | "hip-bitcode" => {
            "install that ROCm release under `/opt`, or anywhere with `ROCM_PATH` set".to_owned()
        }
        "msvc" => format!("{installer} the \"MSVC C++ x64/x86 build tools\" of {version}"),
        "windows-sdk" => format!("{installer} Windows SDK {version}"),
        "clang-cl" => format!("{installer} \"C++ Clang Compiler for Windows\", in a release that has {version}"),
        _ => "upgrade spokeshave, since this release does not know that tool".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: &str, version: &str, description: &str) -> Identity {
        Identity::new(name, version, description, None)
    }

    #[test]
    fn the_same_build_beats_the_same_version_and_no_other_version_will_do() {
        let found = [tool("cc", "13.1", "ours"), tool("cc", "12.2", "theirs"), tool("cc", "12.2", "ours")];
        let pick = |wanted| closest(&wanted, found.iter().cloned().zip(0..));
        assert_eq!(pick(tool("cc", "12.2", "ours")), Some(2));
        assert_eq!(pick(tool("cc", "12.2", "a third")), Some(1));
        assert_eq!(pick(tool("cc", "11.4", "ours")), None);
    }

    #[test]
    fn only_a_cxx_compiler_may_be_absent() {
        let wanted = [tool("cc", "12.2", "gcc 12.2"), tool("c++", "12.2", "g++ 12.2")];
        assert!(lacks(&wanted, &wanted[..1]).is_none());
        assert!(lacks(&wanted, &wanted[1..]).unwrap().to_string().contains("`gcc-12`"));
    }
}
