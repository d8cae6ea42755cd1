//! Every check that runs no test.

use spokeshave_host::Invocation;

use crate::repository::{self, Repository, Result};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check only which crates, folders and files import which
    #[arg(long)]
    imports: bool,
}

pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    crate::imports::run(&repository.top)?;
    if args.imports {
        return Ok(());
    }
    crate::codegen::run(repository, &crate::codegen::Args { check: true })?;
    let cargo = repository.command("cargo")?;
    repository::run(&cargo.clone().args(["fmt", "--all", "--check"]))?;
    repository::run(&cargo.args(["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;

    let fuzz = ["--manifest-path", "fuzz/Cargo.toml"];
    repository::run(&repository.command("cargo")?.args(["fmt", "--check"]).args(fuzz))?;
    let clippy = repository.command("cargo")?.args(["clippy", "--locked", "--target-dir", "target"]).args(fuzz);
    // Only checked, never linked, so libFuzzer need not be compiled.
    repository::run(&clippy.args(["--no-default-features", "--", "-D", "warnings"]))?;

    let tools = repository.set_up("lint")?.join("bin");
    let tool = |name: &str| Invocation::new(tools.join(name), &repository.host.env, &repository.top);
    repository::run(&tool("ruff").args(["check", "--no-cache", "."]))?;
    let shipped = repository.command("git")?.args(["ls-files", "crates/*/src/*.py", "recipes/*.py"]).read()?;
    repository::run(&tool("mypy").args(["--cache-dir", tools.join("../cache").as_str()]).args(shipped.lines()))
}
