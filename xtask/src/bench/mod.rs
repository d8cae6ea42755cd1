//! Benchmarks. Each compares the release build with a peer in one run, and prints the ratio.
#![expect(clippy::print_stdout, reason = "the figures are the result")]

mod inspect;
mod measure;
mod normalise;
mod pythons;
mod reproducibility;
mod scale;
mod shop;
mod small;
mod targets;
mod tiny;

use camino::Utf8PathBuf;
use clap::ValueEnum;

use self::measure::Bench;
use crate::repository::{self, Repository, Result};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// [default: all]
    benchmarks: Vec<Benchmark>,
    /// For `reproducibility`: only this sdist
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Measure this spokeshave, and build none
    #[arg(long, value_name = "FILE")]
    program: Option<Utf8PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// A small C sdist, built and with nothing to do, against `uv build`, fromager and cibuildwheel
    Small,
    /// Three hundred tiny C files into an empty cache, against `pip wheel`
    Tiny,
    /// A HIP cell with four targets, from nothing and after one with three, against `pip wheel`
    Targets,
    /// `plan`, and a build with nothing to do, at ten times the cells
    Scale,
    /// Normalising a 500 MB library, against `wheel unpack` and `wheel pack`
    Normalise,
    /// Four Pythons of a HIP package against one, and the same with `pip wheel`. Needs Python 3.10 to 3.13
    Pythons,
    /// Four Pythons of causal-conv1d against one. Takes twenty minutes on two cores
    CausalConv1d,
    /// `inspect` against `auditwheel show`, and its memory on a wheel of several GB
    Inspect,
    /// How many real sdists build to the same bytes twice, against `uv build`. Needs uv and Python 3.12 on PATH
    Reproducibility,
}

pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    if args.program.is_none() {
        repository::run(&repository.command("cargo")?.args([
            "build",
            "--locked",
            "--release",
            "--package",
            "spokeshave",
            "--bins",
            "--examples",
        ]))?;
    }
    let named = args.program.as_ref().map(|program| repository.host.cwd.join(program));
    let bench =
        Bench { repository, program: named.unwrap_or_else(|| repository.top.join("target/release/spokeshave")) };
    let chosen = if args.benchmarks.is_empty() { Benchmark::value_variants() } else { &args.benchmarks };
    chosen.iter().try_for_each(|benchmark| match benchmark {
        Benchmark::Small => small::run(&bench),
        Benchmark::Tiny => tiny::run(&bench),
        Benchmark::Targets => targets::run(&bench),
        Benchmark::Scale => scale::run(&bench),
        Benchmark::Normalise => normalise::run(&bench),
        Benchmark::Pythons => pythons::of_gafime(&bench),
        Benchmark::CausalConv1d => pythons::of_causal_conv1d(&bench),
        Benchmark::Inspect => inspect::run(&bench),
        Benchmark::Reproducibility => reproducibility::run(&bench, &args.only),
    })
}
