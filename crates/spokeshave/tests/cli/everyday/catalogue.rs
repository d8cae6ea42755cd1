//! The shipped recipes, as the manual lists them.

use crate::support::{Shop, repository};

fn rows<'a>(lines: impl Iterator<Item = &'a str>, separator: &str) -> Vec<Vec<&'a str>> {
    let cells = |line: &'a str| line.split(separator).map(|cell| cell.trim_matches([' ', '`']));
    lines.map(|line| cells(line).filter(|cell| !cell.is_empty()).collect()).collect()
}

#[test]
fn the_manuals_table_is_what_list_prints() {
    let listed = Shop::new().run("list");
    let manual = std::fs::read_to_string(repository().join("docs/catalogue.md")).unwrap();
    let table = manual.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    assert_eq!(rows(table.skip(2), "|"), rows(listed.succeeds().stdout.replace("built-in", "").lines().skip(1), "  "));
}
