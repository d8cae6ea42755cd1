//! Whether `plan`, and a build with nothing to do, grow faster than the matrix.

use spokeshave_host::files;

use super::{
    measure::{Bench, race},
    shop::Shop,
};
use crate::repository::Result;

const CELLS: usize = 20;
/// A `setup.py` that needs no packages, so that hundreds of cells build quickly.
const SETUP: &str = include_str!("../../../crates/spokeshave/tests/projects/plain/setup.py");

pub(super) fn run(bench: &Bench) -> Result {
    let [few, many] = [built(bench, CELLS)?, built(bench, 10 * CELLS)?];
    for command in ["plan", "build"] {
        let [few, many] = race([&few.spokeshave(command), &many.spokeshave(command)], 11)?;
        println!(
            "{command} of {CELLS} built cells {few:.3} s, of ten times as many {many:.3} s: {:.1} times as long",
            many / few
        );
    }
    Ok(())
}

/// Each cell has another set of targets, and so a wheel of its own.
fn built(bench: &Bench, cells: usize) -> Result<Shop> {
    let targets = ["gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1201"];
    let set =
        |bits: usize| (0..targets.len()).filter(|bit| bits >> bit & 1 == 1).map(|bit| targets[bit]).collect::<Vec<_>>();
    let recipe = format!(
        "format = 1\npackage = {{ name = 'plain', version = '1.0' }}\nsource.path = 'plain'\n\
         matrix = {{ os = 'linux', python = '3.12', gfx = {:?} }}\n\
         build = {{ toolchain = 'rocm-system', method = 'setup.py', requires = [] }}\nverify.gpu-code = false\n",
        (1..=cells).map(set).collect::<Vec<_>>()
    );
    let shop = Shop::new(bench, &recipe)?.with_rocm(bench)?;
    files::write_atomic(shop.folder.path().join("plain/setup.py"), SETUP.as_bytes())?;
    files::write_atomic(shop.folder.path().join("plain/words.txt"), b"words")?;
    shop.spokeshave("build").read()?;
    Ok(shop)
}
