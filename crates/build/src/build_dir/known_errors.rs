//! Known failures, which `known_errors.toml` lists with their causes and cures.

use std::{fmt, sync::LazyLock};

use serde::Deserialize;
use spokeshave_shim::protocol::ErrorSigns;

static KNOWN: LazyLock<Vec<KnownError>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        error: Vec<KnownError>,
    }
    toml::from_str::<File>(include_str!("known_errors.toml")).expect("a tested file").error
});

/// A failure that people have met before.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct KnownError {
    #[serde(flatten)]
    signs: ErrorSigns,
    #[serde(default)]
    out_of_memory: bool,
    /// Its signs also appear in builds that pass, so they do not explain a compiler's or CMake's error elsewhere.
    #[serde(default)]
    pub(super) often_harmless: bool,
    cause: String,
    cure: String,
}

impl fmt::Display for KnownError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.cause, self.cure)
    }
}

/// Finds the most specific known error in a log that is read line by line.
#[derive(Default)]
pub(crate) struct Matcher {
    best: Option<usize>,
}

impl Matcher {
    pub(crate) fn see(&mut self, line: &str) {
        let better = &KNOWN[..self.best.unwrap_or(KNOWN.len())];
        self.best = better.iter().position(|known| known.signs.matches(line)).or(self.best);
    }

    pub(crate) fn found(&self) -> Option<&'static KnownError> {
        self.best.map(|position| &KNOWN[position])
    }
}

pub(crate) fn find(text: &str) -> Option<&'static KnownError> {
    KNOWN.iter().find(|known| text.lines().any(|line| known.signs.matches(line)))
}

/// How compilers say that they ran out of memory, for the shim, which then tries again.
pub(super) fn out_of_memory_signs() -> Vec<ErrorSigns> {
    KNOWN.iter().filter(|known| known.out_of_memory).map(|known| known.signs.clone()).collect()
}

#[cfg(test)]
mod tests {
    /// Lines as people reported them, each with a word of its diagnosis.
    const REPORTED: &str = r"
        Killed => memory
        FAILED: [code=137] /b/k.o => memory
        fatal: cannot create directory at 'csrc/composable_kernel/x': Filename too long => 260
        error: [WinError 206] The filename or extension is too long => response file
        error: command 'link.exe' failed: None => response file
        host_config.h(153): fatal error C1189: #error: -- unsupported Microsoft Visual Studio version! => older toolset
        error: __device__ function 'isgreater' cannot overload __host__ __device__ function 'isgreater' => 14.44
        UserWarning: It seems that the VC environment is activated but DISTUTILS_USE_SDK is not set => leave it at 1
        fatal error: '__clang_hip_runtime_wrapper.h' file not found => clang's own headers
        OSError: [WinError 1314] A required privilege is not held by the client => Developer Mode
        'C:\Program' is not recognized as an internal or external command => HIP_PATH
        clang: error: cannot find ROCm device library => bitcode
        Hunk #1 FAILED at 12 (different line endings). => source.patches
        Skipped patch 'setup.py'. => source.patches
        RuntimeError: csrc/cutlass is missing, please use source distribution or git clone => submodule
        fatal error: cute/tensor.hpp: No such file or directory => submodule
        OSError: CUDA_HOME environment variable is not set. => toolchain `cuda`
        AssertionError: Torch not compiled with CUDA enabled => label
        ImportError: x.so: undefined symbol: _ZN3c105ErrorC2ENS_14SourceLocationESs => another torch
        ImportError: libc10.so: cannot open shared object file => import torch
        CUDA error: no kernel image is available for execution on the device => matrix
        AssertionError: SM89 kernel is not available. => matrix
        ERROR: Could not find a version that satisfies the requirement torch==2.6.0.dev20241217 => build.requires
        Guessing wheel URL: https://example.test/x.whl => FORCE_BUILD
        Raw wheel path /tmp/x.whl => FORCE_BUILD
        fatal error: 'Python.h' file not found => space
        ptxas fatal   : Ptx assembly aborted due to errors => ASCII
        Error checking compiler version for cl: 'utf-8' codec can't decode byte 0xd3 => code page
        Wheel has unexpected file name: expected '1.0.d20250116103122', got '1.0.d20250116103209' => clock
        x.whl has inconsistent version: expected '2.8.3+cu126torch2.5', but metadata has '2.8.3' => package.label
        ValueError: ZIP does not support timestamps before 1980 => SOURCE_DATE_EPOCH
        zip64 extended information field was too long => wheel tags
        fatbinary fatal   : Could not open input file 'c.o.cubin' => sccache
        ld.lld: error: duplicate symbol: __hip_cuid_ => build.shim
        Configured ROCm binary not found at /x/libbitsandbytes_rocm82.so => BNB_ROCM_VERSION
        Each download failed! => FETCHCONTENT_SOURCE_DIR
        error: rustup could not choose a version of cargo to run => no network
        curl: (6) Could not resolve host: example.test => no network
        packaging.version.InvalidVersion: Invalid version: '$Format:%(describe)$' => export-subst
        ATen.h:9:2: error: #error C++20 or later compatible compiler is required to use ATen. => -std=c++20
        OSError: [Errno 28] No space left on device => disk";

    #[test]
    fn each_reported_line_gets_its_own_diagnosis() {
        for (line, word) in REPORTED.lines().skip(1).map(|row| row.split_once(" => ").unwrap()) {
            let diagnosis = super::find(line).map(ToString::to_string).unwrap_or_default();
            assert!(diagnosis.contains(word), "{line}: {diagnosis}");
        }
    }

    #[test]
    fn a_name_in_the_source_is_not_a_kill() {
        let signs = super::out_of_memory_signs();
        let says_out_of_memory = |text: &str| text.lines().any(|line| signs.iter().any(|signs| signs.matches(line)));
        assert!(!says_out_of_memory("a.c:1:6: error: 'Killed' undeclared\n case Killed:"));
        assert!(says_out_of_memory("gcc: fatal error: Killed signal terminated program cc1"));
    }
}
