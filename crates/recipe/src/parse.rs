//! From a TOML file to its type: lenient about spelling, and able to list all of a file's faults.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer, Error},
};

use crate::{Document, Problem, document::FORMAT};

/// Below these keys, spaces are meant.
const VERBATIM: [&str; 5] = ["env", "runtime-env", "steps", "config-settings", "add"];
const PATH_GLOBS: [&str; 2] = ["files", "members"];
/// Of a file that people write. Parsing takes up to a hundred times as much memory.
const MAX_BYTES: usize = 256 << 10;
/// Of one kind in one file.
pub const MOST_FAULTS: usize = 50;
const MOST_LEAVES: usize = 2_000;

type Table<'a> = Spanned<DeTable<'a>>;

impl Document {
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        read(self.table()?).map_err(|error| self.toml_problem(&error))
    }

    pub(crate) fn refuse_if_long(&self) -> Result<(), Problem> {
        if self.text.len() > MAX_BYTES {
            return Err(Problem::new(format!("`{}` is larger than 256 KiB", self.name), "split it into several"));
        }
        Ok(())
    }

    /// Serde stops at the first fault, so each table and each value is also read on its own.
    pub(crate) fn faults<T: DeserializeOwned>(&self) -> Vec<Problem> {
        let whole = match self.refuse_if_long().and_then(|()| self.table()) {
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
            errors
                .extend(alone(value.clone()).filter(|error| !is_missing(error) || error.span() == Some(value.span())));
            errors.extend(leaves(value).into_iter().filter_map(alone).filter(|error| !is_missing(error)));
        }
        let by_place: BTreeMap<_, _> =
            errors.iter().map(|error| ((error.span().map(|span| span.start), error.message()), error)).collect();
        by_place.values().take(MOST_FAULTS).map(|error| self.toml_problem(error)).collect()
    }

    /// Checks the format number first, so that a newer file is not reported as full of unknown keys.
    fn table(&self) -> Result<Table<'_>, Problem> {
        #[derive(serde::Deserialize)]
        struct Header {
            format: Option<u32>,
        }
        self.refuse_credentials()?;
        let mut table = DeTable::parse(&self.text).map_err(|error| self.toml_problem(&error))?;
        match read::<Header>(table.clone()).map_err(|error| self.toml_problem(&error))?.format {
            Some(FORMAT) => {}
            Some(other) => {
                let message = format!("format {other} is unknown to this release, which reads format {FORMAT}");
                return Err(self.problem(&["format"], message, "upgrade spokeshave"));
            }
            None => {
                return Err(self.problem(&[], "the `format` number is missing", "make `format = 1` the first line"));
            }
        }
        tidy_table(table.get_mut());
        Ok(table)
    }
}

fn read<T: DeserializeOwned>(table: Table) -> Result<T, Error> {
    T::deserialize(Deserializer::from(table))
}

fn tidy_table(table: &mut DeTable) {
    for (key, value) in table.iter_mut().filter(|(key, _)| !VERBATIM.contains(&key.get_ref().as_ref())) {
        tidy(key.get_ref(), value.get_mut());
    }
}

fn tidy(key: &str, value: &mut DeValue) {
    match value {
        DeValue::String(text) if PATH_GLOBS.contains(&key) => *text = text.trim().replace('\\', "/").into(),
        DeValue::String(text) if text.trim() != text => *text = text.trim().to_owned().into(),
        // Unlike in a Python version, no digit of `9.0` is lost: it has just one after the point.
        DeValue::Float(number) if key == "sm" => *value = DeValue::String(number.as_str().to_owned().into()),
        DeValue::Array(items) => items.iter_mut().for_each(|item| tidy(key, item.get_mut())),
        DeValue::Table(table) => tidy_table(table),
        _ => {}
    }
}

/// One copy of the value for each of its innermost values, holding only the way there.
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
