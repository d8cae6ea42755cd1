//! Results on stdout and messages on stderr. All that the program prints passes through here.

use std::io::Write;

use spokeshave_build::{LoadedRecipe, authoring::unsaved_edits};

use crate::context::Context;

/// How GitHub's and Azure's runners mark a command anywhere in a line. GitHub's also take `::` at a line's start.
const COMMAND_MARKS: [&str; 2] = ["##[", "##vso["];

/// A closed pipe, as after `head`, is no error.
pub(crate) fn line(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", inert(text));
}

/// On stderr. The terminal may be gone, as after a shell whose window was closed.
pub(crate) fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", inert(text));
}

pub(crate) fn json(document: &serde_json::Value) {
    let escape = |text: String, mark: &&str| text.replace(mark, &mark.replace('#', r"\u0023"));
    line(&COMMAND_MARKS.iter().fold(format!("{document:#}"), escape));
}

/// Text may be a build's or a wheel's, so it must command neither a terminal nor a CI runner.
pub(crate) fn inert(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !"\n\t".contains(c), "?");
    let text = COMMAND_MARKS.iter().fold(text, |text, mark| text.replace(mark, &mark.replace('[', " [")));
    let quote = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", "> ::", 1),
        false => line.to_owned(),
    };
    text.split('\n').map(quote).collect::<Vec<_>>().join("\n")
}

/// The options that name a recipe, for a command that the user will paste.
pub(crate) fn recipe_options(context: &Context, recipe: &str) -> String {
    let root = context.catalogue.chosen_root().map(|root| format!(" --root {}", word(root.as_str())));
    format!("--recipe {}{}", word(recipe), root.unwrap_or_default())
}

/// Builds and locks do not see edits from `shell` until they are a patch, which is easy to forget.
pub(crate) fn unsaved_edits_note(context: &Context, loaded: &LoadedRecipe, recipe: &str) -> Option<String> {
    let (diff, recipe) = (unsaved_edits(&context.host, loaded)?, recipe_options(context, recipe));
    Some(format!("note: the edits in `{diff}` are not used until you save them: spokeshave patch {recipe} NAME"))
}

/// Double quotes work in every shell.
fn word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c)) {
        text.to_owned()
    } else {
        format!("\"{text}\"")
    }
}

pub(crate) fn checks(checks: &[spokeshave_recipe::Check]) {
    let rows = checks.iter().flat_map(|check| {
        let mut heads = std::iter::once((check.name.clone(), check.status.to_string()));
        check.detail.lines().map(move |line| {
            let (name, status) = heads.next().unwrap_or_default();
            vec![name, status, line.to_owned()]
        })
    });
    table(&["CHECK", "RESULT", "DETAIL"], rows);
}

pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    table_lines(header, rows).iter().for_each(|text| line(text));
}

/// A table whose first column names the recipe, which is left out if only one was asked for.
pub(crate) fn table_of_recipes(is_one: bool, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let skipped = usize::from(is_one);
    table(&header[skipped..], rows.into_iter().map(|mut row| row.split_off(skipped)));
}

fn table_lines(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let rows: Vec<Vec<String>> =
        std::iter::once(header.iter().map(|&title| title.to_owned()).collect()).chain(rows).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<usize> = (0..header.len()).filter_map(width).collect();
    // `format!` panics at widths over 65,535, which a wheel's licence text can reach.
    let pad = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.chars().count() + 2);
    rows.iter().map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_column_may_be_very_wide() {
        let lines = super::table_lines(&["A", "B"], [vec!["x".repeat(70_000), "y".to_owned()]]);
        assert_eq!(lines.iter().map(String::len).collect::<Vec<_>>(), [70_003; 2]);
    }
}
