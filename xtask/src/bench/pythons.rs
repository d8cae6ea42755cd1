//! Four Pythons against one, each from an empty store.

use super::{
    measure::{Bench, median, timed},
    shop::Shop,
};
use crate::repository::Result;

const PYTHONS: [&str; 4] = ["3.10", "3.11", "3.12", "3.13"];
pub(super) const GAFIME: &str = "ab8109fe7edee841db601e0d19861272a1406fd94c3192ad433e659dc33a88a2";
const TARGETS: &str = "gfx906,gfx908,gfx90a,gfx942,gfx1030,gfx1100,gfx1101,gfx1102,gfx1150,gfx1151,gfx1200,gfx1201";

pub(super) fn gafime_recipe(pythons: &[&str], targets: &[&str]) -> String {
    format!(
        "format = 1\npackage = {{ name = 'gafime-rocm', version = '0.4.7' }}\n\
         source = {{ pypi = 'gafime-rocm==0.4.7', sha256 = '{GAFIME}' }}\n\
         matrix = {{ python = {pythons:?}, gfx = [{targets:?}] }}\n\
         build = {{ toolchain = 'rocm-system', env.GAFIME_ROCM_ARCHS = '{{gfx}}' }}\n"
    )
}

pub(super) fn of_gafime(bench: &Bench) -> Result {
    let shop = compare(bench, "gafime-rocm", &gafime_recipe(&PYTHONS, &TARGETS.split(',').collect::<Vec<_>>()), 5)?;

    let sdist = shop.sdist("gafime_rocm-0.4.7.tar.gz", GAFIME)?;
    let mut times = Vec::new();
    for series in PYTHONS {
        let pip =
            format!("PATH=$ROCM_PATH/bin:$PATH '{}' -m pip wheel --no-deps -w by-pip '{sdist}'", shop.python(series)?);
        times.push(timed(&shop.shell(&pip).env("GAFIME_ROCM_ARCHS", TARGETS))?.0);
    }
    let (one, four) = (times[2], times.iter().sum::<f64>());
    println!("pip wheel: one Python {one:.0} s, four {four:.0} s: {:.2} times as long", four / one);
    Ok(())
}

pub(super) fn of_causal_conv1d(bench: &Bench) -> Result {
    let shipped = include_str!("../../../recipes/causal-conv1d.toml");
    let recipe = shipped.replace("[\"3.12\"]", &format!("{PYTHONS:?}")).replace(", \"2.13.0\"", "");
    compare(bench, "causal-conv1d", &recipe.replace("gpu-test =", "# gpu-test ="), 1).map(drop)
}

/// Returns the last shop, which has the source.
fn compare(bench: &Bench, name: &str, recipe: &str, rounds: usize) -> Result<Shop> {
    bench.repository.set_up("sandbox")?;
    let shop = || Shop::new(bench, recipe)?.with_rocm(bench);
    // `doctor` installs every cell's packages, which fills uv's cache before anything is timed.
    let mut four = shop()?;
    four.spokeshave("doctor").read()?;
    let cells = |text: &str| -> Result<Vec<serde_json::Value>> {
        Ok(serde_json::from_value(serde_json::from_str::<serde_json::Value>(text)?["cells"].take())?)
    };
    let mut times = [(); 2].map(|()| Vec::new());
    for _ in 0..rounds {
        let one = shop()?;
        four = shop()?;
        let (alone, single) = timed(&one.spokeshave("build --json --python 3.12"))?;
        let (together, all) = timed(&four.spokeshave("build --json"))?;
        let (single, all) = (cells(&single)?, cells(&all)?);
        if all[2]["sha256"] != single[0]["sha256"] {
            return Err("Python 3.12's wheel from cached objects differs from the one that was compiled".into());
        }
        let compiles: Vec<String> = all.iter().map(|cell| cell["compiles"]["run"].to_string()).collect();
        println!("  {alone:.1} s and {together:.1} s; compiles {}", compiles.join(" + "));
        times.iter_mut().zip([alone, together]).for_each(|(times, time)| times.push(time));
    }
    let [alone, together] = times.map(median);
    println!("{name}: one Python {alone:.1} s, four {together:.1} s: {:.2} times as long", together / alone);
    Ok(four)
}
