//! `normalise WHEEL FOLDER` is that one stage of a build, for the benchmark.

use camino::Utf8PathBuf;
use spokeshave_recipe::Rules;
use spokeshave_wheel::{Normalize, normalize};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<Utf8PathBuf> = std::env::args().skip(1).map(Into::into).collect();
    let [wheel, folder] = paths.as_slice() else { return Err("usage: normalise WHEEL FOLDER".into()) };
    normalize(Rules::NEWEST, wheel, &Normalize { version: Some("1+rev.1".parse()?), ..Normalize::default() }, folder)?;
    Ok(())
}
