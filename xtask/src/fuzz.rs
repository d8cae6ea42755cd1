//! Runs libFuzzer on the wheel parsers. The coverage flags are stable ones, so no nightly compiler is needed.

use spokeshave_host::Invocation;

use crate::repository::{self, Repository, Result};

/// Naming the target keeps the flags away from build scripts.
const TARGET: &str = "x86_64-unknown-linux-gnu";
const COVERAGE: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 60)]
    seconds: u32,
}

pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    let corpus = repository.set_up("wheels")?.join("corpus");
    repository::run(&repository.command("bash")?.args(["fuzz/seeds.sh", corpus.as_str()]))?;
    let build = ["build", "--manifest-path", "fuzz/Cargo.toml", "--target", TARGET, "--target-dir", "target/fuzz"];
    repository::run(&repository.command("cargo")?.args(build).env("RUSTFLAGS", COVERAGE))?;
    let folder = repository.top.join("target/fuzz");
    let fuzzer = Invocation::new(folder.join(TARGET).join("debug/spokeshave-fuzz"), &repository.host.env, &folder);
    let limits = [&format!("-max_total_time={}", args.seconds), "-timeout=10", "-malloc_limit_mb=256", "-verbosity=0"];
    repository::run(&fuzzer.args(limits).args(["-print_final_stats=1", corpus.as_str()]))
}
