//! A compiler's command line, split into inputs and options with their values.

use spokeshave_recipe::ToolKind;

use crate::paths::is_source;

/// Options whose value is the next argument.
const WITH_VALUE: &str = "-o -I -L -l -D -U -x -MF -MT -MQ -include -isystem -iquote -idirafter -isysroot -imacros -B -T \
    -u -z --param -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target -rpath -Xarch_host -Xarch_device \
    -Xoffload-linker -resource-dir --sysroot --offload-arch";
const NVCC_WITH_VALUE: &str = "--output-file -gencode --generate-code -arch --gpu-architecture -code --gpu-code -t --threads \
    -ccbin --compiler-bindir -Xcompiler --compiler-options --linker-options -Xptxas --ptxas-options -Xcudafe -Xfatbin \
    -Xnvlink --dependency-output -std --std -rdc -cudart --cudart -optf --options-file -odir --output-directory \
    -diag-suppress --diag-suppress -Werror -maxrregcount --maxrregcount --default-stream --use-local-env-dir";

/// One word of a command line, or an option with its value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Argument {
    Source(String),
    /// An object, a library or a response file.
    Input(String),
    Flag(String),
    Pair(String, String),
}

impl Argument {
    /// The value, if this is one of the named options, written as `-a VALUE` or `-a=VALUE`.
    pub(crate) fn value_of(&self, names: &[&str]) -> Option<&str> {
        let (name, value) = match self {
            Self::Pair(name, value) => (name.as_str(), value.as_str()),
            Self::Flag(flag) => flag.split_once('=')?,
            Self::Source(_) | Self::Input(_) => return None,
        };
        names.contains(&name).then_some(value)
    }

    pub(crate) fn is_flag(&self, names: &[&str]) -> bool {
        matches!(self, Self::Flag(flag) if names.contains(&flag.as_str()))
    }

    pub(crate) fn output(&self) -> Option<&str> {
        self.value_of(&["-o", "--output-file"])
    }

    pub(crate) fn words(&self) -> Vec<String> {
        match self {
            Self::Source(word) | Self::Input(word) | Self::Flag(word) => vec![word.clone()],
            Self::Pair(name, value) => vec![name.clone(), value.clone()],
        }
    }
}

pub(crate) fn parse(kind: ToolKind, words: impl IntoIterator<Item = String>) -> Vec<Argument> {
    let extra = if kind == ToolKind::Nvcc { NVCC_WITH_VALUE } else { "" };
    let takes_value =
        |word: &str| WITH_VALUE.split_whitespace().chain(extra.split_whitespace()).any(|name| name == word);
    let mut words = words.into_iter();
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        let value = if takes_value(&word) { words.next() } else { None };
        arguments.push(match value {
            Some(value) => Argument::Pair(word, value),
            None if word.starts_with('-') => Argument::Flag(word),
            None if is_source(&word) => Argument::Source(word),
            None => Argument::Input(word),
        });
    }
    arguments
}

pub(crate) fn words(arguments: &[Argument]) -> Vec<String> {
    arguments.iter().flat_map(Argument::words).collect()
}
