//! From a TOML file to its type: lenient about spelling, and able to list all of a file's faults.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, Error},
};

use crate::{Document, MOST_FAULTS, Problem, Rules, document::FORMAT, merge, target::expand_families};

/// Values below these keys are taken as written, with their spaces.
const VERBATIM: [&str; 6] = ["env", "runtime-env", "steps", "wheel-steps", "config-settings", "add"];
const PATH_GLOBS: [&str; 3] = ["files", "members", "exclude"];
/// The size limit for recipes and toolchain files. Parsing takes up to a hundred times as much memory.
const MAX_BYTES: usize = 256 << 10;
const MOST_LEAVES: usize = 2_000;

type Table<'a> = Spanned<DeTable<'a>>;

impl Document {
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        parse(std::slice::from_ref(self))
    }

    pub(crate) fn refuse_if_long(&self) -> Result<(), Problem> {
        if self.text.len() > MAX_BYTES {
            return Err(Problem::new(format!("`{}` is larger than 256 KiB", self.name), "split it into several"));
        }
        Ok(())
    }

    /// Checks the format number first, so that a newer file is not reported as full of unknown keys.
    fn table(&self, needs_format: bool) -> Result<Table<'_>, Problem> {
        #[derive(serde::Deserialize)]
        struct Header {
            format: Option<u32>,
        }
        self.refuse_credentials()?;
        let problem = |error: Error| self.toml_problem(&error, error.span());
        let mut table = DeTable::parse(&self.text).map_err(problem)?;
        match read::<Header>(table.clone()).map_err(problem)?.format {
            Some(other) if other != FORMAT => {
                let message = format!("format {other} is unknown to this release, which reads format {FORMAT}");
                return Err(self.problem(&["format"], message, "upgrade spokeshave"));
            }
            None if needs_format => {
                return Err(self.problem(&[], "the `format` number is missing", "make `format = 1` the first line"));
            }
            _ => {}
        }
        tidy_table(table.get_mut());
        Ok(table)
    }
}

/// `files` are read as one, here and below. Each but the last is an extended file.
pub(crate) fn parse<T: DeserializeOwned>(files: &[Document]) -> Result<T, Problem> {
    read(merged(files)?).map_err(|error| problem_in(files, &error))
}

/// Serde cannot be told which rules apply, so GPU families are replaced by their targets before it runs.
pub(crate) fn parse_under<T: DeserializeOwned>(files: &[Document], rules: &Rules) -> Result<T, Problem> {
    files.iter().try_for_each(Document::refuse_if_long)?;
    let mut table = merged(files)?;
    expand_in_table(rules, table.get_mut(), false);
    read(table).map_err(|error| problem_in(files, &error))
}

/// Serde stops at the first fault, so each table and each value is also read on its own.
pub(crate) fn faults<T: DeserializeOwned>(files: &[Document]) -> Vec<Problem> {
    let whole = match files.iter().try_for_each(Document::refuse_if_long).and_then(|()| merged(files)) {
        Ok(table) => table,
        Err(problem) => return vec![problem],
    };
    let Err(first) = read::<T>(whole.clone()) else { return Vec::new() };
    let mut errors = vec![first];
    for (key, value) in whole.get_ref() {
        let alone = |value| {
            let table = Spanned::new(whole.span(), DeTable::from_iter([(key.clone(), value)]));
            read::<T>(table).err()
        };
        let is_missing = |error: &Error| error.message().starts_with("missing field");
        errors.extend(alone(value.clone()).filter(|error| !is_missing(error) || error.span() == Some(value.span())));
        errors.extend(leaves(value).into_iter().filter_map(alone).filter(|error| !is_missing(error)));
    }
    let by_place: BTreeMap<_, _> =
        errors.iter().map(|error| ((error.span().map(|span| span.start), error.message()), error)).collect();
    by_place.values().take(MOST_FAULTS).map(|error| problem_in(files, error)).collect()
}

fn merged(files: &[Document]) -> Result<Table<'_>, Problem> {
    let tables = files.iter().enumerate().map(|(position, file)| file.table(position + 1 == files.len()));
    Ok(merge::merge(files, tables.collect::<Result<_, _>>()?))
}

fn problem_in(files: &[Document], error: &Error) -> Problem {
    let (file, span) = merge::unshift(files, error.span());
    file.toml_problem(error, span)
}

fn read<T: DeserializeOwned>(table: Table) -> Result<T, Error> {
    T::deserialize(Deserializer::from(table))
}

/// `channels` is skipped because its keys are the user's own names, and it holds no targets.
fn expand_in_table(rules: &Rules, table: &mut DeTable, holds_targets: bool) {
    for (key, value) in table.iter_mut() {
        let key = key.get_ref().as_ref();
        if holds_targets || (!VERBATIM.contains(&key) && key != "channels") {
            expand_in_value(
                rules,
                value.get_mut(),
                holds_targets || ["gfx", "sm", "targets", "families"].contains(&key),
            );
        }
    }
}

fn expand_in_value(rules: &Rules, value: &mut DeValue, holds_targets: bool) {
    match value {
        DeValue::String(text) if holds_targets => {
            *text = expand_families(rules, text).collect::<Vec<_>>().join(" ").into()
        }
        DeValue::Array(items) => {
            items.iter_mut().for_each(|item| expand_in_value(rules, item.get_mut(), holds_targets))
        }
        DeValue::Table(table) => expand_in_table(rules, table, holds_targets),
        _ => {}
    }
}

fn tidy_table(table: &mut DeTable) {
    // `verify.test` is a command, and a table named `test` is a channel.
    let is_verbatim = |key: &str, value: &DeValue| VERBATIM.contains(&key) || (key == "test" && !value.is_table());
    for (key, value) in table.iter_mut().filter(|(key, value)| !is_verbatim(key.get_ref(), value.get_ref())) {
        tidy(key.get_ref(), value.get_mut());
    }
}

fn tidy(key: &str, value: &mut DeValue) {
    match value {
        DeValue::String(text) if PATH_GLOBS.contains(&key) => *text = text.trim().replace('\\', "/").into(),
        DeValue::String(text) if text.trim() != text => *text = text.trim().to_owned().into(),
        // `sm = 9.0` is safe to read as text. A Python version is not, since 3.10 and 3.1 are the same number.
        DeValue::Float(number) if key == "sm" => *value = DeValue::String(number.as_str().to_owned().into()),
        DeValue::Array(items) => items.iter_mut().for_each(|item| tidy(key, item.get_mut())),
        DeValue::Table(table) => tidy_table(table),
        _ => {}
    }
}

/// For each innermost value, a copy of the tree that holds only that value and its parents.
fn leaves<'a>(value: &Spanned<DeValue<'a>>) -> Vec<Spanned<DeValue<'a>>> {
    let holders: Vec<DeValue> = match value.get_ref() {
        DeValue::Array(items) if !items.is_empty() => items
            .iter()
            .flat_map(leaves)
            .take(MOST_LEAVES)
            .map(|leaf| DeValue::Array([leaf].into_iter().collect()))
            .collect(),
        DeValue::Table(table) if !table.is_empty() => table
            .iter()
            .flat_map(|(key, value)| leaves(value).into_iter().map(|leaf| (key.clone(), leaf)))
            .map(|entry| DeValue::Table(DeTable::from_iter([entry])))
            .collect(),
        other => vec![other.clone()],
    };
    holders.into_iter().take(MOST_LEAVES).map(|holder| Spanned::new(value.span(), holder)).collect()
}
