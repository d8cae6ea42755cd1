//! What `plan` says of a cell that was built before, and what makes `build` build it again.

use super::fixtures::{PLAIN, shop_with};
use crate::support::Shop;

fn state(shop: &Shop, recipe: &str) -> Vec<String> {
    let cells = shop.run(&format!("plan --json --recipe {recipe}")).cells();
    cells.iter().map(|cell| format!("{} {}", cell["state"].as_str().unwrap(), cell["reasons"])).collect()
}

#[test]
fn plan_names_the_input_that_changed() {
    let recipe = PLAIN.replace("[\"PYTHON\"]", "[\"PYTHON\", \"3.99\"]");
    let shop = shop_with("plain", &recipe);
    assert_eq!(state(&shop, "plain"), ["unbuilt []"; 2]);
    assert!(!shop.home.exists());
    shop.build("--recipe plain");
    assert_eq!(state(&shop, "plain"), ["built []"; 2]);

    shop.recipe("plain", &recipe.replace("[source]", "[source]\npatches = \"more.patch\""));
    shop.write("patches/plain/more.patch", "--- /dev/null\n+++ b/more.txt\n@@ -0,0 +1 @@\n+more\n");
    assert_eq!(state(&shop, "plain"), [r#"stale ["patch `more.patch` is new"]"#; 2]);
    shop.recipe("plain", &(recipe.clone() + "# A comment is no input."));
    assert_eq!(state(&shop, "plain"), ["built []"; 2]);

    shop.write("plain/words.txt", "other");
    assert!(shop.run("plan --recipe plain").stdout.contains("  stale: the source changed"));
    assert!(shop.run("build --recipe plain").succeeds().stderr.contains(": stale: the source changed"));
    shop.run("cache --prune 0").succeeds();
    assert_eq!(state(&shop, "plain"), ["unbuilt []"; 2]);
}

#[test]
#[cfg(unix)]
fn another_compiler_under_the_same_name_makes_a_cell_stale() {
    use serde_json::json;
    use spokeshave_host::{Host, files};

    use crate::{everyday::fixtures::ADDER, support::UV_FOLDER};

    let (shop, env) = (shop_with("adder", ADDER), Host::capture().unwrap().env);
    let gcc = shop.top.join("bin/gcc");
    let install = |comment: &str| {
        let script = format!("#!/bin/sh\n# {comment}\nexec {} \"$@\"\n", env.which("gcc").unwrap());
        files::write_atomic(&gcc, script.as_bytes()).and_then(|()| files::make_executable(&gcc)).unwrap();
    };
    let path = format!("{}/bin:{}:{}", shop.top, *UV_FOLDER, env.get("PATH").unwrap());
    let shop = shop.env("PATH", path);
    install("one");
    shop.build("--recipe adder --check-reproducible");
    assert_eq!(shop.build("--recipe adder")[0]["status"], json!("cached"), "more checks than are asked for will do");
    install("two");
    assert_eq!(
        state(&shop, "adder"),
        [format!(r#"stale ["the machine's `{}/bin` changed","tool `cc` changed"]"#, shop.top)]
    );
    assert_eq!(shop.build("--recipe adder")[0]["status"], json!("built"));
    assert_eq!(super::fixtures::names_in(&shop.home.join("environments")).len(), 1);
}
