//! Users' locks store these digests. If one changes, every such lock is out of date.

use spokeshave_recipe::{Document, Recipe, Rules, Toolchain, plan};
use spokeshave_toolchain::Request;

fn digest(recipe: &str, toolchain: &str) -> Result<String, Box<dyn std::error::Error>> {
    let file = |text: &str| Document::decode("test.toml", format!("format = 1\n{text}").as_bytes());
    let recipe = format!("package = {{ name = 'a', version = '1' }}\nsource.path = 'a'\n{recipe}");
    let plans =
        plan(&Recipe::parse(Rules::NEWEST, "a", file(&recipe)?)?, &Toolchain::parse(Rules::NEWEST, file(toolchain)?)?)?;
    let request = Request::new(&plans[0], &[])?;
    Ok(request.digest().to_string())
}

#[test]
fn a_plain_request_has_the_digest_of_release_0_1() {
    let recipe = "matrix = { os = 'linux', python = '3.11' }\nbuild = { toolchain = 't', requires = ['setuptools'] }";
    assert_eq!(
        digest(recipe, "linux.compiler = 'none'").unwrap(),
        "6f4d3ac40390228a95bd96df026ec408bcdf771d602c4f2a30e14971947dc78d"
    );
}

#[test]
fn a_request_to_a_vendors_index_has_the_digest_of_release_0_1() {
    let recipe = "matrix = { os = 'linux', python = '3.12', torch = '2.13.0+rocm7.2', gfx = 'gfx1201' }\n\
        build = { toolchain = 't', requires = ['setuptools'] }\nverify.requires = ['pytest']";
    let toolchain = "linux.compiler = 'gcc'\nsdk = { kind = 'rocm-wheels', requires = ['rocm{sdk-specifier}'] }\n\
        [channels.stable]\nindex = 'https://vendor.test/{torch-label}'\ntorch-extras = ['{device-extras:,}']\n\
        env.FAMILY = '{first-gfx}'";
    assert_eq!(digest(recipe, toolchain).unwrap(), "eeed61e1201c3e86995fc570edf659d0f51449916d77aae7fe4539727bae403d");
}

#[test]
fn a_conda_request_has_the_digest_of_release_0_1() {
    let recipe = "matrix = { os = 'linux', python = '3.11' }\nbuild = { toolchain = 't', requires = ['setuptools'] }";
    let toolchain = "linux.compiler = 'conda'\n\
        conda = { requires = ['gcc=14'], link-against = ['libgcc-ng=8.5'], installer = 'micromamba=2.9.0' }";
    assert_eq!(digest(recipe, toolchain).unwrap(), "79decf1346150b5ecaccf67dd9eadf513bb5c6bfd234246e13afb85770ea1746");
}
