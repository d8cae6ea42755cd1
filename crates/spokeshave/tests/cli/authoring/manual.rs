//! The manual's examples.

use std::fs;

use super::sh;
use crate::{
    everyday::fixtures::names_in,
    support::{Shop, repository},
};

fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")).map(Into::into))
        .collect()
}

fn pages() -> Vec<String> {
    let docs = names_in(&repository().join("docs")).into_iter().filter(|name| name.ends_with(".md"));
    docs.map(|name| format!("docs/{name}")).chain(["README.md".to_owned()]).collect()
}

#[test]
fn the_first_recipe_page_runs_from_top_to_bottom() {
    let printed = sh(&Shop::new(), &blocks("docs/first-recipe.md", "sh").concat());
    for wanted in ["\npatched\n", "identical", "Faults: 0"] {
        assert!(printed.contains(wanted), "{printed}");
    }
}

#[test]
fn the_example_recipe_plans_as_shown() {
    let shop = Shop::new();
    shop.write("my-kernels/setup.py", "").write("recipes/example.toml", blocks("docs/recipes.md", "toml").concat());
    shop.write("toolchains/own.toml", blocks("docs/toolchains.md", "toml").last().unwrap()).run("check").succeeds();
    let shown = &blocks("docs/recipes.md", "console")[0];
    let (command, table) = shown.strip_prefix("$ spokeshave ").unwrap().split_once('\n').unwrap();
    assert_eq!(shop.run(command).succeeds().stdout, table);
}

#[test]
fn every_command_in_the_manual_parses_and_every_link_leads_somewhere() {
    let mut count = 0;
    for page in pages() {
        for line in blocks(&page, "sh").concat().replace("\\\n", " ").lines() {
            let Some(args) = line.strip_prefix("spokeshave ") else { continue };
            let args = args.replace(['[', ']'], "");
            let words = args.split_whitespace().take_while(|word| !["#", ">", "|", "-m"].contains(word));
            let parsed = spokeshave::command_line().try_get_matches_from(["spokeshave"].into_iter().chain(words));
            parsed.unwrap_or_else(|error| panic!("{page}: {line}\n{error}"));
            count += 1;
        }
        let file = repository().join(&page);
        let text = fs::read_to_string(&file).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            assert!(target.exists(), "{page}: {link}");
            let slug = |heading: &str| {
                heading
                    .trim()
                    .to_lowercase()
                    .replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "")
                    .replace(' ', "-")
            };
            let has_anchor = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line.trim_start_matches('#')) == anchor)
            };
            assert!(anchor.is_empty() || has_anchor(), "{page}: {link}");
        }
    }
    assert!(count > 30);
}
