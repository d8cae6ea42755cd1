//! Tells the kind of a compiler that CMake starts through the shim, from its name and arguments.

use spokeshave_recipe::{Os, ToolKind};

use crate::protocol::Settings;

/// `None` for a program whose flags we do not know.
pub(crate) fn kind_of(settings: &Settings, program: &str, args: &[String]) -> Option<ToolKind> {
    let file = program.rsplit(['/', '\\']).next()?.to_lowercase();
    // As in `x86_64-linux-gnu-g++-12`.
    let name =
        file.trim_end_matches(".exe").trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter));
    let is_hip = args.iter().any(|word| word == "-xhip" || word.ends_with(".hip"))
        || args.windows(2).any(|pair| pair == ["-x", "hip"]);
    let kind = match name.rsplit('-').next()? {
        "cl" if name.ends_with("clang-cl") => ToolKind::ClangCl,
        "cl" => ToolKind::Cl,
        "nvcc" => ToolKind::Nvcc,
        "hipcc" => ToolKind::Hipcc,
        "clang" | "clang++" | "amdclang" | "amdclang++" if is_hip => ToolKind::Hipcc,
        "clang" | "clang++" | "amdclang" | "amdclang++" => ToolKind::Gcc,
        "gcc" | "g++" | "cc" | "c++" if settings.os == Os::Linux => ToolKind::Gcc,
        _ => return None,
    };
    // The shim would take a GPU compiler's targets away, in a cell that has none to give it.
    Some(kind).filter(|kind| !settings.targets.is_empty() || !matches!(kind, ToolKind::Nvcc | ToolKind::Hipcc))
}

#[cfg(test)]
mod tests {
    use spokeshave_recipe::ToolKind::{ClangCl, Gcc, Hipcc};

    use super::*;
    use crate::rewrite::tests::settings;

    #[test]
    fn compilers_are_known_by_name_and_clang_by_its_language() {
        let kind = |targets, program, language: &str| {
            kind_of(&settings(Os::Linux, "/r", "/py", targets, "[]"), program, &["-x".to_owned(), language.to_owned()])
        };
        let programs = [r"C:\s\Clang++.exe", "/usr/bin/x86_64-linux-gnu-g++-12", "C:/s/clang-cl.exe", "/usr/bin/icpx"];
        assert_eq!(
            programs.map(|program| kind("gfx1201", program, "hip")),
            [Some(Hipcc), Some(Gcc), Some(ClangCl), None]
        );
        assert_eq!([kind("gfx1201", "clang++-19", "c++"), kind("", "clang++", "hip")], [Some(Gcc), None]);
    }
}
