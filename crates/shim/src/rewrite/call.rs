//! One run of a real compiler or linker.

use camino::Utf8PathBuf;
use spokeshave_recipe::TargetSet;

/// Starts the flag that gives the seed to an nvcc without `--frandom-seed`.
pub(super) const SEED_MACRO: &str = "-DSPOKESHAVE_SEED=";

/// The arguments for a real compiler or linker, and the files that they name.
#[derive(Debug, Default)]
pub(crate) struct Call {
    pub(crate) args: Vec<String>,
    /// The files that it compiles, relative to the source's top.
    pub(crate) sources: Vec<String>,
    /// The file that it writes, relative to the source's top.
    pub(crate) output: Option<String>,
    /// Where it writes its object, if the shim chose that path.
    pub(crate) object: Option<Utf8PathBuf>,
    /// Where the project expects that object.
    pub(crate) copy_to: Option<Utf8PathBuf>,
    /// Where it writes a shared library, if that is what it links.
    pub(crate) library: Option<String>,
    /// The GPU targets that it is given.
    pub(crate) targets: TargetSet,
    /// Those that the project had named, and that `targets` replace.
    pub(crate) asked_targets: TargetSet,
}

impl Call {
    /// Such input can be read only once, and only by the compiler that the project started.
    pub(crate) fn reads_a_pipe(&self) -> bool {
        let names = ["/dev/stdin", "/dev/fd/", "/proc/self/fd/"];
        self.args.iter().any(|word| word == "-" || names.iter().any(|name| word.contains(name)))
    }

    /// The shim adds one of these seed flags to GPU compiles, and to no others.
    pub(crate) fn has_gpu_code(&self) -> bool {
        self.args
            .iter()
            .any(|word| word.contains("-cuid=") || word.starts_with("--frandom-seed=") || word.starts_with(SEED_MACRO))
    }
}
