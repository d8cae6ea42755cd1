//! Merges the tables of a recipe's files, and keeps each value's place.
//!
//! Places are counted through all files, from the last to the first, as if they were one text.

use std::ops::Range;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::document::Document;

/// The keys of `[source]` that say which kind it is.
const ORIGINS: [&str; 4] = ["git", "url", "pypi", "path"];
/// What `lock` works out from the commit, and so holds only beside it.
const OF_THE_COMMIT: [&str; 2] = ["tree-sha256", "commit-date"];

/// `tables` are those of `files`, in the same order.
pub(crate) fn merge<'a>(files: &[Document], tables: Vec<Spanned<DeTable<'a>>>) -> Spanned<DeTable<'a>> {
    let (mut merged, mut span) = (DeTable::new(), 0..0);
    for (position, table) in tables.into_iter().enumerate() {
        let start = files[position + 1..].iter().map(room).sum();
        span = table.span();
        let table = shift_table(table.into_inner(), start);
        forget_replaced_pin(&mut merged, &table);
        overlay(&mut merged, table, true);
    }
    Spanned::new(span, merged)
}

/// The file that a place of the merged table is in, and the place there.
pub(crate) fn unshift(files: &[Document], span: Option<Range<usize>>) -> (&Document, Option<Range<usize>>) {
    let mut start = 0;
    for file in files.iter().rev() {
        match &span {
            Some(span) if span.start >= start + room(file) => start += room(file),
            _ => return (file, span.map(|span| span.start - start..span.end - start)),
        }
    }
    (&files[files.len() - 1], None)
}

/// One more than its length, since an error may point at a file's end.
fn room(file: &Document) -> usize {
    file.text.len() + 1
}

fn shift_table(table: DeTable, by: usize) -> DeTable {
    table.into_iter().map(|(key, value)| (shift(key, by, |key| key), shift_value(value, by))).collect()
}

fn shift_value(value: Spanned<DeValue>, by: usize) -> Spanned<DeValue> {
    shift(value, by, |value| match value {
        DeValue::Table(table) => DeValue::Table(shift_table(table, by)),
        DeValue::Array(items) => DeValue::Array(items.into_iter().map(|item| shift_value(item, by)).collect()),
        other => other,
    })
}

fn shift<T>(value: Spanned<T>, by: usize, inside: impl FnOnce(T) -> T) -> Spanned<T> {
    let Range { start, end } = value.span();
    Spanned::new(start + by..end + by, inside(value.into_inner()))
}

/// Overrides add up, since leaving one out would drop its patches or flags in silence. Other lists are replaced.
fn overlay<'a>(merged: &mut DeTable<'a>, later: DeTable<'a>, is_top: bool) {
    for (key, value) in later {
        let (span, adds_up) = (value.span(), is_top && key.get_ref() == "override");
        let value = match (merged.remove(key.get_ref().as_ref()), value) {
            (Some(earlier), value) if adds_up => {
                DeValue::Array(items(earlier).into_iter().chain(items(value)).collect())
            }
            (earlier, value) => match (earlier.map(Spanned::into_inner), value.into_inner()) {
                (Some(DeValue::Table(mut earlier)), DeValue::Table(table)) => {
                    overlay(&mut earlier, table, false);
                    DeValue::Table(earlier)
                }
                (_, value) => value,
            },
        };
        merged.insert(key, Spanned::new(span, value));
    }
}

fn items(value: Spanned<DeValue>) -> Vec<Spanned<DeValue>> {
    match value.get_ref() {
        DeValue::Array(items) => items.to_vec(),
        _ => vec![value],
    }
}

/// A later file that names another kind of source, or a pin of its own, does not inherit what went with the earlier one.
fn forget_replaced_pin(merged: &mut DeTable, later: &DeTable) {
    let Some(DeValue::Table(new)) = later.get("source").map(Spanned::get_ref) else { return };
    let Some(DeValue::Table(old)) = merged.get_mut("source").map(Spanned::get_mut) else { return };
    let kind = |table: &DeTable| ORIGINS.into_iter().find(|key| table.contains_key(*key));
    let is_pinned = |table: &DeTable| table.contains_key("commit") || table.contains_key("pypi");
    let replaced = match kind(new).zip(kind(old)) {
        Some((new, old)) if new != old => {
            [&ORIGINS[..], &OF_THE_COMMIT, &["commit", "submodules", "sha256", "track"]].concat()
        }
        _ if is_pinned(new) && is_pinned(old) => [&OF_THE_COMMIT[..], &["track"]].concat(),
        _ if new.contains_key("submodules") => vec!["tree-sha256"],
        _ => Vec::new(),
    };
    replaced.into_iter().for_each(|key| drop(old.remove(key)));
}
