//! `extends`, and the keys that let one matrix serve many recipes.

use serde_json::{Value, json};

use super::{in_cell, sh};
use crate::{
    everyday::{
        fixtures::{PLAIN, plain_from, read, shop_with, text_in},
        server::Server,
    },
    reproduce::{outcome, stranger_with},
    support::{PYTHON, Shop, provenance_of},
};

const PATCH: &str = "--- a/words.txt\n+++ b/words.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+deux\n three\n";

/// Recipes `left` and `right` share `common/plain.toml`, which has a git source and a patch.
fn sharing() -> Shop {
    let shop = Shop::new();
    let commit =
        sh(shop.project("plain"), "cd plain; git init -qb main; git add .; git commit -qm 1; git rev-parse HEAD");
    let source = format!("git = 'file://{}/plain'\ncommit = '{commit}'\npatches = 'french.patch'", shop.root);
    shop.recipe("common/plain", &plain_from(&source)).write("patches/common/plain/french.patch", PATCH);
    for name in ["left", "right"] {
        shop.recipe(name, &format!("extends = 'common/plain.toml'\npackage.rename = '{name}'"));
    }
    shop
}

fn ids(shop: &Shop, recipe: &str) -> Vec<String> {
    let cells = shop.run(&format!("plan --json --recipe {recipe}")).cells();
    cells.iter().map(|cell| cell["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_shared_pin_and_patch_are_kept_once_and_the_provenance_alone_rebuilds_the_wheel() {
    let shop = sharing();
    let own = read(&shop, "recipes/left.toml");
    let cells = shop.build("--recipe left --recipe right");
    assert_eq!(Vec::from_iter(cells.iter().map(|cell| text_in(cell, "words.txt"))), ["one\ndeux\nthree\n"; 2]);
    assert!(
        read(&shop, "recipes/common/plain.toml").contains("tree-sha256") && read(&shop, "recipes/left.toml") == own
    );

    let (stranger, name) = stranger_with(&cells[0]);
    assert_eq!(outcome(&stranger.run(&format!("reproduce --json {name}"))), "0 identical");

    in_cell(&shop, "right", "sed -i s/three/trois/ words.txt").succeeds();
    shop.run("patch --recipe right more").succeeds();
    assert_eq!(text_in(&shop.build("--recipe left")[0], "words.txt"), "one\ndeux\ntrois\n");
}

#[test]
fn a_provenance_names_no_commit_that_lacks_an_edit_of_an_extended_file() {
    let shop = sharing();
    let head =
        sh(&shop, "spokeshave lock >&2; git init -q; git add recipes patches; git commit -qm 1; git rev-parse HEAD");
    let names_it = || provenance_of(&shop.build("--recipe left --no-cache")[0]).to_string().contains(&head);
    assert!(names_it());
    shop.write("recipes/common/plain.toml", read(&shop, "recipes/common/plain.toml") + "env.MORE = '1'\n");
    assert!(!names_it());
}

#[test]
fn tables_merge_later_values_win_and_overrides_add_up() {
    let shop = shop_with("plain", PLAIN);
    let base = format!("{PLAIN}env = {{ A = 'base', B = 'base' }}\n[[override]]\nwhen.os = 'linux'\nenv.C = 'base'");
    shop.recipe("common/base", &base).write("recipes/common/more.toml", "build.env = { B = 'more', D = 'more' }");
    let own = "extends = ['common/base.toml', 'common\\more.toml']\nbuild.env.D = 'own'\n\
               [[override]]\nwhen.os = 'linux'\nenv.E = 'own'";
    shop.recipe("plain", own);
    assert_eq!(in_cell(&shop, "plain", "echo $A $B $C $D $E").succeeds().stdout, "base more base own own\n");

    shop.recipe("plain", "extends = 'common/base.toml'\nmatrix.python = ['3.13', '3.14']");
    assert_eq!(ids(&shop, "plain"), ["linux-cp313", "linux-cp314"]);
}

#[test]
fn an_edit_of_an_extended_file_makes_a_built_cell_stale() {
    let shop = shop_with("plain", "extends = 'common/base.toml'");
    shop.recipe("common/base", PLAIN).build("--recipe plain");
    assert_eq!(shop.build("--recipe plain")[0]["status"], "cached");
    assert_eq!(
        shop.recipe("common/base", &format!("{PLAIN}env.A = '1'")).build("--recipe plain")[0]["status"],
        "built"
    );
}

#[test]
fn each_error_points_into_the_file_that_has_it() {
    let shop = shop_with("plain", "extends = 'common/base.toml'");
    for (base, own, phrases) in [
        ("[build]\n\nmetod = 'x'", "", ["recipes/common/base.toml:5:", "metod"]),
        ("[build]\nmethod = 7", "", ["recipes/common/base.toml:4:", "method"]),
        ("[build\n", "", ["recipes/common/base.toml:3:", "[build"]),
        ("build.env.A = '{nothing}'", "", ["recipes/common/base.toml:3:", "nothing"]),
        ("source.patches = 'gone.patch'", "", ["recipes/common/base.toml:3:", "patches/common/base/gone.patch"]),
        ("build.toolchain = 'none'", "\nbuild.toolchain = 'nome'", ["recipes/plain.toml:4:", "nome"]),
        (
            "override = { when = {}, patches = 'a.patch' }",
            "source.patches = 'a.patch'",
            ["recipes/plain.toml:3:", "base.toml` lists a patch `a.patch` too"],
        ),
        ("", "matrix.python = '2.x'", ["recipes/plain.toml:3:", "2.x"]),
    ] {
        shop.recipe("common/plain", PLAIN).recipe("common/base", &format!("extends = 'common/plain.toml'\n{base}"));
        shop.recipe("plain", &format!("extends = 'common/base.toml'\n{own}"));
        shop.run("build --recipe plain").fails(2, &phrases);
    }
    for (extended, phrase) in [
        ("common/absent.toml", "no TOML file `recipes/common/absent.toml`"),
        ("common", "no TOML file `recipes/common`"),
        ("plain.toml", "recipes/plain.toml -> recipes/common/base.toml -> recipes/plain.toml"),
        ("../plain/words.txt", "../plain/words.txt"),
    ] {
        shop.recipe("plain", "extends = 'common/base.toml'").recipe("common/base", &format!("extends = '{extended}'"));
        shop.run("plan --recipe plain").fails(2, &["recipes/common/base.toml:2:", phrase]);
    }
}

#[test]
fn extending_a_built_in_recipe_does_not_make_it_one_of_the_roots() {
    let shop = Shop::new();
    shop.recipe("mine", "extends = 'sage1-rocm.toml'\nmatrix = { os = 'linux', python = \"PYTHON\" }");
    shop.run("lock").succeeds();
    assert_eq!(crate::everyday::fixtures::names_in(&shop.root.join("recipes")), ["mine.lock", "mine.toml"]);
}

#[test]
fn selectors_take_ranges() {
    let shop = shop_with("plain", PLAIN);
    let excluding = |selector: &str| {
        let matrix =
            format!("['3.10', '3.13']\ntorch = ['2.9.1', '2.11.0+cu130', '2.13']\nexclude = [{{ {selector} }}]");
        shop.recipe("plain", &PLAIN.replace("[\"PYTHON\"]", &matrix))
    };
    let left =
        |selector: &str| ids(excluding(selector), "plain").join(" ").replace("linux-cp3", "").replace("torch", "");
    assert_eq!(left("torch = '>=2.11'"), "10-2.9.1 13-2.9.1");
    assert_eq!(left("torch = '>=2.10, <2.13', python = '<3.11'"), "10-2.9.1 13-2.9.1 13-2.11.0-cu130 10-2.13 13-2.13");
    assert_eq!(left("torch = '<=2.9'"), left("torch = '2.9'"));
    assert_eq!(left("torch = '>2.9'"), left("torch = '>=2.10'"));
    excluding("torch = '=>2.11'").run("plan --recipe plain").fails(2, &["recipes/plain.toml", "=>2.11"]);
}

#[test]
fn an_override_sets_config_settings_and_extra_requires_adds_to_the_sources_own() {
    let backend = "import json, os, subprocess, sys\n\
        def build_wheel(folder, settings, metadata=None):\n \
        import own, extra\n \
        json.dump(settings, open('settings.txt', 'w'))\n \
        subprocess.check_call([sys.executable, 'setup.py', folder])\n \
        return os.listdir(folder)[0]";
    let recipe = PLAIN.replace(
        "method = \"setup.py\"\nrequires = []",
        "extra-requires = ['extra']\nconfig-settings = { a = '1', b = '1' }\n\
         [[override]]\nwhen.python = '>=3.10'\nconfig-settings.b = '{python}'",
    );
    let (shop, index) = (shop_with("plain", &recipe).env("NO_PROXY", "127.0.0.1"), Server::start());
    let project = "[build-system]\nrequires = ['own']\nbuild-backend = 'backend'\nbackend-path = ['.']";
    shop.write("plain/backend.py", backend).write("plain/pyproject.toml", project);
    ["own", "extra", "pip"].iter().for_each(|name| index.stand_in(name, "1.0", &[(&format!("{name}.py"), "")]));
    let cell = &index.run(&shop, "build --json --recipe plain").cells()[0];
    let settings: Value = serde_json::from_str(&text_in(cell, "settings.txt")).unwrap();
    assert_eq!(settings, json!({ "a": "1", "b": *PYTHON }));
}
