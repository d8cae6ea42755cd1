//! One cell with four GPU targets against `pip wheel`: from nothing, and after it was built with three.

use super::{
    measure::{Bench, median, timed},
    pythons::{GAFIME, gafime_recipe},
    shop::Shop,
};
use crate::repository::Result;

const TARGETS: [&str; 4] = ["gfx1100", "gfx1151", "gfx1200", "gfx1201"];
const ROUNDS: usize = 3;

pub(super) fn run(bench: &Bench) -> Result {
    bench.repository.set_up("sandbox")?;
    let recipe = |targets: &[&str]| gafime_recipe(&["3.12"], targets) + "verify.imports = ['gafime_rocm']\n";
    let shop = |targets| Shop::new(bench, &recipe(targets))?.with_rocm(bench);
    // `doctor` installs the cell's packages, which fills uv's cache before anything is timed.
    shop(&TARGETS)?.spokeshave("doctor").read()?;

    let mut times = [(); 3].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        let (cold, grown) = (shop(&TARGETS)?, shop(&TARGETS[..3])?);
        let (from_nothing, first) = timed(&cold.spokeshave("build --json --all-checks"))?;
        grown.spokeshave("build --all-checks").read()?;
        grown.write("recipes/bench.toml", &recipe(&TARGETS))?;
        let (from_three, second) = timed(&grown.spokeshave("build --json --all-checks"))?;
        let digest =
            |text: &str| serde_json::from_str::<serde_json::Value>(text).map(|all| all["cells"][0]["sha256"].clone());
        if digest(&first)? != digest(&second)? {
            return Err("the wheel from cached passes differs from the one that was compiled".into());
        }
        let (python, sdist) = (cold.python("3.12")?, cold.sdist("gafime_rocm-0.4.7.tar.gz", GAFIME)?);
        let pip = format!("PATH=$ROCM_PATH/bin:$PATH '{python}' -m pip wheel --no-deps -w by-pip '{sdist}'");
        let by_pip = timed(&cold.shell(&pip).env("GAFIME_ROCM_ARCHS", TARGETS.join(",")))?.0;
        times.iter_mut().zip([from_nothing, from_three, by_pip]).for_each(|(times, time)| times.push(time));
    }
    let [cold, grown, pip] = times.map(median);
    println!("four targets from nothing {cold:.1} s, pip wheel {pip:.1} s: {:.2} times as long", cold / pip);
    println!("a fourth target added to three {grown:.1} s: {:.2} times as long", grown / pip);
    Ok(())
}
