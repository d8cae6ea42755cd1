//! A suite is the ignored tests of one module, which need a toolchain that `ci/` sets up.

use std::collections::BTreeSet;

use clap::ValueEnum;
use spokeshave_host::Invocation;

use crate::{
    repository::{self, Repository, Result},
    windows::Tests,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Suites to set up and run [default: the tests that need only Rust, git, a C compiler and Python]
    suites: Vec<Suite>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// Each sandbox, and real sdists built with and without them
    Sandbox,
    /// The object cache, the memory budget and deadlines, with two Pythons
    Cache,
    /// A real HIP compiler
    Hip,
    /// ROCm's real hipcc and torch's real builder, in a Debian of their own. Needs micromamba, and root
    Rocm,
    /// Real nvcc and torch
    Cuda,
    /// conda-forge's compiler, and a rebuild on another Debian release. Needs micromamba, and root or sudo
    Manylinux,
    /// S3 and Redis servers, Chromium, and the workflows
    Publish,
    /// Published GPU wheels, against the vendors' tools and auditwheel, and HIP passes on two clangs
    Wheels,
    /// The Windows program under Wine, with stand-ins for Visual Studio
    Windows,
    /// `cargo install` and the program's own archive and wheel, each after a release build. Needs micromamba
    Install,
    /// causal-conv1d for both vendors, `select --build` with real torch, and the longer rehearsals, at minutes a cell
    Slow,
}

pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    let test = repository.command("cargo")?.args(["test", "--locked", "--workspace"]);
    if args.suites.is_empty() {
        return repository::run(&test).and_then(|()| check_each_ignored_test_has_a_suite(test));
    }
    let (mut modules, mut labs) = (Vec::new(), BTreeSet::<&str>::new());
    for suite in &args.suites {
        let (module, needed): (&str, &[&str]) = match suite {
            Suite::Sandbox => ("sandbox::", &["sandbox"]),
            Suite::Cache => ("cache::", &["sandbox"]),
            Suite::Hip => ("hip::", &["sandbox", "hip"]),
            Suite::Rocm => ("rocm::", &["sandbox", "rocm"]),
            Suite::Cuda => ("cuda::", &["sandbox", "cuda"]),
            Suite::Manylinux => ("manylinux::", &["sandbox", "hip", "wheels", "manylinux"]),
            Suite::Publish => ("publish::", &["sandbox", "cache", "hip", "publish"]),
            Suite::Wheels => ("wheels::", &["sandbox", "hip", "cuda", "wheels"]),
            Suite::Windows => {
                crate::windows::run(repository, &test, Tests::Quick)?;
                continue;
            }
            Suite::Install => ("install::", &[]),
            Suite::Slow => {
                crate::windows::run(repository, &test, Tests::Slow)?;
                ("slow::", &["sandbox", "cuda", "rocm", "older-python"])
            }
        };
        modules.push(module);
        labs.extend(needed);
    }
    if modules.is_empty() {
        return Ok(());
    }
    labs.iter().try_for_each(|lab| repository.set_up(lab).map(drop))?;
    // A test such as `cache::hip::…` belongs to the suite that it names last.
    let others = ["windows::", "hip::", "rocm::", "cuda::", "wheels::", "slow::"]
        .into_iter()
        .filter(|module| !modules.contains(module));
    let skipped: Vec<&str> = others.flat_map(|module| ["--skip", module]).collect();
    // All suites share one `cargo test`, so that no core idles while a suite's last test finishes.
    repository::run(&test.args(["--tests", "--no-fail-fast", "--", "--ignored"]).args(modules).args(skipped))
}

/// No suite would run an ignored test outside its modules, and nothing would say so.
fn check_each_ignored_test_has_a_suite(test: Invocation) -> Result {
    let suites = Suite::value_variants().iter().filter_map(Suite::to_possible_value);
    let modules = Vec::from_iter(suites.map(|suite| format!("{}::", suite.get_name())));
    let listed = test.args(["--tests", "--", "--list", "--ignored"]).read()?;
    let mut names = listed.lines().filter_map(|line| line.strip_suffix(": test"));
    match names.find(|name| !modules.iter().any(|module| name.contains(module))) {
        Some(name) => {
            Err(format!("no suite runs the ignored test `{name}`: put it in a module of a suite's name").into())
        }
        None => Ok(()),
    }
}
