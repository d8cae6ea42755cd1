//! Normalising a large wheel, against `wheel unpack` and `wheel pack`.

use super::measure::{Bench, race};
use crate::repository::Result;

pub(super) fn run(bench: &Bench) -> Result {
    let (repository, lab) = (bench.repository, bench.repository.set_up("bench")?);
    let wheel = lab.join("large").read_dir_utf8()?.next().ok_or("the lab has no large wheel")??.into_path();
    let scratch = repository.host.store.temp_dir()?;
    let mut ours = bench.spokeshave().args([wheel.as_str(), scratch.path().as_str()]);
    ours.program = bench.program.with_file_name("examples/normalise");
    let script = r#"cd "$2" && rm -rf unpacked && "$0" unpack -d unpacked "$1" && "$0" pack unpacked/*"#;
    let theirs = repository.command("sh")?.args(["-c", script]);
    let theirs = theirs.args([lab.join("peers/bin/wheel").as_str(), wheel.as_str(), scratch.path().as_str()]);
    let [ours_took, theirs_took] = race([&ours, &theirs], 3)?;
    println!(
        "normalising {ours_took:.1} s, wheel unpack and pack {theirs_took:.1} s: {:.1} times as fast, in {} MB at most",
        theirs_took / ours_took,
        bench.peak_memory(&ours)?
    );
    Ok(())
}
