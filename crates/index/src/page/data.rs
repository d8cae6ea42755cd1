//! The wheels as the page holds them. Most values repeat, so each is written once. `data.js` reads this form.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Value, json};
use spokeshave_recipe::{Dependency, Os, PythonVersion};

use crate::{Entry, Manifest};

/// `{columns: {FIELD: {values, rows}}, digests}`. A wheel's value of a field is `values[rows[WHEEL]]`.
pub(super) fn wheels(manifest: &Manifest) -> Value {
    let mut entries: Vec<&Entry> = manifest.wheels.iter().collect();
    // Browsers cannot compare versions as PEP 440 does.
    entries.sort_by_cached_key(|&entry| {
        (
            &entry.name,
            Reverse((entry.version.clone().without_local(), entry.commit_date(), entry.revision(), &entry.version)),
        )
    });
    let (mut columns, mut requirements) = (BTreeMap::<_, Column>::new(), BTreeMap::new());
    for entry in &entries {
        let requires = requirements.entry(&entry.requires).or_insert_with(|| by_machine(&entry.requires));
        for (field, value) in fields(entry, requires.clone(), manifest.signers.path_for(&entry.file)) {
            columns.entry(field).or_default().push(value);
        }
    }
    let columns: BTreeMap<_, _> = columns
        .iter()
        .map(|(field, Column { values, rows, .. })| (field, json!({ "values": values, "rows": rows })))
        .collect();
    json!({ "columns": columns, "digests": entries.iter().map(|entry| &entry.sha256).collect::<Vec<_>>() })
}

#[derive(Default)]
struct Column {
    values: Vec<Value>,
    rows: Vec<usize>,
    /// The place of each value in `values`, by its JSON text.
    places: BTreeMap<String, usize>,
}

impl Column {
    fn push(&mut self, value: Value) {
        let place = *self.places.entry(value.to_string()).or_insert(self.values.len());
        if place == self.values.len() {
            self.values.push(value);
        }
        self.rows.push(place);
    }
}

fn fields(entry: &Entry, requires: Value, key: Option<String>) -> [(&'static str, Value); 23] {
    // A file's name is its stem, its version and its tags. Its address mostly ends in that name.
    let (stem, tags) = entry
        .file
        .split_once(&format!("-{}-", entry.version))
        .map_or((&*entry.file, None), |(stem, tags)| (stem, Some(tags)));
    let shelf = entry.url.strip_suffix(&entry.file.replace('+', "%2B"));
    [
        ("name", json!(entry.name)),
        ("version", json!(entry.version)),
        ("stem", json!(stem)),
        ("tags", json!(tags)),
        ("shelf", json!(shelf)),
        ("url", json!(shelf.is_none().then_some(&entry.url))),
        ("signed", json!(entry.signed)),
        ("key", json!(key.filter(|_| entry.signed))),
        ("yanked", json!(entry.yanked)),
        ("group", json!(entry.group)),
        ("summary", json!(entry.summary)),
        ("os", json!(entry.os)),
        ("pythons", json!(entry.pythons)),
        ("requires", requires),
        ("torch", json!(entry.torch_served())),
        ("pin", json!(entry.torch_pin())),
        ("sdk", json!(entry.sdk)),
        ("targets", json!(entry.targets)),
        ("gpus", json!(entry.gpus)),
        ("variables", json!(entry.runtime_env)),
        ("needs", json!(entry.needs)),
        ("recipe", json!(entry.recipe)),
        ("origin", json!(entry.origin)),
    ]
}

/// Each requirement without its marker. `on` lists the machines that need it, such as `windows 3.12`, unless all do.
fn by_machine(requires: &[String]) -> Value {
    let machines =
        || Os::ALL.into_iter().flat_map(|os| crate::describe::PYTHONS.map(move |minor| (os, PythonVersion { minor })));
    let describe = |line: &String| {
        let dependency = Dependency::parse(line);
        let applying = machines().filter(|(os, python)| dependency.applies(*os, &format!("{python}.999"), None));
        let on: Vec<String> = applying.map(|(os, python)| format!("{os} {python}")).collect();
        let text = line.split(';').next().unwrap_or_default().trim();
        json!({ "name": dependency.name, "text": text, "on": (on.len() < machines().count()).then_some(on) })
    };
    requires.iter().map(describe).collect()
}
