//! Every setting has the spelling in digests that release 0.1.0 gave it.

use spokeshave_digest::{KeyInput, ToKeyInput};
use spokeshave_provenance::RecordedPlan;
use spokeshave_recipe::{CellPlan, Document, Recipe, Rules, Toolchain, plan};

/// It sets every key of format 1.
const RECIPE: &str = r#"
format = 1
source = { SOURCE, subdir = "sub", patches = ["a.patch"] }
matrix = { python = "3.12", AXES }
override = { when.os = "windows", patches = "b.patch", requires = "ninja", verify-requires = "six", env.B = "é\"" }
[package]
name = "a"
version = "1.0rc1"
revision = 3
license = "MIT"
rename = "b"
requires = "six>=1"
label = "{torch}.{targets}"
runtime-env = { A = "1" }
[build]
toolchain = "t"
host = "manylinux"
requires = ["setuptools"]
env = { A = "{os}" }
steps = [["make", "-j{jobs}"]]
config-settings = { a = "b" }
flags = { files = "*.cu", add = "-O3", remove = "-O2", targets = ["gfx120x", "90a"] }
sdk = "7.2"
channel = "stable"
wheels = "other"
[verify]
imports = "a"
requires = "numpy"
members = "a/*"
targets = { "*.so" = "gfx1201" }
libraries = "libm.so*"
gpu-code = true
gpu-test = "test.py"
opt-in = true
"#;
const TOOLCHAIN: &str = r#"
format = 1
sdk = { kind = "KIND", version = "7.0", requires = "sdk{sdk-specifier}", families.new = "gfx120x" }
channels.stable = { index = "https://example.org/{os}", flat = true, requires = "x", torch-extras = "y", env.C = "c" }
linux = { compiler = "gcc", libraries = "libx.so*", env.D = "{sdk}" }
[windows]
compiler = "clang-cl"
msvc = ">=14.20, <14.60"
msvc-for-sdk = { ">=7, <8" = ">=14.2, !=14.3.*", "<7" = "==14.1" }
windows-sdk = ">=10"
"#;
const ROCM: &str = r#"torch = "2.13.0+rocm7.2", gfx = ["gfx120x", ["gfx90a", "gfx11-generic"]]"#;
const CUDA: &str = r#"torch = "2.14.*", sm = [[80, "90a"]]"#;

/// Each with the digest that the release computed over the list of its plans.
const CASES: [(&str, &str, &str, &str); 4] = [
    (
        "git = 'g', commit = 'COMMIT', tree-sha256 = 'DIGEST', submodules = 'm'",
        "rocm-wheels",
        ROCM,
        "56ac37195581d4595d53ff354bfdac7332358de0aa0766cc7769f67cd8da331e",
    ),
    (
        "url = 'u', sha256 = 'DIGEST', commit = 'COMMIT'",
        "rocm-system",
        ROCM,
        "03bb2d2b1808870493a2394f91a7900150cf17cbdbb87df594532c39df850fc9",
    ),
    (
        "pypi = 'A==1.0', sha256 = 'DIGEST'",
        "cuda-wheels",
        CUDA,
        "14d113687116b3647dd75f824cf5bfa435688dbb75614f2f5ab8c6bc1c2ea28a",
    ),
    ("path = 'p'", "cuda-wheels", CUDA, "2f7256da5d1faa6e37ef21d64093ac4842518a1e2050e52ec54febfc4cf33a87"),
];

#[test]
fn plans_have_the_released_digests_also_after_being_recorded_and_read() {
    for (source, kind, axes, expected) in CASES {
        let file = |text: String| Document { name: "a.toml".to_owned(), text };
        let source = source.replace("COMMIT", &"1".repeat(40)).replace("DIGEST", &"2".repeat(64));
        let recipe = file(RECIPE.replace("SOURCE", &source).replace("AXES", axes));
        let toolchain = Toolchain::parse(Rules::ONE, file(TOOLCHAIN.replace("KIND", kind))).unwrap();
        let plans = plan(&Recipe::parse(Rules::ONE, "a", recipe).unwrap(), &toolchain).unwrap();
        assert_eq!(plans.key_input().digest().as_str(), expected, "{source}");

        let read_back = |plan: &CellPlan| {
            let recorded = serde_json::to_value(RecordedPlan::new(plan)).unwrap();
            serde_json::from_value::<RecordedPlan>(recorded).unwrap().read().unwrap().checked("a statement").unwrap()
        };
        assert_eq!(KeyInput::list(plans.iter().map(read_back)).digest().as_str(), expected, "{source}");
    }
}
