//! A small C sdist, where all the time is overhead.

use super::{
    measure::{Bench, race},
    shop::Shop,
};
use crate::repository::Result;

const SHA256: &str = "2e9ad7dd851bf45fab9f75cbff4cb493fee9979e8d8c7c9c3ee119022518edd6";

pub(super) fn run(bench: &Bench) -> Result {
    let recipe = format!(
        "format = 1\npackage = {{ name = 'markupsafe', version = '3.0.4' }}\n\
         source = {{ pypi = 'markupsafe==3.0.4', sha256 = '{SHA256}' }}\n\
         matrix.python = '3.12'\nverify.imports = ['markupsafe._speedups']\n"
    );
    let shop = Shop::new(bench, &recipe)?;
    let (fresh, idle) = (shop.spokeshave("build --no-cache --all-checks"), shop.spokeshave("build"));
    fresh.read()?;
    let (sdist, python) = (shop.sdist("markupsafe-3.0.4.tar.gz", SHA256)?, shop.python("3.12")?);
    let uv = shop.shell(&format!("exec uv build --wheel --python '{python}' --out-dir by-uv '{sdist}'"));
    uv.read()?;
    let [fresh, uv, idle] = race([&fresh, &uv, &idle], 11)?;
    println!("build --no-cache {fresh:.2} s, uv build {uv:.2} s: {:.2} times as long", fresh / uv);
    println!("nothing to do {idle:.4} s: {:.0} times as fast as uv build", uv / idle);

    // fromager's first run builds setuptools and the rest from source, and later runs reuse them.
    let peers = bench.repository.lab.join("bench/peers/bin");
    let others = [
        (
            "fromager",
            "rm -f wheels-repo/*/markupsafe-*; rm -rf wheels-repo/simple/markupsafe",
            "bootstrap markupsafe==3.0.4",
        ),
        ("cibuildwheel", "true", "--only cp312-manylinux_x86_64 markupsafe-3.0.4.tar.gz"),
    ];
    for (name, first, args) in others {
        let peer = shop.shell(&format!("{first}; PATH='{peers}':$PATH {name} {args}"));
        match peer.output()? {
            output if output.success() => {
                let [ours, theirs] = race([&shop.spokeshave("build --no-cache --all-checks"), &peer], 3)?;
                println!("build --no-cache {ours:.2} s, {name} {theirs:.2} s: {:.2} times as long", ours / theirs);
            }
            output => println!("{name} cannot run here: {}", output.stderr_end().lines().last().unwrap_or_default()),
        }
    }
    Ok(())
}
