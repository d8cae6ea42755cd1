//! `list`, `plan` and `build` with several recipes.

use serde_json::{Value, json};

use super::fixtures::{PLAIN, shop_with};
use crate::support::Shop;

fn three() -> Shop {
    let shop = shop_with("plain", PLAIN);
    for name in ["a", "z"] {
        shop.recipe(name, &PLAIN.replace("[source]", &format!("rename = '{name}'\n[source]")));
    }
    shop
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn with_no_recipe_named_all_of_the_roots_are_taken_and_no_built_in_one() {
    let shop = three();
    assert_eq!(column(&json!(shop.build("--recipe z --recipe a")), "recipe"), json!(["z", "a"]));
    assert_eq!(column(&json!(shop.build("")), "status"), json!(["cached", "built", "cached"]));
    assert_eq!(column(&shop.run("plan --json").succeeds().json()["recipes"], "recipe"), json!(["a", "plain", "z"]));
    shop.run("build --only nothing").fails(2, &["no recipe has a cell"]);
    shop.run("build --recipe a --recipe zz").fails(2, &["no recipe `zz`"]);
    Shop::new().run("build").fails(2, &["no recipes of its own", "--recipe"]);
}

#[test]
fn a_recipe_that_is_broken_or_fails_stops_no_other_and_decides_the_exit_code() {
    let shop = three();
    let run = shop.recipe("a", "[packge]").run("build --json");
    let document = run.json();
    assert_eq!(
        (run.code, column(&document["cells"], "status"), column(&document["errors"], "recipe")),
        (Some(2), json!(["built", "built"]), json!(["a"]))
    );
    let planned = shop.run("plan");
    assert!(planned.code == Some(2) && planned.stdout.lines().count() == 3, "{}", planned.stdout);

    let run = shop.recipe("a", &format!("{PLAIN}[verify]\nimports = 'absent'")).run("build --json");
    assert_eq!((run.code, column(&run.json()["cells"], "status")), (Some(1), json!(["failed", "cached", "cached"])));
}

#[test]
fn list_tells_the_users_recipes_from_the_built_in_ones() {
    let listed = three().recipe("diso", PLAIN).run("list");
    let rows = listed.succeeds().stdout.lines().skip(1).take(5);
    let starts: Vec<String> = rows.map(|row| Vec::from_iter(row.split_whitespace().take(2)).join(" ")).collect();
    assert_eq!(starts, ["a yours", "diso yours", "plain yours", "z yours", "aiter built-in"]);
}
