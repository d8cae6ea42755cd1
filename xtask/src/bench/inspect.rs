//! `inspect` against `auditwheel show`, and its memory on a very large wheel.

use spokeshave_host::Invocation;

use super::measure::{Bench, race};
use crate::repository::Result;

pub(super) fn run(bench: &Bench) -> Result {
    let repository = bench.repository;
    let lab = repository.set_up("wheels")?;
    let wheel = lab.join("bitsandbytes-0.50.2-py3-none-manylinux_2_24_x86_64.whl");
    let ours = bench.spokeshave().args(["inspect", wheel.as_str()]);
    let theirs =
        Invocation::new(lab.join("tools/bin/auditwheel"), &repository.host.env, &lab).args(["show", wheel.as_str()]);
    let [ours, theirs] = race([&ours, &theirs], 5)?;
    println!("inspect {ours:.2} s, auditwheel show {theirs:.2} s: {:.1} times as fast", theirs / ours);

    let scratch = repository.host.store.temp_dir()?;
    let large = scratch.path().join("large-1-py3-none-any.whl");
    repository
        .command("python3")?
        .args(["-c", include_str!("large_wheel.py"), wheel.as_str(), large.as_str()])
        .read()?;
    let peak = bench.peak_memory(&bench.spokeshave().args(["inspect", large.as_str()]))?;
    println!("inspect of a {} MB wheel: {peak} MB of memory at most", large.metadata()?.len() / 1_000_000);
    Ok(())
}
