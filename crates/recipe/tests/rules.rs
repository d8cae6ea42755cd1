//! GPU family names mean what the rules say that a file is read under.

use spokeshave_recipe::{CellPlan, Document, Recipe, Rules, Toolchain, plan};

const RECIPE: &str = r#"
format = 1
package = { name = "a", version = "1" }
source.path = "a"
matrix = { python = "3.12", gfx = ["GFX120X-all", "gfx1100, gfx1101"], exclude = { gfx = "gfx110x" } }
verify.targets = { env = "gfx120x" }
override = { when.gfx = "gfx120x", env.gfx = "gfx120x" }
[build]
toolchain = "t"
flags = { files = "*", targets = ["gfx120x"] }
"#;
const TOOLCHAIN: &str = "format = 1\nsdk = { kind = 'rocm-system', families.new = 'gfx120x' }\nlinux.compiler = 'gcc'";

fn only_plan(rules: &'static Rules) -> Result<CellPlan, Box<dyn std::error::Error>> {
    let file = |text: &str| Document { name: "a.toml".to_owned(), text: text.to_owned() };
    let plans = plan(&Recipe::parse(rules, "a", file(RECIPE))?, &Toolchain::parse(rules, file(TOOLCHAIN))?)?;
    let [plan] = <[CellPlan; 1]>::try_from(plans).map_err(|plans| format!("{} cells", plans.len()))?;
    Ok(plan)
}

#[test]
fn set_1_has_two_cards_in_gfx120x_wherever_it_is_named() {
    let plan = only_plan(Rules::ONE).unwrap();
    let sets = [
        &plan.cell.targets,
        &plan.verify.targets["env"],
        plan.build.flags[0].targets.as_ref().unwrap(),
        &plan.sdk.as_ref().unwrap().families["new"],
    ];
    assert_eq!(sets.map(ToString::to_string), ["gfx1200, gfx1201"; 4]);
    assert_eq!(plan.build.env["gfx"].to_string(), "gfx120x", "a variable is text, whatever its name");
    assert_eq!(plan.version(None).unwrap().to_string(), "1+gfx120x.rev.1");
}

#[test]
fn a_recorded_cell_keeps_its_label_when_its_targets_are_no_family_today() {
    let mut plan = only_plan(Rules::NEWEST).unwrap();
    plan.cell.targets = "gfx1200 gfx1201 gfx1250".parse().unwrap();
    assert_eq!(plan.version(None).unwrap().to_string(), "1+gfx120x.rev.1");
}

#[test]
fn a_licence_that_is_not_spdx_is_a_warning() {
    let mut package = only_plan(Rules::NEWEST).unwrap().package;
    let warns = |text: &str| {
        package.license = Some(text.to_owned());
        package.license_warning().is_some()
    };
    let texts = ["MIT", "GPL-2.0", "Apache-2.0 WITH LLVM-exception OR LicenseRef-ours", "BSD", "Apache 2.0"];
    assert_eq!(texts.map(warns), [false, false, false, true, true]);
}
