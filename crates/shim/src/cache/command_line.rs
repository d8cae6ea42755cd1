//! What a compiler's flags say about its inputs, wherever they are written.

use spokeshave_host::Env;

/// Variables whose words a compiler adds to its command line.
const FLAG_VARIABLES: [&str; 6] =
    ["CL", "_CL_", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "HIPCC_COMPILE_FLAGS_APPEND", "CCC_OVERRIDE_OPTIONS"];
/// Options whose value holds flags for another program.
const HANDING_ON: &str = "-Xcompiler --compiler-options -Xpreprocessor -Xassembler -Xptxas --ptxas-options -Xcudafe \
    -Xfatbin -Xclang -Xarch_host -Xarch_device -Wp -Wa /clang -clang";
/// Without their leading `-` or `/`, and each before any that it starts with.
const SEARCH_OPTIONS: &str = "I isystem iquote idirafter imsvc external:I -include-path -system-include \
    -include-directory internal-isystem internal-externc-isystem cxx-isystem c-isystem";
const FORCED_INCLUDE_OPTIONS: &str = "include imacros FI -pre-include -include";
const MACRO_OPTIONS: &str = "D -define-macro";

/// A call's arguments, with those from variables and those that it hands on, in one flat list.
pub(crate) struct CommandLine(Vec<String>);

impl CommandLine {
    pub(crate) fn new(args: &[String], env: &Env) -> Self {
        let from_variables = FLAG_VARIABLES.iter().filter_map(|name| env.get(name)).flat_map(str::split_whitespace);
        // clang's own variable marks each word with what to do with it.
        let from_variables = from_variables.map(|word| word.trim_start_matches(['^', '+']).replace('"', ""));
        let hands_on = |option: &str| HANDING_ON.split_whitespace().any(|known| known == option);
        let pieces = |list: &str| -> Vec<String> {
            list.split([',', ' ']).map(|piece| piece.replace(['"', '\''], "")).collect()
        };
        let (mut words, mut flat) = (args.iter().cloned().chain(from_variables), Vec::new());
        while let Some(word) = words.next() {
            match word.split_once([',', '=', ':']) {
                _ if hands_on(&word) => flat.extend(pieces(&words.next().unwrap_or_default())),
                Some((option, list)) if hands_on(option) => flat.extend(pieces(list)),
                _ => flat.push(word),
            }
        }
        Self(flat)
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The values of these options, whether they are joined to them or follow them.
    fn values(&self, options: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().enumerate().filter_map(move |(position, word)| {
            let name = word.strip_prefix(['-', '/'])?;
            match options.split_whitespace().find_map(|option| name.strip_prefix(option))? {
                "" => self.0.get(position + 1).map(String::as_str),
                joined => Some(joined.trim_start_matches('=')),
            }
        })
    }

    /// nvcc takes several folders in one value.
    pub(super) fn search_folders(&self) -> impl Iterator<Item = &str> {
        self.values(SEARCH_OPTIONS).flat_map(|value| value.split(',').chain([value]))
    }

    /// Headers that are included ahead of the source.
    pub(super) fn forced_includes(&self) -> impl Iterator<Item = &str> {
        // What is left of a longer option, such as `--include-path`, starts with a dash.
        self.values(FORCED_INCLUDE_OPTIONS).filter(|value| !value.starts_with('-')).flat_map(|value| value.split(','))
    }

    /// What the last `-x` names.
    pub(super) fn language(&self) -> Option<&str> {
        self.values("x").last()
    }

    /// nvcc's host compiler, or its folder.
    pub(super) fn host_compiler(&self) -> Option<&str> {
        self.values("ccbin -compiler-bindir").last()
    }

    /// The `-D` flags, as the text of a header.
    pub(super) fn macros(&self) -> String {
        self.values(MACRO_OPTIONS).map(|value| format!("#define {}\n", value.replacen('=', " ", 1))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_found_in_variables_and_in_flags_for_other_programs() {
        let args =
            r"-Ia -I b --include-path=c,d -Xcompiler -O2,-isystem,e /clang:-If -include p.h /FIq.h -DA=<x.h> -Wp,-DB";
        let mut env = Env::case_insensitive();
        env.set("CL", r#"/I"C:\g" /DC=1"#);
        let line = CommandLine::new(&args.split(' ').map(Into::into).collect::<Vec<_>>(), &env);
        let folders: std::collections::BTreeSet<_> = line.search_folders().collect();
        assert_eq!(Vec::from_iter(folders), [r"C:\g", "a", "b", "c", "c,d", "d", "e", "f"]);
        assert_eq!(line.forced_includes().collect::<Vec<_>>(), ["p.h", "q.h"]);
        assert_eq!(line.macros(), "#define A <x.h>\n#define B\n#define C 1\n");
    }
}
